// Takes one order from its parent, answers with the first agent's URL, and serves until the parent disconnects.
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { Project } from '../../dev/project.ts';
import { CliError, messageOf } from '../../exit.ts';
import type { EvalFlags } from '../flags.ts';

export interface Order {
  entries: string[];
  flags: EvalFlags;
  dataDir: string;
  /** That of --caller. */
  key: string;
}

export type Outcome = { url: string } | { problem: string; exitCode?: number };

const HEARTBEAT_MS = 500;

let project: Project | undefined;

async function serve({ entries, flags, dataDir, key }: Order): Promise<Outcome> {
  const callers = flags.caller === undefined ? [] : [flags.caller];
  project = await Project.open(entries, flags, {
    host: '127.0.0.1',
    port: 0,
    dataDir,
    apiKeys: new Map(callers.map((id) => [id, [key]])),
    claims: new Map(callers.map((id) => [id, flags.claims ?? {}])),
  });
  await project.load();
  return { url: project.server.first.url };
}

// These reach a whole group of processes, and the parent has tasks to cancel first.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
process.on('unhandledRejection', (error) => console.error('Unhandled rejection:', error));

const [order] = (await once(process, 'message')) as [Order];
// An agent may call `process.send` itself, as for pm2.
const send = process.send!.bind(process);
process.send = undefined;
process.on('disconnect', () => {
  void Promise.resolve(project?.close()).finally(() => {
    // The parent may have been killed.
    rmSync(order.dataDir, { recursive: true, force: true });
    process.exit();
  });
});
if (!process.connected) process.exit();
const outcome = await serve(order).catch((error: unknown): Outcome => ({
  problem: messageOf(error),
  exitCode: error instanceof CliError ? error.exitCode : undefined,
}));
const tell = (message: Outcome | 'alive'): unknown => process.connected && send(message, () => {});
tell(outcome);
setInterval(tell, HEARTBEAT_MS, 'alive');
