-- Readers' verdicts on mammograms, and the figures by device.

ALTER TABLE previews ADD levels_file TEXT;

-- What the last job on a mammogram says of its device and its marks.
CREATE TABLE surveys (
    image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    survey TEXT NOT NULL                -- JSON
);

CREATE TABLE verdicts (
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    reader TEXT NOT NULL,               -- an account's name, which outlives the account
    version INTEGER NOT NULL,           -- how often the reader has saved it
    judgement TEXT NOT NULL,            -- JSON, in stored pixels
    judged_at REAL NOT NULL,
    PRIMARY KEY (image_id, reader)
);

-- The judged images that outlive their cases. Those with the lowest `place` go first when the quota is full.
CREATE TABLE kept_images (
    place INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL UNIQUE REFERENCES images ON DELETE CASCADE,
    bytes INTEGER NOT NULL
);
CREATE TRIGGER kept_image_added AFTER INSERT ON kept_images BEGIN
    INSERT INTO tally VALUES ('kept', 'images', 1), ('kept', 'bytes', new.bytes);
END;
CREATE TRIGGER kept_image_removed AFTER DELETE ON kept_images BEGIN
    INSERT INTO tally VALUES ('kept', 'images', -1), ('kept', 'bytes', -old.bytes);
END;
CREATE TRIGGER kept_image_set_aside AFTER UPDATE OF state ON images WHEN new.state = 'replaced' BEGIN
    DELETE FROM kept_images WHERE image_id = new.id;
END;

-- One row for each case with mammograms. Only exams.py writes it, from the tables above.
CREATE TABLE exams (
    case_id TEXT PRIMARY KEY REFERENCES cases,
    device TEXT NOT NULL,
    day TEXT NOT NULL,                  -- of the study, or else of its arrival
    counts TEXT NOT NULL,               -- what it adds to `device_counts`, as JSON
    marks INTEGER,                      -- attention marks; NULL if no image was searched
    score REAL,
    doubt REAL,                         -- from 0 to 1, of its most uncertain mark that has no verdict
    turnaround_s REAL,
    draw INTEGER NOT NULL,              -- random: its place in the queue for the sample
    is_sampled INTEGER NOT NULL,
    is_read INTEGER NOT NULL,           -- every searched image is fully read
    can_be_read INTEGER NOT NULL        -- every searched image still has its pixels, or is fully read
) WITHOUT ROWID;
CREATE INDEX exams_to_draw ON exams (is_sampled, draw) WHERE can_be_read AND NOT (is_sampled AND is_read);
CREATE INDEX exams_by_doubt ON exams (doubt) WHERE doubt IS NOT NULL AND NOT is_sampled;
CREATE INDEX exams_by_score ON exams (score, case_id);

-- Running totals of `exams.counts`, by month and by day, so that the figures count no whole table.
CREATE TABLE device_counts (
    is_day INTEGER,
    period TEXT,                        -- YYYY-MM or YYYY-MM-DD
    device TEXT,
    name TEXT,
    count INTEGER NOT NULL,
    PRIMARY KEY (is_day, period, device, name)
) WITHOUT ROWID;

CREATE TABLE device_histories (
    device TEXT,
    measure TEXT,                       -- `noise`, or the name of the model whose marks are counted
    history TEXT NOT NULL,              -- JSON
    PRIMARY KEY (device, measure)
) WITHOUT ROWID;

CREATE TABLE drifts (
    id INTEGER PRIMARY KEY,
    device TEXT NOT NULL,
    drift TEXT NOT NULL,
    time REAL NOT NULL,
    is_acknowledged INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX drifts_by_time ON drifts (time);
