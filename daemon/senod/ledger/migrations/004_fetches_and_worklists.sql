-- Fetching studies from archives.

CREATE TABLE fetches (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,           -- a hash of what was asked for
    archive TEXT NOT NULL,
    is_sent INTEGER NOT NULL,           -- its results go to the destinations
    is_poll INTEGER NOT NULL DEFAULT 0,
    polled_from TEXT,                   -- the first day of the last poll, as YYYY-MM-DD
    hours TEXT,
    state TEXT NOT NULL DEFAULT 'running' CHECK (state IN ('running', 'stopped', 'done')),
    reason TEXT,                        -- why it waits, or has stopped
    troubled_since REAL,
    started_at REAL NOT NULL
);

-- A range of days, or one accession number, to be listed.
CREATE TABLE fetch_queries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    fetch_id INTEGER NOT NULL REFERENCES fetches,
    number INTEGER NOT NULL,            -- its place in the order
    first_day TEXT,
    last_day TEXT,
    accession TEXT,                     -- only while it waits
    state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'done', 'empty', 'failed')),
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at REAL NOT NULL DEFAULT 0,
    reason TEXT
);
CREATE INDEX fetch_queries_in_order ON fetch_queries (fetch_id, state, attempts);

CREATE TABLE fetch_studies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    fetch_id INTEGER NOT NULL REFERENCES fetches,
    key TEXT NOT NULL,                  -- a hash of its UID
    uid TEXT,                           -- only while it waits
    day TEXT,
    instances INTEGER,                  -- as the archive last counted them
    details TEXT NOT NULL,              -- a hash of its patient and accession number, as the archive last listed them
    retrieved_at REAL NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'done', 'empty', 'failed')),
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at REAL NOT NULL DEFAULT 0,
    reason TEXT,
    UNIQUE (fetch_id, key)
);
CREATE INDEX fetch_studies_in_order ON fetch_studies (fetch_id, state, attempts, retrieved_at);

CREATE TABLE fetch_images (
    study_id INTEGER REFERENCES fetch_studies ON DELETE CASCADE,
    key TEXT,                           -- a hash of its UID
    case_id TEXT REFERENCES cases,
    details TEXT NOT NULL,              -- a hash of what the archive said of it and of its study
    PRIMARY KEY (study_id, key)
) WITHOUT ROWID;
CREATE INDEX fetch_images_by_case ON fetch_images (case_id);

ALTER TABLE cases ADD fetched_at REAL;  -- when a fetch had brought all that the archive has of it
CREATE INDEX cases_fetched ON cases (hold_since) WHERE fetched_at IS NOT NULL AND expired_at IS NULL;

-- Notices to reading worklists.

CREATE TABLE worklist_flags (
    result_id INTEGER PRIMARY KEY REFERENCES results, -- a report
    state TEXT NOT NULL,
    score REAL
);

-- The latest report that each worklist may have been told of, for one study, patient ID and accession number.
CREATE TABLE worklist_entries (
    destination TEXT,
    entry_id TEXT,                      -- a hash of those three
    accession TEXT NOT NULL,            -- for its retraction, since a rejection note has the corrected one
    result_id INTEGER NOT NULL REFERENCES results,
    is_correction INTEGER NOT NULL DEFAULT 0,
    is_retracted INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (destination, entry_id)
) WITHOUT ROWID;
CREATE INDEX worklist_entries_by_result ON worklist_entries (result_id);
