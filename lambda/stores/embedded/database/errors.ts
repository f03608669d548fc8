// SQLite's primary result codes.
const SQLITE_BUSY = 5;
const SQLITE_FULL = 13;

const CAUSES: Record<string, string> = {
  ENOSPC: 'its disk is full',
  EDQUOT: 'its disk quota is used up',
  EACCES: 'this user may not write there',
  EROFS: 'the disk is read-only',
};

export class DataFolderError extends Error {
  override readonly name: string = 'DataFolderError';
  /** Safe to log: it names the folder and the cause, and never quotes a record. */
  readonly fix = this.message;
}

export class DataFolderBusy extends DataFolderError {
  override readonly name = 'DataFolderBusy';

  constructor(folder: string) {
    super(`The data folder ${folder} is in use by another server.`);
  }
}

/** Says in plain words why SQLite or the file system refused. */
export function explain(folder: string, cause: unknown): DataFolderError {
  if (cause instanceof DataFolderError) return cause;
  const { errcode = 0, code = '', message } = cause as NodeJS.ErrnoException & { errcode?: number };
  const primaryCode = errcode & 0xff;
  if (primaryCode === SQLITE_BUSY) return new DataFolderBusy(folder);
  const reason = CAUSES[primaryCode === SQLITE_FULL ? 'ENOSPC' : code] ?? message.replace(/\.$/, '');
  return new DataFolderError(`Cannot use the data folder ${folder}: ${reason}.`, { cause });
}
