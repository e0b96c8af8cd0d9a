-- Format 1. Times are seconds since 1970, by the daemon's clock. Files are paths below the data directory, and NULL
-- once they are deleted.

CREATE TABLE cases (
    id TEXT PRIMARY KEY,                -- random, so that logs can name it
    key TEXT NOT NULL UNIQUE,           -- a hash of the study and the patient
    accession TEXT NOT NULL,
    sender TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('analysing', 'receiving', 'reporting', 'closed', 'failed', 'withdrawn')),
    reason TEXT,
    revision INTEGER NOT NULL DEFAULT 0, -- how many result sets are frozen
    withdrawn_revision INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL,
    last_received_at REAL NOT NULL,
    hold TEXT,                          -- why it may not expire; only retention.py writes these three
    hold_since REAL NOT NULL,
    expired_at REAL,
    is_dismissed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX cases_by_state ON cases (state);
CREATE INDEX cases_by_time ON cases (last_received_at);
CREATE INDEX cases_by_accession ON cases (accession);
CREATE INDEX cases_by_hold ON cases (hold, hold_since) WHERE expired_at IS NULL;

CREATE TABLE images (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id TEXT NOT NULL REFERENCES cases,
    sop_instance_uid TEXT NOT NULL,
    digest TEXT NOT NULL,               -- of the bytes
    fingerprint TEXT,                   -- of the decoded pixels and the patient, from a worker
    sender TEXT NOT NULL,
    is_bulk INTEGER NOT NULL,
    file TEXT,
    -- The first four make up the study. copies.py explains the next four. A dropped image was never kept.
    state TEXT NOT NULL CHECK (state IN (
        'pending', 'analysed', 'skipped', 'failed', 'copy', 'repeat', 'conflict', 'replaced', 'dropped')),
    reason TEXT,
    view TEXT,
    findings TEXT,                      -- counts, as JSON; the analysis file has the rest
    analysis_file TEXT,
    is_reported INTEGER NOT NULL DEFAULT 0,
    is_dismissed INTEGER NOT NULL DEFAULT 0,
    received_at REAL NOT NULL
);
CREATE INDEX images_by_case ON images (case_id);
CREATE INDEX images_by_uid ON images (sop_instance_uid);
CREATE INDEX images_by_file ON images (file) WHERE file IS NOT NULL;
CREATE INDEX images_by_analysis ON images (analysis_file) WHERE analysis_file IS NOT NULL;
CREATE INDEX images_in_trouble ON images (received_at) WHERE state IN ('failed', 'conflict') AND NOT is_dismissed;

-- Only jobs that are still to be done.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL CHECK (kind IN ('image', 'study', 'copy')),
    case_id TEXT NOT NULL REFERENCES cases,
    image_id INTEGER REFERENCES images,
    is_bulk INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'ready' CHECK (state IN ('ready', 'running')),
    attempt INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0, -- the attempts whose end may be the job's own fault
    created_at REAL NOT NULL,
    due_at REAL NOT NULL,
    started_at REAL,
    lease_until REAL
);
CREATE INDEX jobs_in_order ON jobs (state, is_bulk, kind != 'study', id);
CREATE INDEX jobs_by_age ON jobs (state, is_bulk, created_at);
CREATE INDEX jobs_by_case ON jobs (case_id);
CREATE INDEX jobs_by_image ON jobs (image_id);

CREATE TABLE results (
    id INTEGER PRIMARY KEY,
    case_id TEXT NOT NULL REFERENCES cases,
    revision INTEGER NOT NULL,
    kind TEXT NOT NULL,
    sop_class_uid TEXT NOT NULL,
    series_instance_uid TEXT NOT NULL,
    sop_instance_uid TEXT NOT NULL UNIQUE,
    file TEXT,
    created_at REAL NOT NULL
);
CREATE INDEX results_by_case ON results (case_id);
CREATE INDEX results_by_file ON results (file) WHERE file IS NOT NULL;

CREATE TABLE deliveries (
    result_id INTEGER NOT NULL REFERENCES results,
    destination TEXT NOT NULL,
    is_bulk INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'delivered', 'stopped')),
    attempts INTEGER NOT NULL DEFAULT 0,
    queued_at REAL NOT NULL,
    due_at REAL NOT NULL,
    reason TEXT,                        -- why the last attempt failed, or the warning that came with success
    was_offered INTEGER NOT NULL DEFAULT 0, -- the destination may have it, acknowledged or not
    delivered_at REAL,
    PRIMARY KEY (result_id, destination)
) WITHOUT ROWID;
CREATE INDEX deliveries_waiting ON deliveries (destination, is_bulk, due_at) WHERE state = 'waiting';

CREATE TABLE paused (destination TEXT PRIMARY KEY);

CREATE TABLE actions (                  -- what operators did
    case_id TEXT NOT NULL REFERENCES cases,
    action TEXT NOT NULL,
    time REAL NOT NULL
);
CREATE INDEX actions_by_case ON actions (case_id);

CREATE TABLE trash (                    -- files to delete, so that a crash cannot leave them behind
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    file TEXT NOT NULL,
    keeps_findings INTEGER NOT NULL     -- an analysis file, which only loses its pictures
);

CREATE TABLE progress (last_claim_at REAL NOT NULL);
INSERT INTO progress VALUES (0);

-- Running totals, so that nothing has to count a whole table.
CREATE TABLE tallies (topic TEXT, name TEXT, count INTEGER NOT NULL, PRIMARY KEY (topic, name)) WITHOUT ROWID;
CREATE VIEW tally AS SELECT * FROM tallies;
CREATE TRIGGER add_to_tally INSTEAD OF INSERT ON tally WHEN new.name IS NOT NULL BEGIN
    INSERT INTO tallies VALUES (new.topic, new.name, new.count)
    ON CONFLICT (topic, name) DO UPDATE SET count = count + new.count;
END;
CREATE TRIGGER case_added AFTER INSERT ON cases BEGIN
    INSERT INTO tally VALUES ('cases', new.state, 1), ('holds', new.hold, 1);
END;
CREATE TRIGGER case_changed AFTER UPDATE OF state, hold ON cases BEGIN
    INSERT INTO tally
    VALUES ('cases', old.state, -1), ('cases', new.state, 1), ('holds', old.hold, -1), ('holds', new.hold, 1);
END;
CREATE TRIGGER image_added AFTER INSERT ON images BEGIN
    INSERT INTO tally VALUES ('images', new.state, 1);
END;
CREATE TRIGGER image_changed AFTER UPDATE OF state ON images BEGIN
    INSERT INTO tally VALUES ('images', old.state, -1), ('images', new.state, 1);
END;
CREATE TRIGGER image_removed AFTER DELETE ON images BEGIN
    INSERT INTO tally VALUES ('images', old.state, -1);
END;
