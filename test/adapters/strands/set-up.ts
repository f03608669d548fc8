import { Agent, type AgentConfig, tool, type ToolContext } from '@strands-agents/sdk';
import type { AgentOptions } from 'a2a-cdk/runtime';
import { fromStrands } from 'a2a-cdk/strands';
import { testTask } from 'a2a-cdk/testing';
import { onTestFinished, vi } from 'vitest';
import * as z from 'zod';
import { agentWith } from '../../support/agents.ts';
import { serverWith } from '../support/conformance.ts';
import type { ChatScript } from '../support/openai-server.ts';
import { calls, replies } from '../support/scripts.ts';
import { modelAt } from '../support/strands.ts';

export const strandsTool = (name: string, run: (context: ToolContext, order: string) => any) =>
  tool({
    name,
    description: `Does ${name}.`,
    inputSchema: z.object({ order: z.string() }),
    callback: ({ order }, context) => run(context!, order),
  });

export const DONE = { text: 'Done.' };
export const REFUNDS = replies(calls('refund'), DONE);
export const together = (...pairs: [string, string][]) => ({
  toolCalls: pairs.map(([name, order]) => ({ name, input: { order } })),
});
export const paying = () => {
  const pay = vi.fn((_: ToolContext, order: string) => `paid ${order}`);
  return { pay, tools: [strandsTool('refund', pay)] };
};
export const confirm = strandsTool('confirm', (context) =>
  context.interrupt({ name: 'sure', reason: 'Sure?' }),
);

export interface Extras extends Partial<AgentOptions> {
  idempotent?: string[];
  /** Adds hooks or middleware to each new agent. */
  prepare?: (agent: Agent) => unknown;
}

export function hosted(config: () => AgentConfig, { idempotent, prepare, ...options }: Extras = {}) {
  const build = () => {
    const built = new Agent(config());
    prepare?.(built);
    return built;
  };
  const agent = agentWith({ execute: fromStrands(build, { idempotent }), ...options });
  onTestFinished(() => agent.close());
  return { agent, task: testTask(agent) };
}

export async function setUp(
  script: ChatScript,
  config: AgentConfig | ((url: string) => AgentConfig) = {},
  extras?: Extras,
) {
  const { url, requests } = await serverWith(script);
  const model = modelAt(url);
  const built = hosted(() => ({ model, ...(typeof config === 'function' ? config(url) : config) }), extras);
  return { ...built, model, url, requests, last: () => requests.at(-1)! };
}

export function watchWarnings(): () => string {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  return () => warn.mock.calls.join('\n');
}
