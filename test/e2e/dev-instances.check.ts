import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll } from 'vitest';
import { startBedrockMock } from '../rig/bedrock/bedrock-mock.ts';
import { Caller } from '../rig/caller.ts';
import { startEmulator } from '../rig/emulator.ts';
import { AGENT } from './support/conversation.ts';
import { describeGuarantees } from './support/guarantees.ts';
import { startProbe } from './support/probe.ts';

const [bedrock, probe, emulator] = await Promise.all([startBedrockMock(), startProbe(), startEmulator()]);
const dataDir = mkdtempSync(join(tmpdir(), 'a2a-dev-'));
const root = join(import.meta.dirname, '../..');

/** One `dev` process, which a test can kill and start again. */
class Dev extends Caller {
  child!: ChildProcess;

  constructor() {
    super('', { 'x-api-key': 'a-key-for-the-tests' });
  }

  async start(): Promise<void> {
    const flags = [
      '--port',
      '0',
      '--json',
      '--no-watch',
      '--data-dir',
      dataDir,
      '--aws-endpoint',
      emulator.url,
    ];
    const command = [
      'bin/a2a-cdk.ts',
      'dev',
      AGENT,
      ...flags,
      '--api-key',
      `tester=${this.headers['x-api-key']}`,
    ];
    this.child = spawn(process.execPath, ['--import', 'tsx', ...command], {
      cwd: root,
      env: {
        ...process.env,
        AWS_ENDPOINT_URL_BEDROCK_RUNTIME: bedrock.url,
        PROBE_URL: probe.url,
        A2A_LEASE_SECONDS: '2',
      },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const exited = once(this.child, 'exit').then(([code]) => [`dev exited with ${code}`]);
    const [line] = await Promise.race([once(createInterface({ input: this.child.stdout! }), 'line'), exited]);
    this.url = JSON.parse(line).localUrl;
  }

  async kill(): Promise<void> {
    if (this.child.kill('SIGKILL')) await once(this.child, 'exit');
  }
}

const [a, b] = [new Dev(), new Dev()];
afterAll(async () => {
  await Promise.all([a.kill(), b.kill()]);
  await Promise.all([bedrock.close(), probe.close(), emulator.close()]);
  rmSync(dataDir, { recursive: true, force: true });
});
await Promise.all([a.start(), b.start()]);

describeGuarantees({
  bedrock,
  probe,
  a,
  b,
  async kill(pid) {
    const victim = [a, b].find(({ child }) => child.pid === pid)!;
    await victim.kill();
    await victim.start();
  },
  pidOfA: () => a.child.pid!,
});
