import { MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { fromLangGraph } from 'a2a-cdk/langgraph';
import type { AgentOptions } from 'a2a-cdk/runtime';
import { testTask } from 'a2a-cdk/testing';
import { onTestFinished, vi } from 'vitest';
import { agentWith } from '../../support/agents.ts';
import { serverWith } from '../support/conformance.ts';
import { modelAt } from '../support/langgraph.ts';
import type { ChatScript } from '../support/openai-server.ts';

export async function modelWith(script: ChatScript) {
  const { url, requests } = await serverWith(script);
  return { model: modelAt(url), requests, last: () => requests.at(-1)! };
}

export function agentOf(graph, options = {}, more: Partial<AgentOptions> = {}) {
  const agent = agentWith({ execute: fromLangGraph(graph, options), ...more });
  onTestFinished(() => agent.close());
  return agent;
}

export const taskOf = (...given: Parameters<typeof agentOf>) => testTask(agentOf(...given));

/** A graph that runs these nodes in order. */
export function chain(nodes: any, state: any = MessagesAnnotation): any {
  const list = Array.isArray(nodes) ? nodes : Object.entries(nodes);
  return new StateGraph(state).addSequence(list).addEdge(START, list[0][0]);
}

export const says = (content: string) => ({ messages: [{ role: 'assistant', content }] });

export function watchWarnings(): () => string {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  warn.mockClear();
  onTestFinished(() => warn.mockRestore());
  return () => warn.mock.calls.join('\n');
}
