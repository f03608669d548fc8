import { type AgentTasks, type AgentTasksOptions, createAgentTasks } from '../agent/agent-tasks.ts';
import { asBaseUrl, createHttpApp, type HttpApp, type HttpAppOptions } from '../http/app.ts';
import { startTelemetry } from '../telemetry/lifecycle.ts';
import { optionalNumber } from './environment.ts';
import { startTriggeredTask } from './triggers/start-triggered-task.ts';
import { readTrigger } from './triggers/trigger.ts';

type ServerSettings = Omit<AgentTasksOptions, 'leaseSeconds' | 'erasureWaitSeconds'> &
  Omit<HttpAppOptions, 'tasks' | 'keepAliveSeconds'>;

interface AssembledServer {
  tasks: AgentTasks;
  http: HttpApp;
}

/** Joins an agent, its stores and its routes. A host adds only how requests and wake-ups arrive. */
export async function assembleServer(settings: ServerSettings): Promise<AssembledServer> {
  await startTelemetry();
  const tasks = createAgentTasks({
    ...settings,
    ownUrl: settings.publicUrl ? asBaseUrl(settings.publicUrl) : settings.ownUrl,
    leaseSeconds: optionalNumber('A2A_LEASE_SECONDS'),
    erasureWaitSeconds: optionalNumber('A2A_ERASURE_WAIT_SECONDS'),
  });
  await tasks.ready;
  const http = createHttpApp({
    ...settings,
    tasks,
    keepAliveSeconds: optionalNumber('A2A_KEEP_ALIVE_SECONDS'),
  });
  const wake: AgentTasks['wake'] = async (message, invocation) => {
    const trigger = readTrigger(message);
    if (trigger) await startTriggeredTask(trigger, { tasks, agent: settings.agent.options }, invocation);
    else await tasks.wake(message, invocation);
  };
  return { tasks: { ...tasks, wake }, http };
}
