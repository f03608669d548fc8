import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defineAgent } from 'a2a-cdk/runtime';
import { DevServer } from '../../../cli/dev/dev-server.ts';

export const agentWith = (options) => defineAgent({ name: 'sample', description: 'A sample.', ...options });

/** The server that `dev` runs, in this process. It takes one agent, or a list. */
export async function serveConsole(given, settings = {}) {
  const agents = [given].flat();
  const dataDir = mkdtempSync(join(tmpdir(), 'a2a-console-'));
  const server = await DevServer.listen(
    {
      host: '127.0.0.1',
      port: 0,
      dataDir,
      apiKeys: new Map(),
      ...settings,
    },
    agents.length,
  );
  await server.serve(...agents);
  return {
    server,
    url: server.first.localUrl,
    close: async () => {
      await server.close();
      rmSync(dataDir, { recursive: true, force: true });
    },
  };
}
