// Finds a server's resources through its stack's template, which every release has and no output needs to repeat.
import {
  CloudFormationClient,
  DescribeStacksCommand,
  GetTemplateCommand,
  ListStackResourcesCommand,
} from '@aws-sdk/client-cloudformation';
import { fieldsOf, parseJson, textOf } from '../../../lambda/client/loose-json.ts';
import { SETTINGS_VARIABLE } from '../../../lambda/workspace/linux/microvm/settings.ts';
import { outputPrefix, uniqueOutputPrefix } from '../../../lib/server/output-prefix.ts';
import { CLIENT_SETTINGS } from '../../aws.ts';
import { reading } from './aws-call.ts';

/** Resources have their deployed names. */
export interface DeployedServer {
  region: string;
  stackStatus: string;
  apiFunction: string;
  hasEventBus: boolean;
  hasLinuxSandbox: boolean;
  queueUrl: string;
  deadLetterQueueUrl: string;
  logGroups: string[];
  /** With the `rollout` prop. It has no groups while `force` is set. */
  rollout?: { applicationName: string; deploymentGroupName: string }[];
}

type Resources = Record<string, unknown>;

/** `url` is the server's output. Gives undefined if the template does not show the server. */
export async function readDeployedServer(
  StackName: string,
  url: string,
): Promise<DeployedServer | undefined> {
  const client = new CloudFormationClient(CLIENT_SETTINGS);
  try {
    const [{ Stacks: [stack] = [] }, { TemplateBody = '' }, names] = await Promise.all([
      reading('cloudformation:DescribeStacks', client.send(new DescribeStacksCommand({ StackName }))),
      reading('cloudformation:GetTemplate', client.send(new GetTemplateCommand({ StackName }))),
      reading('cloudformation:ListStackResources', deployedNames(client, StackName)),
    ]);
    const resources = fieldsOf(at(parseJson(TemplateBody), 'Resources'));
    const api = (stack?.Outputs ?? [])
      .filter(({ OutputKey = '', OutputValue }) => OutputValue === url && OutputKey.endsWith('Url'))
      .map(({ OutputKey = '' }) => apiFunctionOf(resources, OutputKey.slice(0, -'Url'.length)))
      .find(Boolean);
    if (!api || !names.has(api)) return undefined;
    const region = await client.config.region();
    return { region, stackStatus: stack?.StackStatus ?? '', ...partsOf(api, resources, names) };
  } finally {
    client.destroy();
  }
}

async function deployedNames(client: CloudFormationClient, StackName: string): Promise<Map<string, string>> {
  const names = new Map<string, string>();
  let NextToken: string | undefined;
  do {
    const page = await client.send(new ListStackResourcesCommand({ StackName, NextToken }));
    for (const { LogicalResourceId = '', PhysicalResourceId } of page.StackResourceSummaries ?? [])
      if (PhysicalResourceId) names.set(LogicalResourceId, PhysicalResourceId);
    NextToken = page.NextToken;
  } while (NextToken);
  return names;
}

/** A logical ID may come from a former path. The description has the present one, after those of stage and stack. */
function apiFunctionOf(resources: Resources, prefix: string): string | undefined {
  const candidates = Object.entries(resources).flatMap(([id, resource]) => {
    const description = textOf(at(resource, 'Properties.Description'));
    const ids = /^Answers A2A requests for (.+)/s.exec(description)?.[1]?.split('/') ?? [];
    const paths = ids.map((_, index) => ids.slice(index).join('/'));
    const depth = paths.findLastIndex((path) =>
      [outputPrefix(path), uniqueOutputPrefix(path)].includes(prefix),
    );
    return depth < 0 ? [] : [{ id, depth }];
  });
  // `Shop/Agent` ends in `Agent` too.
  return candidates.toSorted((left, right) => left.depth - right.depth)[0]?.id;
}

function partsOf(
  api: string,
  resources: Resources,
  names: Map<string, string>,
): Omit<DeployedServer, 'region' | 'stackStatus'> {
  const follow = (id: string, path: string): string => referenceIn(at(resources[id], path));
  const referringTo = (target: string, type: string, property: string): string[] =>
    Object.keys(resources).filter(
      (id) => at(resources[id], 'Type') === `AWS::${type}` && follow(id, `Properties.${property}`) === target,
    );
  const nameOf = (id: string): string => names.get(id) ?? '';
  const variables = 'Properties.Environment.Variables';

  const queue = follow(api, `${variables}.A2A_QUEUE_URL`);
  const aliases = referringTo(api, 'Lambda::Alias', 'FunctionName');
  const [workerAlias] = referringTo(queue, 'Lambda::EventSourceMapping', 'EventSourceArn')
    .map((mapping) => follow(mapping, 'Properties.FunctionName'))
    .filter((target) => at(resources[target], 'Type') === 'AWS::Lambda::Alias');
  const policy = 'UpdatePolicy.CodeDeployLambdaAliasUpdate';
  const accessLogs = referringTo(api, 'Lambda::Permission', 'FunctionName')
    .flatMap((permission) => [at(resources[permission], 'Properties.SourceArn.Fn::Join.1')].flat())
    .map((part) => follow(referenceIn(part), 'Properties.AccessLogSetting.DestinationArn'))
    // Those of an API that the user gave are the user's.
    .filter((group) => /GatewayAccessLogs[0-9A-F]{8}$/.test(group));
  const functionLogs = [api, follow(api, `${variables}.A2A_WORKSPACE_FUNCTION`)].map((each) =>
    follow(each, 'Properties.LoggingConfig.LogGroup'),
  );
  return {
    apiFunction: nameOf(api),
    hasEventBus: at(resources[api], `${variables}.A2A_EVENT_BUS`) !== undefined,
    hasLinuxSandbox: at(resources[api], `${variables}.${SETTINGS_VARIABLE}`) !== undefined,
    queueUrl: nameOf(queue),
    deadLetterQueueUrl: nameOf(follow(queue, 'Properties.RedrivePolicy.deadLetterTargetArn')),
    logGroups: [...new Set([...functionLogs, ...accessLogs].map(nameOf))].filter(Boolean),
    rollout: workerAlias
      ? [...aliases, workerAlias]
          .map((alias) => ({
            applicationName: nameOf(follow(alias, `${policy}.ApplicationName`)),
            deploymentGroupName: nameOf(follow(alias, `${policy}.DeploymentGroupName`)),
          }))
          .filter(({ deploymentGroupName }) => deploymentGroupName)
      : undefined,
  };
}

function at(json: unknown, path: string): unknown {
  return path.split('.').reduce((value, key) => (value as Record<string, unknown> | undefined)?.[key], json);
}

/** The logical ID in a `Ref` or `Fn::GetAtt`, or an empty text. */
function referenceIn(value: unknown): string {
  return textOf(at(value, 'Ref') ?? at(value, 'Fn::GetAtt.0'));
}
