import { asSentence } from '../../exit.ts';
import { fail, type Finding, ok, skip, warn } from '../check.ts';
import { awsCall } from './aws-call.ts';
import type { DeployedServer } from './deployed-server.ts';

interface Group {
  lastAttemptedDeployment?: { deploymentId: string };
  alarmConfiguration?: { enabled?: boolean; alarms?: { name: string }[] };
}

interface Deployment {
  deploymentId: string;
  status: string;
  creator?: string;
  errorInformation?: { message?: string };
  rollbackInfo?: { rollbackTriggeringDeploymentId?: string };
}

type Alarms = { AlarmName: string; StateValue: string }[];

const NOT_SET = "The server has no 'rollout', so new code gets all traffic at once.";
const ENDED = ['Succeeded', 'Failed', 'Stopped'];
const HELP = 'See docs/reference/rollouts.md#when-a-rollout-stops.';

export async function checkRollout(server: DeployedServer): Promise<Finding> {
  const { region, rollout, stackStatus } = server;
  if (!rollout) return skip(NOT_SET);
  if (stackStatus === 'UPDATE_ROLLBACK_FAILED')
    return fail('The stack could not roll back, so the api and the worker may run different code.', HELP);
  if (rollout.length === 0)
    return warn("'rollout.force' is set, so new code gets all traffic at once.", 'Remove it, and deploy.');

  const read = async (deploymentId: string): Promise<Deployment> =>
    (await awsCall<{ deploymentInfo: Deployment }>(region, 'codedeploy:GetDeployment', { deploymentId }))
      .deploymentInfo;
  const ids = (await groupsOf(server)).flatMap((group) => group.lastAttemptedDeployment?.deploymentId ?? []);
  const latest = await Promise.all(ids.map(read));
  const running = latest.find(({ status }) => !ENDED.includes(status));
  if (running) {
    const what = isRollback(running) ? 'rollback' : 'rollout';
    return warn(
      `The ${what} ${running.deploymentId} is in progress, so the other checks may have met either version.`,
      'Run doctor again when it has ended.',
    );
  }
  // A forced deployment leaves no trace in CodeDeploy, so a failure there may be long past.
  const isPast = /^(CREATE|UPDATE)_COMPLETE/.test(stackStatus);
  const setbacks = latest.filter((each) => each.status !== 'Succeeded' || isRollback(each));
  if (isPast || setbacks.length === 0)
    return ok(
      latest.length === 0
        ? 'None has run yet.'
        : 'None is in progress, and the deployed code has all traffic.',
    );

  const stuck = setbacks.find((each) => each.status !== 'Succeeded' && isRollback(each));
  if (stuck) return fail(`The rollback ${outcomeOf(stuck)}`, HELP);
  const causes = await Promise.all(
    setbacks.map(async (each) => {
      const trigger = each.rollbackInfo?.rollbackTriggeringDeploymentId;
      return trigger ? read(trigger) : each;
    }),
  );
  const cause = causes.find(({ errorInformation }) => errorInformation?.message) ?? causes[0]!;
  // As after `cdk deploy --no-rollback`.
  if (!stackStatus.includes('ROLLBACK'))
    return fail(`The rollout ${outcomeOf(cause)} The stack is ${stackStatus}.`, HELP);
  return warn(`The last deployment was rolled back. ${outcomeOf(cause)}`, HELP);
}

export async function checkRolloutAlarms(server: DeployedServer): Promise<Finding> {
  if (!server.rollout) return skip(NOT_SET);
  if (server.rollout.length === 0) return skip("'rollout.force' is set, so no alarm is watched.");
  const settings = (await groupsOf(server)).map(({ alarmConfiguration }) => alarmConfiguration);
  if (settings.some((each) => !each?.enabled))
    return warn(
      'A deployment group ignores its alarms, so nothing rolls it back.',
      'Turn them on in CodeDeploy.',
    );
  const AlarmNames = [...new Set(settings.flatMap((each) => each?.alarms ?? []).map(({ name }) => name))];
  const { MetricAlarms = [], CompositeAlarms = [] } = await awsCall<
    Partial<Record<`${'Metric' | 'Composite'}Alarms`, Alarms>>
  >(server.region, 'cloudwatch:DescribeAlarms', {
    AlarmNames,
    AlarmTypes: ['MetricAlarm', 'CompositeAlarm'],
    MaxRecords: 100,
  });
  const states = new Map(
    [...MetricAlarms, ...CompositeAlarms].map((each) => [each.AlarmName, each.StateValue]),
  );
  const missing = AlarmNames.filter((name) => !states.has(name));
  if (missing.length > 0)
    return fail(
      `Watched, but not found: ${missing.join(', ')}.`,
      "Create each, or remove it from 'rollout.alarms'.",
    );
  const firing = AlarmNames.filter((name) => states.get(name) === 'ALARM');
  return firing.length === 0
    ? ok(`None of the ${AlarmNames.length} alarms is firing.`)
    : warn(
        `Firing, and so stopping any rollout: ${firing.join(', ')}.`,
        "Wait until each has cleared, or deploy the fix with 'rollout.force'.",
      );
}

function groupsOf({ region, rollout = [] }: DeployedServer): Promise<Group[]> {
  return Promise.all(
    rollout.map(
      async (names) =>
        (await awsCall<{ deploymentGroupInfo: Group }>(region, 'codedeploy:GetDeploymentGroup', names))
          .deploymentGroupInfo,
    ),
  );
}

/** CodeDeploy starts one for a deployment that stopped, and CloudFormation for one that had already succeeded. */
function isRollback({ creator }: Deployment): boolean {
  return creator === 'codeDeployRollback' || creator === 'CloudFormationRollback';
}

function outcomeOf({ deploymentId, status, errorInformation }: Deployment): string {
  const why = errorInformation?.message;
  return `${deploymentId} ${status.toLowerCase()}${why ? `: ${asSentence(why)}` : '.'}`;
}
