import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import type { Tool } from '../../../lambda/core/contracts/tool.ts';
import { validate } from '../../../lambda/core/tools/schemas.ts';
import { localWorkspaces } from '../../../lambda/workspace/local.ts';

const root = mkdtempSync(join(tmpdir(), 'a2a-tools-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** One conversation, in which a test calls tools as the agent's loop would. */
export function toolContext() {
  const contextKey = randomBytes(32).toString('hex');
  const state = new Map<string, unknown>();
  const shown: any[] = [];
  const published: any[] = [];
  const turn: any = {
    contextKey,
    caller: { id: 'alice', claims: {} },
    parts: [],
    signal: new AbortController().signal,
    workspace: localWorkspaces(root)(contextKey),
    state: {
      get: (key) => state.get(key),
      set: async (key, value) => (value === undefined ? state.delete(key) : state.set(key, value)),
    },
    show: (part) => shown.push(part),
    publish: async (artifact) => published.push(artifact),
  };
  return {
    turn,
    state,
    shown,
    published,
    call: async (tool: Tool, input: object, overrides = {}): Promise<any> =>
      tool.run(await validate(tool.input, input), { ...turn, ...overrides }),
    /** What happens when the context leaves the warm pool. */
    evict: async (tool: Tool) => (await tool.cloneForContext!(turn)).cleanup?.(turn),
  };
}
