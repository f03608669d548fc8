import type { DatabaseSync } from 'node:sqlite';

/** Later releases of Node call the class `Database`, and deprecate the old name. */
type SqliteModule = { Database?: typeof DatabaseSync; DatabaseSync: typeof DatabaseSync };

/** Node 22 announces the module as experimental when it loads, which is nothing that a user can act on. */
function loadQuietly(): SqliteModule | undefined {
  const original = Reflect.get(process, 'emitWarning');
  process.emitWarning = () => {};
  try {
    return process.getBuiltinModule('node:sqlite');
  } finally {
    process.emitWarning = original;
  }
}

export function connect(path: string): DatabaseSync {
  const sqlite = loadQuietly();
  if (!sqlite) {
    throw new Error(
      'The embedded stores need node:sqlite. Run Node 22.15 or later, without --no-experimental-sqlite.',
    );
  }
  return new (sqlite.Database ?? sqlite.DatabaseSync)(path);
}
