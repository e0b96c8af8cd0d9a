-- Format 1. Times are seconds since 1970, by the daemon's clock. Files are paths below the data directory, and NULL
-- once they are deleted.

CREATE TABLE cases (
    id TEXT PRIMARY KEY,                -- random, so that logs can name it
    key TEXT NOT NULL UNIQUE,           -- a hash of the study and the patient
    accession TEXT NOT NULL,
    patient_id TEXT NOT NULL DEFAULT '',
    issuer TEXT NOT NULL DEFAULT '',
    patient_name TEXT NOT NULL DEFAULT '',
    study_date TEXT NOT NULL DEFAULT '', -- YYYY-MM-DD
    sender TEXT NOT NULL,
    has_mammograms INTEGER NOT NULL DEFAULT 0,
    has_photographs INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL CHECK (state IN ('analysing', 'receiving', 'reporting', 'closed', 'failed', 'withdrawn')),
    reason TEXT,
    revision INTEGER NOT NULL DEFAULT 0, -- how many result sets are frozen
    withdrawn_revision INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL,
    last_received_at REAL NOT NULL,
    hold TEXT,                          -- why it may not expire; only retention.py writes these four
    hold_since REAL NOT NULL,
    awaits_review INTEGER NOT NULL DEFAULT 0,
    expired_at REAL,
    is_dismissed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX cases_by_state ON cases (state);
CREATE INDEX cases_by_time ON cases (last_received_at);
CREATE INDEX cases_by_accession ON cases (accession);
CREATE INDEX cases_by_hold ON cases (hold, hold_since) WHERE expired_at IS NULL;
CREATE INDEX cases_to_review ON cases (awaits_review) WHERE awaits_review = 1;
CREATE INDEX cases_by_patient ON cases (patient_id, issuer);

-- The words by which the console finds a case.
CREATE TABLE terms (term TEXT, case_id TEXT REFERENCES cases, PRIMARY KEY (term, case_id)) WITHOUT ROWID;

CREATE TABLE images (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id TEXT NOT NULL REFERENCES cases,
    sop_instance_uid TEXT NOT NULL,
    digest TEXT NOT NULL,               -- of the bytes
    fingerprint TEXT,                   -- of the decoded pixels and the patient, from a worker
    sender TEXT NOT NULL,
    called_title TEXT NOT NULL,
    upload TEXT,                        -- for a photograph from the console: its header, as JSON
    upload_digest TEXT,                 -- and the hash of the camera's file
    is_bulk INTEGER NOT NULL,
    file TEXT,
    -- The first four make up the study. copies.py explains the next four. A dropped image was never kept.
    state TEXT NOT NULL CHECK (state IN (
        'pending', 'analysed', 'skipped', 'failed', 'copy', 'repeat', 'conflict', 'replaced', 'dropped')),
    reason TEXT,
    view TEXT,
    findings TEXT,                      -- counts, as JSON; the analysis file has the rest
    topic TEXT,
    measured TEXT,                      -- the automatic grade and measures, as JSON
    needs_review INTEGER NOT NULL DEFAULT 0,
    is_kept INTEGER NOT NULL DEFAULT 0, -- signed, so it outlives its case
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
CREATE INDEX images_by_upload ON images (upload_digest) WHERE upload_digest IS NOT NULL;

CREATE TABLE reviews (
    case_id TEXT NOT NULL REFERENCES cases,
    version INTEGER NOT NULL,
    image_id INTEGER NOT NULL REFERENCES images,
    review TEXT NOT NULL,               -- JSON
    measured TEXT,                      -- from its landmarks, as JSON, once a worker has taken colour and scar
    revision INTEGER,                   -- the result set that holds it: NULL until then, 0 if none ever will
    PRIMARY KEY (case_id, version)
);
CREATE INDEX reviews_by_image ON reviews (image_id);

-- The console's pictures, drawn when first asked for. They are cleared at each start.
CREATE TABLE previews (
    image_id INTEGER PRIMARY KEY REFERENCES images,
    outcome TEXT NOT NULL,
    file TEXT,
    made_at REAL NOT NULL
);

-- Only jobs that are still to be done.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL CHECK (kind IN ('image', 'study', 'copy', 'preview')),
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
CREATE INDEX jobs_in_order ON jobs (state, is_bulk, kind IN ('image', 'copy'), id);
CREATE INDEX jobs_by_age ON jobs (state, is_bulk, created_at);
CREATE INDEX jobs_by_case ON jobs (case_id);
CREATE INDEX jobs_by_image ON jobs (image_id);

CREATE TABLE results (
    id INTEGER PRIMARY KEY,
    case_id TEXT NOT NULL REFERENCES cases,
    revision INTEGER NOT NULL,
    kind TEXT NOT NULL,
    topic TEXT NOT NULL,
    is_signed INTEGER NOT NULL,
    is_kept INTEGER NOT NULL DEFAULT 0,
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
CREATE INDEX deliveries_done ON deliveries (destination, delivered_at) WHERE delivered_at IS NOT NULL;

CREATE TABLE paused (destination TEXT PRIMARY KEY);

CREATE TABLE accounts (
    name TEXT PRIMARY KEY,
    full_name TEXT NOT NULL,
    roles TEXT NOT NULL,                -- separated by spaces
    password_hash TEXT NOT NULL
);

CREATE TABLE actions (                  -- who did what
    id INTEGER PRIMARY KEY,
    account TEXT,                       -- NULL for the command line
    action TEXT NOT NULL,
    case_id TEXT REFERENCES cases,
    subject TEXT,                       -- a destination or an account
    time REAL NOT NULL
);
CREATE INDEX actions_by_case ON actions (case_id, account, action);
CREATE INDEX actions_by_account ON actions (account);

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
    INSERT INTO tally VALUES ('cases', new.state, 1), ('holds', new.hold, 1), ('reviews', 'awaited', new.awaits_review);
END;
CREATE TRIGGER case_changed AFTER UPDATE OF state, hold ON cases BEGIN
    INSERT INTO tally
    VALUES ('cases', old.state, -1), ('cases', new.state, 1), ('holds', old.hold, -1), ('holds', new.hold, 1),
        ('reviews', 'awaited', new.awaits_review - old.awaits_review);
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
