import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { packageModule } from './inputs/package-files.ts';

/** just-bash's dependencies for what the sandbox never turns on: JavaScript, the network and native codecs. */
export const UNUSED_BY_SANDBOX = ['run', 'typescript', 'guarded-fetch', '@mongodb-js/zstd', 'node-liblzma'];

/** just-bash finds its workers and CPython by paths relative to its chunks, so their layout is kept. */
const CHUNKS = 'dist/bundle/chunks';
/** It goes beside the chunks, since some package managers drop a node_modules folder from a package. */
const SQL_JS = './sql-wasm.cjs';

/** The module that a sandbox's process starts from. */
export const sandboxEntry = (): string => packageModule('lambda/workspace/sandboxes/child');

/** Where the build leaves the sandbox, so that users need not install just-bash. spawn.ts looks there too. */
export const prebuiltSandbox = (): string => join(dirname(sandboxEntry()), 'bundle');

/** Puts `child.js` in a folder, with everything that it needs. */
export function addSandbox(folder: string): void {
  if (existsSync(prebuiltSandbox())) cpSync(prebuiltSandbox(), folder, { recursive: true });
  else buildSandbox(folder);
}

export function buildSandbox(folder: string): void {
  const child = sandboxEntry();
  const justBashMain = createRequire(child).resolve('just-bash');
  const justBash = join(justBashMain, '../../..');
  const sqlJs = dirname(createRequire(justBashMain).resolve('sql.js'));

  buildSync({
    entryPoints: [child],
    outdir: folder,
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    target: 'node22',
    mainFields: ['module', 'main'],
    // Chunk names hash their sources' paths from here, and must not change with where cdk is run.
    absWorkingDir: dirname(child),
    // A call then parses only the commands that it uses.
    splitting: true,
    chunkNames: `${CHUNKS}/[hash]`,
    banner: {
      js: "import { createRequire as a2aCreateRequire } from 'node:module'; const require = a2aCreateRequire(import.meta.url);",
    },
    alias: { 'sql.js': SQL_JS },
    external: [SQL_JS, ...UNUSED_BY_SANDBOX],
    logLevel: 'error',
  });

  const copy = (from: string, to: string): void => cpSync(from, join(folder, to), { recursive: true });
  copy(join(dirname(child), 'python'), 'python');
  for (const path of ['vendor', `${CHUNKS}/worker.js`]) copy(join(justBash, path), path);
  copy(join(sqlJs, 'sql-wasm.js'), join(CHUNKS, SQL_JS));
  copy(join(sqlJs, 'sql-wasm.wasm'), join(CHUNKS, 'sql-wasm.wasm'));
  const sqlWorker = join(CHUNKS, 'sqlite3-worker.js');
  writeFileSync(
    join(folder, sqlWorker),
    readFileSync(join(justBash, sqlWorker), 'utf8').replace('from "sql.js"', `from "${SQL_JS}"`),
  );
  writeFileSync(join(folder, 'package.json'), '{"type":"module"}\n');
}
