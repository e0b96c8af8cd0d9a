-- Format 1. Times are seconds since 1970, by the daemon's clock. Files are paths below the data directory.

CREATE TABLE cases (
    id TEXT PRIMARY KEY,                -- random, so that logs can name it
    key TEXT NOT NULL UNIQUE,           -- a hash of the study and the patient
    accession TEXT NOT NULL,
    sender TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('open', 'reporting', 'closed', 'failed')),
    reason TEXT,
    revision INTEGER NOT NULL DEFAULT 0, -- how many result sets are frozen
    created_at REAL NOT NULL,
    last_received_at REAL NOT NULL
);
CREATE INDEX cases_by_state ON cases (state, last_received_at);
CREATE INDEX cases_by_time ON cases (last_received_at);

CREATE TABLE images (
    id INTEGER PRIMARY KEY,
    case_id TEXT NOT NULL REFERENCES cases,
    sop_instance_uid TEXT NOT NULL,
    digest TEXT NOT NULL,
    file TEXT NOT NULL,
    -- A conflict has the UID of an earlier image and other content. A replaced image failed and was sent again.
    state TEXT NOT NULL CHECK (state IN ('pending', 'analysed', 'skipped', 'failed', 'conflict', 'replaced')),
    reason TEXT,
    view TEXT,
    analysis_file TEXT,
    is_reported INTEGER NOT NULL DEFAULT 0,
    received_at REAL NOT NULL
);
CREATE INDEX images_by_case ON images (case_id);
CREATE INDEX images_by_uid ON images (sop_instance_uid);
CREATE INDEX images_by_state ON images (state);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id TEXT NOT NULL REFERENCES cases,
    image_id INTEGER REFERENCES images, -- NULL for the job that assembles the study
    state TEXT NOT NULL CHECK (state IN ('ready', 'running', 'done', 'failed', 'cancelled')),
    attempt INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL,
    due_at REAL NOT NULL,
    published_at REAL,
    started_at REAL,
    lease_until REAL
);
CREATE INDEX jobs_in_order ON jobs (state, image_id IS NOT NULL, id);
CREATE INDEX jobs_by_case ON jobs (case_id);

CREATE TABLE results (
    id INTEGER PRIMARY KEY,
    case_id TEXT NOT NULL REFERENCES cases,
    revision INTEGER NOT NULL,
    kind TEXT NOT NULL,
    sop_class_uid TEXT NOT NULL,
    series_instance_uid TEXT NOT NULL,
    sop_instance_uid TEXT NOT NULL UNIQUE,
    file TEXT NOT NULL,
    created_at REAL NOT NULL
);
CREATE INDEX results_by_case ON results (case_id);

CREATE TABLE deliveries (
    result_id INTEGER NOT NULL REFERENCES results,
    destination TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at REAL NOT NULL,
    reason TEXT,                        -- why the last attempt failed, or the warning that came with success
    delivered_at REAL,
    PRIMARY KEY (result_id, destination)
);
CREATE INDEX deliveries_waiting ON deliveries (destination, due_at) WHERE delivered_at IS NULL;

CREATE TABLE ignored (
    reason TEXT PRIMARY KEY,
    count INTEGER NOT NULL
);
