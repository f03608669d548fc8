import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, realpathSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { log } from '../../telemetry/log.ts';
import { unlessMissing } from '../files/disk.ts';
import { WorkspaceError } from '../limits.ts';
import { type Program, WORK_MOUNT } from '../protocol.ts';
import { type Job, type Outcome, outOfTime } from './job.ts';

const HEAP_MIB = 512;
/** The interpreters stop themselves, which keeps their output. This is how long they get to do so. */
const KILL_GRACE_MS = 5000;

/** The child is found by path and never imported, which keeps the interpreters out of every other bundle. */
function findChild(): { entry: string; code: string[] } {
  const self = fileURLToPath(import.meta.url);
  const isSource = extname(self) === '.ts';
  // The built package (.js) keeps the bundled child in a folder, and the workspace function (.mjs) beside itself.
  const folder = join(dirname(self), extname(self) === '.js' ? 'bundle' : '.');
  const entry = join(folder, isSource ? 'child.ts' : 'child.js');
  if (!existsSync(entry)) {
    throw new WorkspaceError(
      'This bundle has no sandbox. On AWS, python_repl and shell run in the workspace function of an agent that lists them.',
    );
  }
  if (!isSource) return { entry, code: [folder] };

  const searchPaths = (from: string): string[] => createRequire(from).resolve.paths('just-bash') ?? [];
  const libraries = [...searchPaths(self), ...searchPaths(createRequire(self).resolve('just-bash'))].filter(
    existsSync,
  );
  // The child runs from workspace/, and reads its saved state with core/record-format.
  const ownCode = [join(self, '../..'), join(self, '../../../core')];
  return { entry, code: [...ownCode, ...libraries, ...libraries.map((path) => realpathSync(path))] };
}

/** Runs a program in a fresh process that has none of our settings or credentials, and may write no file and start no process. */
export async function runInChild(
  program: Program,
  workFolder: string,
  stateFile: string,
  signal: AbortSignal,
): Promise<Outcome> {
  const { entry, code } = findChild();
  const state = program.reset ? undefined : await unlessMissing(readFile(stateFile));
  const job: Job = { ...program, folder: realpathSync(workFolder), state };
  const options = [
    '--permission',
    '--allow-worker',
    ...[...new Set([...code, job.folder])].map((path) => `--allow-fs-read=${path}`),
    `--max-old-space-size=${HEAP_MIB}`,
    '--no-warnings',
    ...(entry.endsWith('.ts') ? ['--experimental-strip-types'] : []),
  ];
  signal.throwIfAborted();
  const child = spawn(process.execPath, [...options, entry], {
    // Lambda's Node may need this to find its own libraries. The interpreters never see it.
    env: { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
    cwd: dirname(entry),
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    serialization: 'advanced',
  });

  let outcome: Outcome | undefined;
  let diagnostics = '';
  const end = (reached?: Outcome): void => {
    outcome ??= reached;
    child.kill('SIGKILL');
  };
  const stopped = (reason: string): Outcome => ({ result: { output: '', cwd: WORK_MOUNT, stopped: reason } });
  const onAbort = (): void => end();
  const timer = setTimeout(
    () => end(stopped(outOfTime(program))),
    program.timeoutSeconds * 1000 + KILL_GRACE_MS,
  );
  signal.addEventListener('abort', onAbort);
  child.stderr?.on(
    'data',
    (text: Buffer) => (diagnostics = `${diagnostics}${text.toString()}`.slice(0, 8000)),
  );
  child.once('message', (message) => end(message as Outcome));
  child.send(job, () => {}); // A child that is gone already is reported by its exit.

  try {
    const [exitCode, killedBy] = (await once(child, 'close')) as [number | null, string | null];
    signal.throwIfAborted();
    if (outcome) return outcome;
    if (killedBy === 'SIGKILL' || diagnostics.includes('out of memory'))
      return stopped('It ran out of memory. Work on less data at a time.');
    // The text could quote the program's data, so only Node's error code is logged.
    log.error('The sandbox crashed.', { exitCode, killedBy, code: /ERR_[A-Z_]+/.exec(diagnostics)?.[0] });
    return stopped(`The interpreter crashed (${killedBy ?? `exit code ${exitCode}`}).`);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', onAbort);
  }
}
