import { type Agent, serve, type ServeOptions } from 'a2a-cdk/runtime';
import { onTestFinished, vi } from 'vitest';
import { startAccountMock } from '../cli/account-mock.ts';
import { serveConsole } from '../cli/console/served-console.ts';
import { scratchFolder } from '../support/scratch.ts';

export function closedAfterTest<Part extends { close(): Promise<void> }>(part: Part): Part {
  onTestFinished(() => part.close());
  return part;
}

/** Stands in for `npm run dev`, on a free port. A command that names no agent calls the one served last. */
export async function dev(agent: Agent, options?: ServeOptions): Promise<string> {
  const local = {
    port: 0,
    dataDir: scratchFolder(),
    handleSignals: false,
    outbound: { allowLoopback: true },
  };
  const { url } = closedAfterTest(await serve(agent, { ...local, ...options }));
  vi.stubEnv('A2A_URL', url);
  return url;
}

/** The server of `npm run dev -- first.ts second.ts`, with these callers' keys. */
export async function devOfSeveral(agents: Agent[], keys: Record<string, string[]> = {}): Promise<string> {
  const { url } = closedAfterTest(await serveConsole(agents, { apiKeys: new Map(Object.entries(keys)) }));
  vi.stubEnv('A2A_URL', url);
  return url;
}

/** Lets `--stack MyAgent` find these outputs and secrets. */
export async function deployed(outputs: Record<string, string>, secrets: Record<string, string> = {}) {
  const rest = { parameters: {}, models: {}, concurrency: 1000, expired: false, denied: [] };
  const { url } = closedAfterTest(
    await startAccountMock(() => ({ stacks: { MyAgent: outputs }, secrets, ...rest })),
  );
  vi.stubEnv('AWS_ENDPOINT_URL_CLOUDFORMATION', url).stubEnv('AWS_ENDPOINT_URL_SECRETS_MANAGER', url);
}
