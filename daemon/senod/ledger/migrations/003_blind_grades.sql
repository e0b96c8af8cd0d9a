-- The grades that reviewers gave blind, and search words with plain letters.

CREATE TABLE blind_grades (
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    account TEXT NOT NULL,
    reviewer TEXT NOT NULL,             -- the account's full name at the time
    grade TEXT NOT NULL,
    given_at REAL NOT NULL,
    PRIMARY KEY (image_id, account)
) WITHOUT ROWID;

UPDATE OR REPLACE terms SET term = replace(replace(replace(replace(replace(replace(replace(replace(replace(term,
    'ø', 'o'), 'ł', 'l'), 'đ', 'd'), 'ð', 'd'), 'ħ', 'h'), 'ı', 'i'), 'æ', 'ae'), 'œ', 'oe'), 'þ', 'th')
WHERE term GLOB '*[øłđðħıæœþ]*';
