import { type AgentOptions, defineAgent } from 'a2a-cdk/runtime';
import { type AgentTasksOptions, createAgentTasks } from '../../lambda/agent/agent-tasks.ts';
import type { Clock } from '../../lambda/core/clock.ts';
import type { SendRequest, WireMessage, WireTask } from '../../lambda/core/wire.ts';
import type { Backend } from '../../lambda/tasks/ports.ts';
import { Scheduler } from '../simulation/scheduler.ts';
import { memoryQueue, memoryStores } from '../support/memory-backend.ts';

export const DAY = 86_400_000;
export const call = { caller: { id: 'caller', claims: {} } };

export function request(
  text: string,
  message: Partial<WireMessage> = {},
  configuration?: SendRequest['configuration'],
): SendRequest {
  return {
    message: { messageId: text.slice(0, 20), role: 'ROLE_USER', parts: [{ text }], ...message },
    configuration,
  };
}

/** A server on a virtual clock, for behaviour that takes minutes or weeks. `calls` names every store call, and `workerMs` is a wake-up's time limit. */
export function virtualServer(
  options: Partial<AgentOptions>,
  overrides: Partial<Backend> = {},
  workerMs = Infinity,
) {
  const time = new Scheduler(1);
  const clock: Clock = {
    now: () => time.now,
    random: () => time.random(),
    after: (ms, action) => time.after(ms, action),
  };
  const calls: string[] = [];
  const failing = new Set<string>();
  const stores = {
    ...memoryStores(),
    queue: memoryQueue(
      (message) => instance().wake(message, { deadline: time.now + workerMs }),
      (ms, action) => time.after(ms, action),
    ),
  };
  const watched = (portName: string, port: any) =>
    Object.fromEntries(
      Object.keys(port).map((method) => [
        method,
        async (...args: unknown[]) => {
          calls.push(`${portName}.${method}`);
          await time.sleep(10);
          if (failing.has(portName) || failing.has(`${portName}.${method}`)) throw new Error('throttled');
          return port[method](...args);
        },
      ]),
    );
  const backend = {
    ...Object.fromEntries(Object.entries(stores).map(([name, port]) => [name, watched(name, port)])),
    ...overrides,
  } as Backend;
  const agent = defineAgent({ name: 'test', description: 'A test agent.', ...options });
  const instance = (settings: Partial<AgentTasksOptions> = {}) =>
    createAgentTasks({ agent, backend, serverId: 'test', clock, ...settings });
  const service = instance();
  return {
    time,
    stores,
    calls,
    failing,
    service,
    instance,
    send: async (...args: Parameters<typeof request>) =>
      ((await service.sendMessage(request(...args), call)) as { task: WireTask }).task,
    get: (id: string) => instance().getTask({ id }, call),
    /** Runs the story, and then time, until nothing is left to do. */
    async play(story: () => Promise<void>) {
      let outcome: { error?: unknown } | undefined;
      story().then(
        () => (outcome = {}),
        (error: unknown) => (outcome = { error }),
      );
      const quiet = await time.run(400 * DAY);
      if (!outcome || !quiet) throw new Error('The story never ended.');
      if ('error' in outcome) throw outcome.error;
    },
  };
}
