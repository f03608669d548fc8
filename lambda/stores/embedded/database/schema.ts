/** Kept in the file as SQLite's `user_version`. Any change to the tables needs a new one. */
export const SCHEMA_VERSION = 1;

// Times are REAL because a retention may be any positive number of days.
export const SCHEMA = `
  CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

  CREATE TABLE entries (
    task TEXT NOT NULL,
    position INTEGER NOT NULL,
    delete_after REAL NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (task, position)
  ) STRICT;
  CREATE INDEX entries_by_expiry ON entries (delete_after);

  CREATE TABLE summaries (
    owner TEXT NOT NULL,
    updated_at REAL NOT NULL,
    task TEXT NOT NULL UNIQUE,
    format INTEGER NOT NULL,
    context TEXT NOT NULL,
    state TEXT NOT NULL,
    position INTEGER NOT NULL,
    expires_at REAL NOT NULL,
    delete_after REAL NOT NULL,
    PRIMARY KEY (owner, updated_at, task)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX summaries_by_context ON summaries (owner, context, updated_at, task);
  CREATE INDEX summaries_by_expiry ON summaries (delete_after);

  CREATE TABLE locks (
    context TEXT NOT NULL UNIQUE,
    version TEXT NOT NULL,
    writer TEXT NOT NULL,
    delete_after REAL NOT NULL,
    body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX locks_by_expiry ON locks (delete_after);

  CREATE TABLE push_configs (
    task TEXT NOT NULL,
    key TEXT NOT NULL,
    version TEXT NOT NULL,
    delete_after REAL NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (task, key)
  ) STRICT;
  CREATE INDEX push_configs_by_expiry ON push_configs (delete_after);

  CREATE TABLE wake_ups (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    server TEXT NOT NULL,
    sent_at REAL NOT NULL,
    message TEXT NOT NULL
  ) STRICT;
`;

/** The tables with a `delete_after`, and the columns that identify a row of each. */
export const EXPIRING_TABLES = {
  summaries: 'task',
  push_configs: 'rowid',
  locks: 'rowid',
  entries: 'rowid',
} as const;
