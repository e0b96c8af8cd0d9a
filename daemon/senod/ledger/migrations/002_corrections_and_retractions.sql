-- Format 2: corrections, conflicts that hold results back, retractions, erasure, and a history of deliveries.

ALTER TABLE cases ADD birth_date TEXT NOT NULL DEFAULT ''; -- YYYYMMDD
ALTER TABLE cases ADD filed_under TEXT;                    -- the results' patient and study, as DICOM JSON
ALTER TABLE cases ADD stale_topics TEXT NOT NULL DEFAULT '[]'; -- whose last report no longer holds, as JSON
ALTER TABLE cases ADD has_two_patients INTEGER NOT NULL DEFAULT 0;
ALTER TABLE cases ADD is_in_doubt INTEGER NOT NULL DEFAULT 0;  -- nothing may leave; only retention.py writes this
ALTER TABLE cases ADD refuses_all INTEGER NOT NULL DEFAULT 0;  -- withdrawn under any name
ALTER TABLE cases ADD sends_results INTEGER NOT NULL DEFAULT 1;
ALTER TABLE cases ADD is_format_1 INTEGER NOT NULL DEFAULT 0;  -- format_1.py has yet to read its files
UPDATE cases SET is_format_1 = 1, refuses_all = state = 'withdrawn';

-- `fingerprint` is now set only on images from format 1.
ALTER TABLE images ADD filing TEXT;         -- name, birth date, sex and accession number, as JSON
ALTER TABLE images ADD header_key TEXT;     -- a hash of those, the study and the patient ID
ALTER TABLE images ADD likeness TEXT;       -- a hash of the pixels and what the header says of them, as JSON
ALTER TABLE images ADD unsearched TEXT;     -- for a breast image that was dropped: what reports say of it, as JSON
ALTER TABLE images ADD corrected_at REAL;   -- when its filing was last corrected
ALTER TABLE images ADD reported_in INTEGER; -- the revision in which it was last new
ALTER TABLE images ADD reported_failure TEXT; -- the reason that revision gave, if it had failed
UPDATE images SET reported_in = 1, reported_failure = iif(state = 'failed', reason, NULL) WHERE is_reported;

CREATE TABLE corrections (
    case_id TEXT NOT NULL REFERENCES cases,
    image_id INTEGER NOT NULL REFERENCES images,
    field TEXT NOT NULL,
    old TEXT NOT NULL,
    new TEXT NOT NULL,
    time REAL NOT NULL
);
CREATE INDEX corrections_by_case ON corrections (case_id);
CREATE INDEX corrections_by_image ON corrections (image_id);

-- A rejection note is a result too. It has no file until a worker has written it.
ALTER TABLE results ADD digest TEXT;        -- of the file; NULL in format 1
ALTER TABLE results ADD is_damaged INTEGER NOT NULL DEFAULT 0;
ALTER TABLE results ADD wrong_because TEXT; -- why it is taken back
ALTER TABLE results ADD note_cause TEXT;    -- for a note: why it takes results back
ALTER TABLE results ADD replaced_in TEXT;   -- for a note: another case, whose results must arrive first

-- The images that a result speaks of. A result without any rests on every image of its case.
CREATE TABLE sources (
    image_id INTEGER REFERENCES images ON DELETE CASCADE,
    result_id INTEGER REFERENCES results,
    PRIMARY KEY (image_id, result_id)
) WITHOUT ROWID;
CREATE INDEX sources_by_result ON sources (result_id);

ALTER TABLE deliveries ADD is_refused INTEGER NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD is_isolated INTEGER NOT NULL DEFAULT 0; -- the destination has hung on this patient
ALTER TABLE deliveries ADD comment TEXT;    -- the destination's own words on the last failure
ALTER TABLE deliveries ADD note_id INTEGER; -- the rejection note that takes it back from this destination
ALTER TABLE deliveries ADD needs_deleting INTEGER NOT NULL DEFAULT 0; -- wrong, offered, and not yet ticked off
CREATE INDEX deliveries_to_delete ON deliveries (result_id) WHERE needs_deleting;

-- Every time that a destination took a result. `deliveries.delivered_at` is the first.
CREATE TABLE acknowledgements (
    result_id INTEGER NOT NULL REFERENCES results,
    destination TEXT NOT NULL,
    time REAL NOT NULL,
    attempts INTEGER NOT NULL,
    warning TEXT
);
CREATE INDEX acknowledgements_by_result ON acknowledgements (result_id);
CREATE INDEX acknowledgements_by_time ON acknowledgements (destination, time);
INSERT INTO acknowledgements
SELECT result_id, destination, delivered_at, attempts, iif(state = 'delivered', reason, NULL)
FROM deliveries WHERE delivered_at IS NOT NULL;
DROP INDEX deliveries_done;

-- Every destination that the settings have had, by which one is recognised under a new name.
CREATE TABLE destinations (name TEXT PRIMARY KEY, address TEXT NOT NULL, takes_notes INTEGER NOT NULL);

CREATE TABLE withdrawn_headers (header_key TEXT PRIMARY KEY, case_id TEXT NOT NULL REFERENCES cases) WITHOUT ROWID;
CREATE INDEX withdrawn_headers_by_case ON withdrawn_headers (case_id);

-- Withdrawn cases of which something may still be on the disk.
CREATE TABLE erasures (
    case_id TEXT PRIMARY KEY REFERENCES cases,
    remains TEXT NOT NULL DEFAULT '[]',     -- as JSON
    is_compacted INTEGER NOT NULL DEFAULT 0
);

-- Jobs gain the kind `note`, and a study's job may make an earlier revision again.
CREATE TABLE new_jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    case_id TEXT NOT NULL REFERENCES cases,
    image_id INTEGER REFERENCES images,
    is_bulk INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'ready' CHECK (state IN ('ready', 'running')),
    attempt INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL,
    due_at REAL NOT NULL,
    started_at REAL,
    lease_until REAL,
    note_id INTEGER,
    remakes_revision INTEGER
);
INSERT INTO sqlite_sequence SELECT 'new_jobs', seq FROM sqlite_sequence WHERE name = 'jobs';
INSERT INTO new_jobs SELECT *, NULL, NULL FROM jobs;
DROP TABLE jobs;
ALTER TABLE new_jobs RENAME TO jobs;
CREATE INDEX jobs_in_order ON jobs (state, is_bulk, kind IN ('image', 'copy'), id);
CREATE INDEX jobs_by_age ON jobs (state, is_bulk, created_at);
CREATE INDEX jobs_by_case ON jobs (case_id);
CREATE INDEX jobs_by_image ON jobs (image_id);

-- A running total of the images whose results have yet to be written, for which the disk must keep room.
INSERT INTO tally SELECT 'backlog', 'images', count(*) FROM images
WHERE NOT is_reported AND state IN ('pending', 'analysed', 'failed');
CREATE TRIGGER backlog_changed AFTER UPDATE OF state, is_reported ON images BEGIN
    INSERT INTO tally VALUES ('backlog', 'images',
        (NOT new.is_reported AND new.state IN ('pending', 'analysed', 'failed'))
        - (NOT old.is_reported AND old.state IN ('pending', 'analysed', 'failed')));
END;
CREATE TRIGGER backlog_removed AFTER DELETE ON images
WHEN NOT old.is_reported AND old.state IN ('pending', 'analysed', 'failed') BEGIN
    INSERT INTO tally VALUES ('backlog', 'images', -1);
END;
