import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { DatabaseSync, StatementResultingChanges, StatementSync } from 'node:sqlite';
import { DataFolderError, explain } from './errors.ts';
import { SCHEMA, SCHEMA_VERSION } from './schema.ts';
import { connect } from './sqlite.ts';

export const DATABASE_FILE = 'a2a.sqlite';
const FILES = [DATABASE_FILE, `${DATABASE_FILE}-wal`];

// The lock is the operating system's and lasts until the connection closes, so no crash leaves it behind.
// The wait lets one of two servers that start together win.
const LOCKING = 'PRAGMA busy_timeout = 200; PRAGMA locking_mode = EXCLUSIVE';
const DURABILITY = `
  PRAGMA synchronous = FULL;
  PRAGMA fullfsync = ON;
  PRAGMA journal_mode = WAL;
  PRAGMA wal_autocheckpoint = 256;
  PRAGMA journal_size_limit = ${2 * 1024 * 1024};
  PRAGMA secure_delete = ON;
`;

export type Value = string | number;

interface Write extends PromiseWithResolvers<StatementResultingChanges> {
  sql: string;
  values: Value[];
}

/** The one connection to a data folder's database. While it is open, nobody else can open the folder. */
export class Database {
  readonly folder: string;
  readonly #connection: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  readonly #identity: string;
  #waiting: Write[] = [];
  #closed = false;

  constructor(folder: string) {
    this.folder = folder;
    let connection: DatabaseSync | undefined;
    try {
      const path = join(folder, DATABASE_FILE);
      createPrivateFile(path);
      this.#connection = connection = connect(path);
      setUp(connection, folder);
      this.#identity = identityOfFiles(folder);
    } catch (error) {
      connection?.close();
      throw explain(folder, error);
    }
  }

  /** An unlinked file still takes writes, which would be lost with the process. */
  assertInPlace(): void {
    if (this.#closed) throw new DataFolderError(`The data folder ${this.folder} has been closed.`);
    if (identityOfFiles(this.folder) === this.#identity) return;
    throw new DataFolderError(
      `The data folder ${this.folder} or its database was deleted or moved while the server ran. Move it back, or restart the server.`,
    );
  }

  read<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#checked(() => this.#statement(sql).all(...values) as Row[]);
  }

  /** Resolves once the change is on the disk. Writes that arrive together share one commit, and so one flush. */
  write(sql: string, ...values: Value[]): Promise<StatementResultingChanges> {
    const write = { sql, values, ...Promise.withResolvers<StatementResultingChanges>() };
    if (this.#waiting.push(write) === 1) setImmediate(() => this.#commitWaiting());
    return write.promise;
  }

  /** For a conditional write of one row: resolves to whether the condition held. */
  async writeIf(sql: string, ...values: Value[]): Promise<boolean> {
    return (await this.write(sql, ...values)).changes > 0;
  }

  /** For statements that cannot be part of a transaction. */
  maintain(sql: string): void {
    this.#checked(() => this.#connection.exec(sql));
  }

  close(): void {
    if (this.#closed) return;
    this.#commitWaiting();
    this.#closed = true;
    this.#connection.close();
  }

  /** Closes the database and deletes it. */
  discard(): void {
    this.close();
    for (const name of FILES.toReversed()) rmSync(join(this.folder, name), { force: true });
  }

  #commitWaiting(): void {
    const writes = this.#waiting;
    this.#waiting = [];
    if (writes.length > 0) this.#commit(writes);
  }

  #commit(writes: Write[]): void {
    try {
      const results = this.#checked(() =>
        inTransaction(this.#connection, () =>
          writes.map(({ sql, values }) => this.#statement(sql).run(...values)),
        ),
      );
      this.assertInPlace();
      for (const [index, result] of results.entries()) writes[index]?.resolve(result);
    } catch (error) {
      // One write that does not fit must not fail the others.
      if (writes.length > 1) for (const write of writes) this.#commit([write]);
      else writes[0]?.reject(explain(this.folder, error));
    }
  }

  #checked<Result>(use: () => Result): Result {
    try {
      this.assertInPlace();
      return use();
    } catch (error) {
      throw explain(this.folder, error);
    }
  }

  #statement(sql: string): StatementSync {
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, (statement = this.#connection.prepare(sql)));
    return statement;
  }
}

/** It must not open a file that exists: closing any descriptor of a file drops this process's locks on it. */
function createPrivateFile(path: string): void {
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

/** Writes nothing to a database that is already set up, so that a server can start on a full disk. */
function setUp(connection: DatabaseSync, folder: string): void {
  connection.exec(LOCKING);
  const version = Number(connection.prepare('PRAGMA user_version').get()?.user_version);
  if (version > SCHEMA_VERSION) {
    throw new DataFolderError(
      `The database in the data folder ${folder} has format ${version}, and this a2a-cdk reads up to ${SCHEMA_VERSION}. Upgrade it, or use another folder.`,
    );
  }
  if (version === 0) connection.exec('PRAGMA auto_vacuum = FULL');
  connection.exec(DURABILITY);
  inTransaction(connection, () => {
    if (version === 0) connection.exec(`${SCHEMA} PRAGMA user_version = ${SCHEMA_VERSION}`);
  });
}

function inTransaction<Result>(connection: DatabaseSync, change: () => Result): Result {
  connection.exec('BEGIN IMMEDIATE');
  try {
    const result = change();
    connection.exec('COMMIT');
    return result;
  } catch (error) {
    try {
      connection.exec('ROLLBACK');
    } catch {
      // After some errors, such as a full disk, SQLite has rolled back already.
    }
    throw error;
  }
}

function identityOfFiles(folder: string): string {
  return FILES.map((name) => {
    const stats = statSync(join(folder, name), { bigint: true, throwIfNoEntry: false });
    return `${stats?.dev}:${stats?.ino}`;
  }).join();
}
