import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { type ChatReply, openAiServer, textOf } from '../adapters/support/openai-server.ts';
import { settled } from '../e2e/support/conversation.ts';
import { answerOf, type Caller } from '../rig/caller.ts';
import { listen } from '../rig/loopback.ts';

const TOOLS = ['refund', 'notify'];

/** The outside world of the agents in `agents/`: a model that calls each tool in turn, and what the tools did. */
export async function startRefund() {
  const effects: string[] = [];
  const listener = await listen((request, response) => {
    effects.push(request.url!.slice(1));
    response.end();
  });
  let beforeAnswer: (() => Promise<unknown>) | undefined;
  const model = await openAiServer(async ({ messages }, { signal }): Promise<ChatReply> => {
    const results = messages.filter(({ role }) => role === 'tool').map(textOf);
    const name = TOOLS[results.length];
    if (name) return { toolCalls: [{ name, input: { order: 'A-1' } }] };
    const crash = beforeAnswer;
    beforeAnswer = undefined;
    if (crash) await Promise.all([once(signal, 'abort'), crash()]);
    return { text: results.join(', ') };
  });
  onTestFinished(async () => {
    await Promise.all([listener.close(), model.close()]);
  });

  return {
    variables: { MODEL_URL: model.url, EFFECTS_URL: listener.url },
    effects,
    requests: model.requests,
    beforeAnswer: (action: typeof beforeAnswer) => (beforeAnswer = action),
  };
}

/** Asks for a refund. `crash` is called once both tools have run, while the model writes its answer. */
export async function expectRefundedOnce(
  refund: Awaited<ReturnType<typeof startRefund>>,
  caller: Caller,
  crash?: () => Promise<unknown>,
): Promise<void> {
  refund.beforeAnswer(crash);
  const task = await settled(caller, (await caller.submit('Refund A-1.')).id);
  expect(task.status).toMatchObject({ state: 'TASK_STATE_COMPLETED' });
  expect(answerOf(task)).toBe('refund done, notify done');
  expect(refund.effects).toEqual(TOOLS);
  // Only the call that was cut short is made again.
  expect(refund.requests).toHaveLength(crash ? 4 : 3);
}
