import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { type BuildOptions, buildSync } from 'esbuild';
import { packageModule } from './inputs/package-files.ts';

export const WORKSPACE_HANDLER = 'index.handler';
/** What the schedule sends. It repeats lambda/workspace/protocol.ts, which lib/ does not import. */
export const WORKSPACE_SWEEP_EVENT = { operation: 'sweep' } as const;
/** Covers the longest program, the wait for its lock and its commit. */
export const WORKSPACE_TIMEOUT_SECONDS = 690;
/** Holds the child's heap, Python's memory and a call's changes, and buys a whole CPU. */
export const SANDBOX_MEMORY_MIB = 2048;

const BUNDLING = {
  bundle: true,
  minify: true,
  format: 'esm',
  platform: 'node',
  target: 'node22',
  mainFields: ['module', 'main'],
  logLevel: 'error',
} satisfies BuildOptions;

const built = new Map<boolean, string>();

/** Builds the workspace function's code, once in a process, and gives its folder. */
export function buildWorkspaceAsset({ sandbox }: { sandbox: boolean }): string {
  const earlier = built.get(sandbox);
  if (earlier) return earlier;

  const folder = mkdtempSync(join(tmpdir(), 'a2a-workspace-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  buildSync({
    ...BUNDLING,
    entryPoints: [packageModule('lambda/hosts/lambda/workspace')],
    outfile: join(folder, 'index.mjs'),
  });
  if (sandbox) addSandbox(folder);
  built.set(sandbox, folder);
  return folder;
}

/** just-bash finds its workers and CPython by paths relative to its chunks, so their layout is kept. */
function addSandbox(folder: string): void {
  const child = packageModule('lambda/workspace/sandboxes/child');
  const justBashMain = createRequire(child).resolve('just-bash');
  const justBash = join(justBashMain, '../../..');
  const sqlJs = join(createRequire(justBashMain).resolve('sql.js'), '../..');
  const chunks = 'dist/bundle/chunks';

  buildSync({
    ...BUNDLING,
    entryPoints: [child],
    outdir: folder,
    // Chunk names hash their sources' paths from here, and must not change with where cdk is run.
    absWorkingDir: dirname(child),
    // A call then parses only the commands that it uses.
    splitting: true,
    chunkNames: `${chunks}/[hash]`,
    banner: {
      js: "import { createRequire as a2aCreateRequire } from 'node:module'; const require = a2aCreateRequire(import.meta.url);",
    },
    external: ['sql.js', 'typescript', '@mongodb-js/zstd', 'node-liblzma'],
  });

  const copy = (from: string, to: string, paths: string[]): void => {
    for (const path of paths) cpSync(join(from, path), join(to, path), { recursive: true });
  };
  copy(dirname(child), folder, ['python']);
  copy(justBash, folder, ['vendor', `${chunks}/worker.js`, `${chunks}/sqlite3-worker.js`]);
  copy(sqlJs, join(folder, 'node_modules/sql.js'), [
    'package.json',
    'dist/sql-wasm.js',
    'dist/sql-wasm.wasm',
  ]);
  writeFileSync(join(folder, 'package.json'), '{"type":"module"}\n');
}
