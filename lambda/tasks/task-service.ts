import { setMaxListeners } from 'node:events';
import { type Clock, DAY_MS, systemClock } from '../core/clock.ts';
import type { Agent } from '../agent/define-agent.ts';
import { resolveLimits } from '../core/limits.ts';
import { type ContextPool, createContextPool } from '../agent/pool.ts';
import { AgentRunner } from '../agent/agent-runner.ts';
import { createOutbound, type OutboundPolicy } from '../outbound/outbound.ts';
import { log } from '../telemetry/log.ts';
import { cancel } from './cancel/cancel-task.ts';
import { ContextLocks } from './scheduling/context-locks.ts';
import type { Core } from './scheduling/task-engine.ts';
import { Refusal } from './refusal.ts';
import { listTasks } from './read/list-tasks.ts';
import type { TaskService } from './operations.ts';
import { findTask, readTask } from './log/ownership.ts';
import type { Backend } from './ports.ts';
import { httpPushSender } from './push/push-sender.ts';
import { presentTask } from './log/present.ts';
import { checkWebhookUrl, getPushConfig, listPushConfigs, saveWebhook } from './push/push-configs.ts';
import { sendMessage, streamMessage, streamTask } from './send/send.ts';
import { TaskLog } from './log/task-log.ts';
import { TaskReader } from './log/task-reader.ts';
import { WakeUps } from './wake-up-sender.ts';
import { wake, wakeIfStalled } from './scheduling/handle-wake-up.ts';
import { deleteWebhook } from './push/webhooks.ts';

export interface TaskServiceOptions {
  agent: Pick<Agent, 'options'>;
  backend: Backend;
  /** Part of every key, so that servers can share a table and a bucket. It must never change. */
  serverId: string;
  /** @default 30 */
  retentionDays?: number;
  /** How long the file store keeps the files of older tasks. @default retentionDays */
  fileRetentionDays?: number;
  /** @default 30 */
  leaseSeconds?: number;
  pool?: ContextPool;
  /** @default the agent's */
  outbound?: OutboundPolicy;
  clock?: Clock;
}

export function createTaskService(settings: TaskServiceOptions): TaskService {
  const { backend, serverId, retentionDays = 30, leaseSeconds = 30, clock = systemClock } = settings;
  const { options } = settings.agent;
  const { pool = createContextPool(options), outbound: policy = options.outbound ?? {} } = settings;
  const outbound = createOutbound(policy);
  const [closing, closed] = [new AbortController(), new AbortController()];
  // Every open stream and running turn listens.
  setMaxListeners(0, closing.signal, closed.signal);
  const pending = new Set<Promise<unknown>>();
  const track = (work: Promise<unknown>): void => {
    const tracked: Promise<unknown> = work.finally(() => pending.delete(tracked));
    pending.add(tracked);
  };
  const taskLog = new TaskLog(backend, clock);
  const core: Core = {
    serverId,
    options,
    backend,
    clock,
    agent: new AgentRunner(options, pool, clock),
    surroundings: {
      sessions: backend.sessions,
      workspaces: backend.workspaces,
      retentionMs: retentionDays * DAY_MS,
      outbound: policy,
      clock,
    },
    pushSender: backend.pushSender ?? httpPushSender(outbound),
    checkUrl: (url, leniency) => outbound.check(url, leniency),
    log: taskLog,
    reader: new TaskReader(taskLog, clock, (settings.fileRetentionDays ?? retentionDays) * DAY_MS),
    locks: new ContextLocks(backend.tasks, clock),
    wakeUps: new WakeUps(backend.queue, clock),
    leaseMs: leaseSeconds * 1000,
    streamMs: resolveLimits(options.limits).streamSeconds * 1000,
    localRuns: new Map(),
    closing: closing.signal,
    closed: closed.signal,
    background: (work) =>
      track(
        work.catch((error: unknown) =>
          log.warn('A background step failed. A wake-up will repeat it', { error }),
        ),
      ),
  };
  const ready = core.agent.check();
  ready.catch(() => {});
  const idle = async (): Promise<void> => {
    while (pending.size > 0) await Promise.all(pending);
  };

  return {
    ready,
    pool,
    idle,
    sendMessage: (request, call) => sendMessage(core, request, call),
    streamMessage: (request, call) => streamMessage(core, request, call),
    listTasks: (request, call) => listTasks(core, request, call.caller),
    async getTask({ id, historyLength }, call) {
      const view = await readTask(core, call.caller, id, { historyLength });
      await wakeIfStalled(core, view);
      return presentTask(core, view, { historyLength });
    },
    async cancelTask({ id }, call) {
      const view = await findTask(core, call.caller, id);
      await cancel(core, view);
      return presentTask(core, view);
    },
    async subscribe({ id }, call) {
      const view = await findTask(core, call.caller, id);
      if (view.terminal)
        throw new Refusal(
          'UNSUPPORTED_OPERATION',
          `The task is already ${view.state}. Read it with GetTask.`,
        );
      return streamTask(core, view, call, () => view.terminal);
    },
    async createPushConfig({ taskId, ...given }, call) {
      const view = await readTask(core, call.caller, taskId);
      // An ended task has nothing more to push, so its webhook's host is never called.
      checkWebhookUrl(core, given.url, 'url', view.terminal);
      const config = await saveWebhook(core, view, given, view.position);
      // The task may have moved on since it was read.
      await core.wakeUps.send(view.key);
      return config;
    },
    getPushConfig: async ({ taskId, id }, call) =>
      getPushConfig(core, await readTask(core, call.caller, taskId), id),
    listPushConfigs: async (request, call) =>
      listPushConfigs(core, await readTask(core, call.caller, request.taskId), request),
    deletePushConfig: async ({ taskId, id }, call) =>
      deleteWebhook(core, (await readTask(core, call.caller, taskId)).key, id),
    wake(message, invocation) {
      const handled = wake(core, message, invocation);
      track(handled.catch(() => {}));
      return handled;
    },
    async close(graceMs = 10_000) {
      closing.abort();
      const cancelTimer = clock.after(graceMs, () => closed.abort());
      await idle();
      cancelTimer();
      closed.abort();
      await core.agent.close();
    },
  };
}
