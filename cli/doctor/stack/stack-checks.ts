import type { A2AAgentOptions } from '../../../lambda/client/options.ts';
import { type Check, type Finding, skip } from '../check.ts';
import { readOnlyCheck } from './aws-call.ts';
import { type DeployedServer, readDeployedServer } from './deployed-server.ts';
import { checkEventBus, checkRules, checkSchedules } from './event-checks.ts';
import { checkLogKey } from './log-key-check.ts';
import { checkOperators } from './operators-check.ts';
import { checkDeadLetters } from './queue-checks.ts';
import { checkRollout, checkRolloutAlarms } from './rollout-checks.ts';

const CHECKS: Record<string, (server: DeployedServer) => Promise<Finding>> = {
  rollout: checkRollout,
  'rollout alarms': checkRolloutAlarms,
  'dead letters': checkDeadLetters,
  'event bus': checkEventBus,
  rules: checkRules,
  schedules: checkSchedules,
  'log key': checkLogKey,
};

/** What surrounds a deployed agent. Every call is a read, but for those that `mayStartSandbox` allows. */
export async function stackChecks(
  stack: string,
  url: string,
  target: A2AAgentOptions,
  mayStartSandbox = false,
): Promise<Check[]> {
  const reading = readDeployedServer(stack, url);
  // Each check says why, if it cannot be read.
  const known = await reading.catch(() => undefined);
  return [
    { name: 'operators', needs: ['card'], run: () => checkOperators(target) },
    ...Object.entries(CHECKS).map(([name, check]) =>
      readOnlyCheck(name, async () => {
        const server = await reading;
        return server ? check(server) : skip("The stack's template does not show this server's resources.");
      }),
    ),
    ...(known?.hasLinuxSandbox
      ? (await import('./sandbox/sandbox-checks.ts')).sandboxChecks(known, target, mayStartSandbox)
      : []),
  ];
}
