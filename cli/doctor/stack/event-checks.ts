import { fail, type Finding, ok, skip, warn } from '../check.ts';
import { awsCall, awsList, ReadFailure } from './aws-call.ts';
import type { DeployedServer } from './deployed-server.ts';
import { functionVariable } from './function-variable.ts';
import { queueAttribute } from './queue-checks.ts';

interface Trigger {
  Name: string;
  State: string;
}

/** PutEvents reports success for a bus that does not exist, so nothing else would tell. */
export async function checkEventBus(server: DeployedServer): Promise<Finding> {
  if (!server.hasEventBus) return skip("The server has no 'eventBus'.");
  const Name = await functionVariable(server, 'A2A_EVENT_BUS');
  if (typeof Name !== 'string') return Name;
  try {
    await awsCall(Name.split(':')[3] ?? server.region, 'events:DescribeEventBus', { Name });
    return ok(`${Name} exists.`);
  } catch (error) {
    if (!(error instanceof ReadFailure && error.isMissing)) throw error;
    return fail(`${Name} does not exist, so events are lost.`, "Create the bus, or correct 'eventBus'.");
  }
}

/** A trigger may be in any stack, so it is found by its target. */
export async function checkRules({ region, queueUrl }: DeployedServer): Promise<Finding> {
  const TargetArn = await queueAttribute(queueUrl, 'QueueArn');
  const rules: Trigger[] = [];
  for (const bus of await awsList<{ Name: string }>(region, 'events:ListEventBuses', {}, 'EventBuses')) {
    const EventBusName = bus.Name;
    const names = await awsList<string>(
      region,
      'events:ListRuleNamesByTarget',
      { TargetArn, EventBusName },
      'RuleNames',
    );
    for (const Name of names)
      rules.push(await awsCall(region, 'events:DescribeRule', { Name, EventBusName }));
  }
  return judge('rule', rules);
}

export async function checkSchedules({ region, queueUrl }: DeployedServer): Promise<Finding> {
  const queueArn = await queueAttribute(queueUrl, 'QueueArn');
  type Schedule = Trigger & { Target?: { Arn: string } };
  const schedules = await awsList<Schedule>(
    region,
    'scheduler:ListSchedules',
    { MaxResults: '100' },
    'Schedules',
  );
  return judge(
    'schedule',
    schedules.filter(({ Target }) => Target?.Arn === queueArn),
  );
}

function judge(kind: string, triggers: Trigger[]): Finding {
  if (triggers.length === 0) return skip(`No ${kind} targets this agent.`);
  const namesOf = (some: Trigger[]): string => some.map(({ Name }) => Name).join(', ');
  const disabled = triggers.filter(({ State }) => State === 'DISABLED');
  return disabled.length === 0
    ? ok(`Enabled: ${namesOf(triggers)}.`)
    : warn(
        `Disabled, and so starting no tasks: ${namesOf(disabled)}.`,
        `Enable each ${kind} that should run.`,
      );
}
