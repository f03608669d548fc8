import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { type BedrockMock, inOrder, type ModelCall, type Reply } from '../../rig/bedrock/bedrock-mock.ts';
import { type Caller, stateOf } from '../../rig/caller.ts';

export const AGENT = new URL('agent.ts', import.meta.url).pathname;

/** Starts a test: the model will give these replies in turn. `calls()` lists the model calls since. */
export function scriptModel(bedrock: BedrockMock, ...replies: Reply[]) {
  const before = bedrock.calls.length;
  bedrock.script = inOrder(...replies);
  return { contextId: randomUUID(), calls: () => bedrock.calls.slice(before) };
}

export const use = (tool: string, label: string, id?: string) => ({ tool, input: { label }, id });

/** The text blocks that the model was given, in order. */
export function transcriptOf({ request }: ModelCall): string[] {
  return request.messages.flatMap(({ content }) => content.flatMap(({ text }) => text ?? []));
}

/** Waits until a task is no longer waiting or running. */
export async function settled(caller: Caller, id: string): Promise<any> {
  let task: any;
  await expect
    .poll(async () => stateOf((task = await caller.get(id))), { interval: 200 })
    .not.toMatch(/SUBMITTED|WORKING/);
  return task;
}
