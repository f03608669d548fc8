import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as codedeploy from 'aws-cdk-lib/aws-codedeploy';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type { OptionNames } from '../../lambda/core/known-options.ts';
import { unknownNames } from '../core/unknown-names.ts';

/** How traffic moves to new code. See docs/reference/rollouts.md. */
export interface AgentRolloutOptions {
  /** How much moves, and when. @default LambdaDeploymentConfig.CANARY_10PERCENT_15MINUTES */
  readonly deploymentConfig?: codedeploy.ILambdaDeploymentConfig;
  /** Your own alarms that roll it back, beside the server's. @default none */
  readonly alarms?: cloudwatch.IAlarm[];
  /**
   * Moves all traffic at once and watches no alarm. Set it for one deployment, such as a fix for what keeps an alarm
   * firing.
   * @default false
   */
  readonly force?: boolean;
}

/** The parts of a server's gradual rollout. */
export interface AgentRollout {
  /** The alias of the api function that API Gateway invokes. */
  readonly api: lambda.Alias;
  /** The alias of the worker that the queue invokes. */
  readonly worker: lambda.Alias;
  /** Also rolls back on this alarm. For one that needs the server first, such as on its metrics. */
  addAlarm(alarm: cloudwatch.IAlarm): void;
}

const OPTIONS: OptionNames<AgentRolloutOptions> = { deploymentConfig: true, alarms: true, force: true };

export function* rolloutProblems(rollout: boolean | AgentRolloutOptions = false): Generator<string> {
  if (typeof rollout === 'boolean') return;
  const names = Object.keys(OPTIONS).join(', ');
  if (typeof rollout !== 'object' || rollout === null)
    return yield `'rollout' is ${JSON.stringify(rollout)}; give true, or an object with any of ${names}.`;
  yield* unknownNames('rollout.', rollout, OPTIONS);
  const { deploymentConfig, alarms = [], force = false } = rollout;
  if (deploymentConfig !== undefined && !deploymentConfig?.deploymentConfigName)
    yield "'rollout.deploymentConfig' is no configuration; give one such as LambdaDeploymentConfig.CANARY_10PERCENT_30MINUTES.";
  if (!Array.isArray(alarms) || alarms.some((alarm) => !alarm?.alarmArn))
    yield "'rollout.alarms' is not a list of alarms; give alarm objects, such as Alarm.fromAlarmName(...).";
  // The text 'false', as `cdk deploy --context` gives it, would force.
  if (typeof force !== 'boolean') yield `'rollout.force' is ${JSON.stringify(force)}; give true or false.`;
}
