import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findChromium } from '../../../lambda/tools/browser/local-host.ts';

export const NO_CHROMIUM = findChromium() ? false : 'No Chromium is on PATH, so the browser is not tested.';

/** Keeps Chromium on loopback. `hostRules` make exceptions for names. */
export const offlineFlags = (...hostRules: string[]) => [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--autofill-server-url=about:blank',
  `--host-resolver-rules=${[...hostRules, 'MAP * ~NOTFOUND', 'EXCLUDE 127.0.0.1'].join(', ')}`,
];

const FLAGS = [
  '--headless',
  '--disable-extensions',
  ...offlineFlags('EXCLUDE localhost'),
  '--remote-debugging-port=0',
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];

/** A Chromium with an empty profile that outlives its connections, as an AgentCore session does. */
export async function startRemoteChromium({ width, height }) {
  const profile = await mkdtemp(join(tmpdir(), 'a2a-chromium-'));
  const child = spawn(
    findChromium()!,
    [...FLAGS, `--window-size=${width},${height}`, `--user-data-dir=${profile}`, 'about:blank'],
    {
      stdio: ['ignore', 'ignore', 'pipe'],
    },
  );
  const closed = once(child, 'close');
  let output = '';
  const endpoint = await new Promise<URL>((resolve, reject) => {
    child.stderr.on('data', (chunk) => {
      const url = /ws:\S+(?=\s)/.exec((output += chunk))?.[0];
      if (url) resolve(new URL(url));
    });
    closed.then(() => reject(new Error(`Chromium ended: ${output}`)), reject);
  });
  // A test sees only a closed connection, which does not say whether Chromium crashed.
  void closed.then(([code, signal]) => {
    if (!child.killed) console.error(`Chromium ended by itself (${signal ?? code}):\n${output}`);
  });
  return {
    endpoint,
    async close() {
      child.kill();
      await closed;
      await rm(profile, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
