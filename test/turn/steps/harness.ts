import type { AgentOptions } from 'a2a-cdk/runtime';
import { testTask } from 'a2a-cdk/testing';
import { agentWith } from '../../support/agents.ts';
import { call, virtualServer } from '../../tasks/virtual-server.ts';

export const taskOf = (execute: AgentOptions['execute'], options: Partial<AgentOptions> = {}) =>
  testTask(agentWith({ execute, ...options }));

export const failureOf = (work: Promise<unknown>) =>
  work.then(
    () => 'no error',
    (error) => `${error.name}: ${error.message}`,
  );

export const stateOf = (task) => task.status.state.slice('TASK_STATE_'.length);
export const answerOf = (task) => task.artifacts?.at(-1).parts[0].text;

/** A server on a virtual clock that knows its address. */
export function waitingServer(...args: Parameters<typeof virtualServer>) {
  const server = virtualServer(...args);
  const addressed = { ...call, ownUrl: 'https://agent.invalid/' };
  let sent = 0;
  const request = (text, fields, configuration?) => ({
    message: { messageId: String(sent++), role: 'ROLE_USER' as const, parts: [{ text }], ...fields },
    configuration,
  });
  return {
    ...server,
    play: (story: () => Promise<unknown>) =>
      server.play(async () => {
        await story();
      }),
    send: async (text, fields = {}) =>
      ((await server.service.sendMessage(request(text, fields), addressed)) as any).task,
    /** Sends in the background, and lets the turn go as far as it can. */
    async start(text, fields = {}) {
      const reply = await server.service.sendMessage(
        request(text, fields, { returnImmediately: true }),
        addressed,
      );
      await server.time.sleep(900);
      return (reply as any).task.id as string;
    },
    stream: (text) => server.service.streamMessage(request(text, {}), addressed),
    post: (url: string, body: string) =>
      server.instance().receiveCallback(url.split('/').pop()!, [Buffer.from(body)]),
    cancel: (id: string) => server.instance().cancelTask({ id }, call),
    count: (name: string) => server.calls.filter((made) => made === name).length,
  };
}
