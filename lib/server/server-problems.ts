import { existsSync, statSync } from 'node:fs';
import { isAbsolute, normalize, resolve } from 'node:path';
import { RemovalPolicy, Stack, Token } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { modelProblems } from './agent-models.ts';
import type { AgentAuth } from '../auth/agent-auth.ts';
import { authProblems } from '../auth/auth-problems.ts';
import { gatewayProblems } from '../gateway/gateway-problems.ts';
import { isGuardrail } from '../permissions/guardrail-access.ts';
import { logKeyProblems } from '../lifecycle/log-group.ts';
import { migrationProblems } from '../lifecycle/migration.ts';
import { retentionProblems } from '../lifecycle/retention.ts';
import { rolloutProblems } from '../rollout/options.ts';
import type { A2AServerProps } from './server-props.ts';
import { networkProblems, quotaProblems } from '../workspace/workspace-problems.ts';
import { variableProblems } from './variables.ts';

const SHORTEST_TIMEOUT_SECONDS = 30;
const LONGEST_TIMEOUT_SECONDS = 900;

export function serverProblems(scope: Construct, props: A2AServerProps, auth: AgentAuth): string[] {
  return [
    ...authProblems(auth),
    ...retentionProblems(props.retention),
    ...migrationProblems(props),
    ...logKeyProblems(props),
    ...rolloutProblems(props.rollout),
    ...modelProblems(props),
    ...functionProblems(props),
    ...resourceProblems(scope, props),
    ...variableProblems(props),
    ...placementProblems(props),
    ...nameProblems(props),
    ...gatewayProblems(scope, props, auth),
  ];
}

function isFile(path: unknown): boolean {
  return typeof path === 'string' && existsSync(path) && statSync(path).isFile();
}

export function* fileProblems({ entry, bundling }: A2AServerProps): Generator<string> {
  if (!entry) yield "'entry' is missing; give the path of the file that exports the agent.";
  else if (!isFile(entry))
    yield `'entry' is '${entry}', but ${resolve(entry)} is not a file; give its path from the folder that cdk runs in.`;
  for (const [target, source] of Object.entries(bundling?.files ?? {})) {
    if (!existsSync(source))
      yield `'bundling.files' names ${resolve(source)}, which does not exist; correct the path.`;
    if (isAbsolute(target) || /^(\.\.([\\/]|$)|index\.mjs$)/.test(normalize(target)))
      yield `'bundling.files' has the target '${target}'; give a path inside the bundle, other than index.mjs.`;
  }
}

function* functionProblems({
  timeout,
  memorySize,
  workerConcurrency,
  apiConcurrency,
}: A2AServerProps): Generator<string> {
  if (timeout?.isUnresolved()) yield "'timeout' is only known at deployment; give a fixed time.";
  else if (timeout) {
    const seconds = timeout.toSeconds({ integral: false });
    if (!Number.isInteger(seconds) || seconds < SHORTEST_TIMEOUT_SECONDS || seconds > LONGEST_TIMEOUT_SECONDS)
      yield `'timeout' is ${timeout.toHumanString()}; give whole seconds, from 30 seconds to 15 minutes. A longer turn moves to the worker by itself.`;
  }
  yield* rangeProblems('memorySize', memorySize, 256, 10_240);
  yield* rangeProblems('workerConcurrency', workerConcurrency, 2, 1000);
  yield* rangeProblems('apiConcurrency', apiConcurrency, 0, 1_000_000);
}

function* rangeProblems(
  name: string,
  value: number | undefined,
  least: number,
  most: number,
): Generator<string> {
  if (value === undefined || Token.isUnresolved(value)) return;
  if (!Number.isInteger(value) || value < least || value > most)
    yield `'${name}' is ${value}; give a whole number from ${least} to ${most}.`;
}

function* resourceProblems(
  scope: Construct,
  { role, removalPolicy, eventBus }: A2AServerProps,
): Generator<string> {
  if (role && iam.Role.isRole(role) && Stack.of(role) !== Stack.of(scope))
    yield "'role' is in another stack, and the two would depend on each other; pass Role.fromRoleArn(this, 'Role', role.roleArn).";
  if (removalPolicy === RemovalPolicy.SNAPSHOT)
    yield "'removalPolicy' is SNAPSHOT, which none of the stores supports; use RETAIN or DESTROY.";
  if (eventBus && !eventBus.eventBusArn)
    yield "'eventBus' is no bus; give one such as EventBus.fromEventBusName(this, 'Bus', 'default').";
}

function* placementProblems(props: A2AServerProps): Generator<string> {
  const { workspace = true, vpc, vpcSubnets, fileSystem, agentSubnets, workspaceQuota } = props;
  if (agentSubnets && !vpc) yield "'agentSubnets' is given without 'vpc'; pass the VPC that they belong to.";
  if (workspace)
    return yield* [...networkProblems(props), ...quotaProblems('workspaceQuota', workspaceQuota)];
  for (const [name, value] of Object.entries({
    vpc: !agentSubnets && vpc,
    vpcSubnets,
    fileSystem,
    workspaceQuota,
    'migration.workspaceOffline': props.migration?.workspaceOffline,
  })) {
    if (value) yield `'${name}' is for the workspace, but 'workspace' is false; remove one of them.`;
  }
}

function* nameProblems({
  serverId,
  signingKeys,
  guardrails = [],
  restApi,
  publicUrl,
}: A2AServerProps): Generator<string> {
  if (serverId !== undefined && !/^[A-Za-z0-9][\w-]{0,63}$/.test(serverId))
    yield `'serverId' is '${serverId}'; use 1 to 64 letters, digits, '_' or '-', starting with a letter or digit.`;
  const names = signingKeys?.map((key) => key._name);
  if (names?.length === 0) yield "'signingKeys' is empty; add CardSigningKey.generate('1'), or leave it out.";
  if (names && new Set(names).size < names.length)
    yield "'signingKeys' lists a key twice; give each its own name.";
  if (signingKeys && restApi && !publicUrl)
    yield "'signingKeys' with 'restApi' needs 'publicUrl', so that no request can choose the address that is signed.";
  for (const guardrail of guardrails) {
    if (!isGuardrail(guardrail)) yield `'guardrails' holds '${guardrail}'; give the guardrail's id or ARN.`;
  }
}
