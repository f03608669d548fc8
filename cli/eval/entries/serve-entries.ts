// Entries are served by a process of their own, so that no exit, endless loop or output of theirs can spoil a report.
import { type ChildProcess, fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { A2AAgentOptions } from '../../../lambda/client/options.ts';
import { unlessAborted } from '../../../lambda/client/transport/retry.ts';
import { CliError, EXIT } from '../../exit.ts';
import { CODE_EXTENSION } from '../../own-package.ts';
import type { EvalFlags } from '../flags.ts';
import { within } from '../run/within.ts';
import type { Order, Outcome } from './server-process.ts';

const MIN_SILENCE_SECONDS = 5;
const CLOSE_MS = 10_000;
/** Bundling takes its time, however quick a turn must be. */
const MIN_LOAD_SECONDS = 60;

/** An endless loop would fail every later case too, each only after its timeout. */
function killIfBlocked(child: ChildProcess, seconds: () => number): void {
  // Ticks and not the clock, since a check may block this process too.
  let silentSeconds = 0;
  const timer = setInterval(() => ++silentSeconds > seconds() && child.kill('SIGKILL'), 1000);
  child.on('message', () => (silentSeconds = 0)).once('disconnect', () => clearInterval(timer));
}

/** Serves the entries as `dev` does, on a free port and with data that is thrown away, while `work` runs. */
export async function withEntries<Result>(
  entries: string[],
  flags: EvalFlags,
  interrupt: AbortSignal,
  work: (target: A2AAgentOptions) => Promise<Result>,
): Promise<Result> {
  const dataDir = await mkdtemp(join(tmpdir(), 'a2a-cdk-'));
  const key = randomBytes(24).toString('base64url');
  const child = fork(join(import.meta.dirname, `server-process${CODE_EXTENSION}`), {
    stdio: ['ignore', 2, 2, 'ipc'],
    execArgv: [...process.execArgv, ...(CODE_EXTENSION === '.ts' ? ['--experimental-strip-types'] : [])],
  });
  const exited = once(child, 'exit');
  const unlessEnded = <Value>(pending: Promise<Value>): Promise<Value> =>
    Promise.race([
      pending,
      exited.then(([code, signal]) => {
        const what = child.killed
          ? 'blocked its process'
          : `ended its process (${signal ?? `exit code ${code}`})`;
        throw new CliError(`The agent ${what}, so there is no report.`, {
          exitCode: interrupt.aborted ? EXIT.interrupted : EXIT.failed,
        });
      }),
    ]);
  try {
    child.send({ entries, flags, dataDir, key } satisfies Order);
    const seconds = Math.max(flags.timeout, MIN_LOAD_SECONDS);
    const [outcome] = (await within(seconds, 'Loading the agent', interrupt, (signal) =>
      unlessAborted(unlessEnded(once(child, 'message')), signal),
    )) as [Outcome];
    if ('problem' in outcome) throw new CliError(outcome.problem, { exitCode: outcome.exitCode });
    killIfBlocked(child, () =>
      interrupt.aborted ? MIN_SILENCE_SECONDS : Math.max(flags.timeout, MIN_SILENCE_SECONDS),
    );
    const auth = flags.caller === undefined ? undefined : ({ type: 'apiKey', key } as const);
    return await unlessEnded(work({ endpoint: outcome.url, auth }));
  } finally {
    if (child.connected) child.disconnect();
    const timer = setTimeout(() => child.kill('SIGKILL'), CLOSE_MS);
    await exited.finally(() => clearTimeout(timer));
    await rm(dataDir, { recursive: true, force: true });
  }
}
