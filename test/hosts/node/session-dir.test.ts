import { readdirSync } from 'node:fs';
import { A2AAgent } from 'a2a-cdk/client';
import { type AgentOptions, defineAgent, serve } from 'a2a-cdk/runtime';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { scratchFolder } from '../../support/scratch.ts';

/** Counts its turns twice: in the session, and in the workspace. */
const counter = (options: Partial<AgentOptions> = {}) =>
  defineAgent({
    name: 'counter',
    description: 'Counts turns.',
    async execute({ state, workspace }) {
      const inSession = (state.get<number>('turns') ?? 0) + 1;
      const inWorkspace = ((await workspace.read('tally.txt'))?.length ?? 0) + 1;
      await state.set('turns', inSession);
      await workspace.write('tally.txt', 'x'.repeat(inWorkspace));
      return `session ${inSession}, workspace ${inWorkspace}`;
    },
    ...options,
  });

function setSessionDir(folder: string) {
  vi.stubEnv('A2A_SESSION_DIR', folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  return folder;
}

const holdsTally = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' }).some((path) => path.endsWith('tally.txt'));

describe('A2A_SESSION_DIR', () => {
  it("carries a context's session and workspace from one agent instance to the next", async () => {
    const folder = setSessionDir(scratchFolder());
    const answers = [];
    for (const contextId of ['a', 'a', 'b']) answers.push((await counter().invoke('go', { contextId })).text);
    expect(answers).toEqual(['session 1, workspace 1', 'session 2, workspace 2', 'session 1, workspace 1']);
    expect(holdsTally(folder)).toBe(true);
  });

  it("gives way to the agent's workspaceDir", async () => {
    const [folder, workspaceDir] = [setSessionDir(scratchFolder()), scratchFolder()];
    await counter({ workspaceDir }).invoke('go');
    expect([holdsTally(folder), holdsTally(workspaceDir)]).toEqual([false, true]);
  });

  it("takes a server's workspaces out of its data folder", async () => {
    const [folder, dataDir] = [setSessionDir(scratchFolder()), scratchFolder()];
    const server = await serve(counter(), { port: 0, dataDir });
    onTestFinished(() => server.close());
    await new A2AAgent({ endpoint: server.url }).invoke('go');
    expect([holdsTally(folder), holdsTally(dataDir)]).toEqual([true, false]);
  });
});
