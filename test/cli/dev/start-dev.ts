import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';

export const ROOT = join(import.meta.dirname, '../../..');

/** `a2a-cdk dev` as a process of its own, until the test ends. */
export async function startDev(cwd: string, args: string[], env = {}) {
  const command = [
    '--import',
    import.meta.resolve('tsx'),
    join(ROOT, 'bin/a2a-cdk.ts'),
    'dev',
    '--port',
    '0',
    ...args,
  ];
  const child = spawn(process.execPath, command, { cwd, env: { ...process.env, ...env } });
  const exited = once(child, 'exit');
  const stop = async (signal: NodeJS.Signals) => (child.kill(signal), (await exited)[0]);
  onTestFinished(() => stop('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  await expect
    .poll(() => output, { timeout: 90_000 })
    .toMatch(args.includes('--json') ? /"url":.*\n/ : /curl .*\n/);
  return { url: /(?:listening at |"url":")([^\s"]+)/.exec(output)![1], output: () => output, stop };
}
