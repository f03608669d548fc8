import type { AwsCall } from './aws-endpoint.ts';
import type { Permission } from './service.ts';
import { keyUse } from './services/kms.ts';
import { ACCOUNT, REGION, type Resource, type Template } from './template.ts';

const LOGGING = ['logs:CreateLogGroup', 'logs:CreateLogStream', 'logs:PutLogEvents'];
const NETWORK_INTERFACES = [
  'ec2:CreateNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:DeleteNetworkInterface',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];
const AWS_MANAGED: Record<string, string[]> = {
  AWSLambdaBasicExecutionRole: LOGGING,
  AWSLambdaVPCAccessExecutionRole: [...LOGGING, ...NETWORK_INTERFACES],
};

export interface Use extends Permission {
  /** An ARN. */
  role: string;
}

/** Whether text fits one of these IAM patterns. */
export function matches(patterns: string | string[], text: string): boolean {
  const toRegExp = (pattern: string) =>
    new RegExp(
      `^${pattern
        .replace(/[^\w*]/g, '\\$&')
        .replaceAll('*', '.*')
        .replaceAll('\\?', '.')}$`,
    );
  return [patterns].flat().some((pattern) => toRegExp(pattern).test(text));
}

export function statementsOf(template: Template, roleArn: string): any[] {
  const { name, properties } = template.find('AWS::IAM::Role', roleArn) ?? { properties: {} };
  const managedArns: string[] = properties.ManagedPolicyArns ?? [];
  const attached = [...template.all('AWS::IAM::Policy'), ...template.all('AWS::IAM::ManagedPolicy')]
    .filter((policy) => policy.properties.Roles?.includes(name) || managedArns.includes(policy.arn))
    .map((policy) => policy.properties);
  const awsManaged = managedArns
    .map((arn) => AWS_MANAGED[arn.split('/').at(-1)!])
    .flatMap((Action) => (Action ? [{ Effect: 'Allow', Action, Resource: '*' }] : []));
  return [...(properties.Policies ?? []), ...attached]
    .flatMap((each) => each.PolicyDocument.Statement)
    .concat(awsManaged);
}

function resourcePolicyOf(template: Template, arn: string): unknown {
  const owner = (type: string) => template.find(type, arn.replace(/^(arn:aws:s3:[^/]+).*/, '$1'));
  const attachedTo = (type: string, policyType: string, field: string) =>
    owner(type) &&
    template
      .all(policyType)
      .find(({ properties }) =>
        [properties[field]].flat().some((id) => template.find(type, id) === owner(type)),
      )?.properties.PolicyDocument;
  return (
    attachedTo('AWS::S3::Bucket', 'AWS::S3::BucketPolicy', 'Bucket') ??
    attachedTo('AWS::SQS::Queue', 'AWS::SQS::QueuePolicy', 'Queues') ??
    owner('AWS::KMS::Key')?.properties.KeyPolicy ??
    owner('AWS::EFS::FileSystem')?.properties.FileSystemPolicy
  );
}

/** The simulator takes no ARN with an empty part, such as a global model's region or an API's root path. */
export function withoutGaps(value: unknown): any {
  const text = JSON.stringify(value).replaceAll(':bedrock:::', ':bedrock:none::');
  return JSON.parse(text.replace(/(:execute-api:[^"]+\/)"/g, '$1none"'));
}

/**
 * The simulator's data has no project for the streaming action, and no resource for passing a connector, which AWS's
 * samples scope all the same. Each is judged under a sibling's name.
 */
function siblingOf({ action, resource }: Permission): string | undefined {
  if (action === 'lambda:PassNetworkConnector') return 'lambda:GetNetworkConnector';
  return /^arn:aws:bedrock:.*:project\//.test(resource) ? 'bedrock:InvokeModel' : undefined;
}

function inKnownTerms(permission: Permission, statements: any[]): [Permission, any[]] {
  const action = siblingOf(permission);
  if (!action) return [permission, statements];
  const applying = statements.filter(({ Action }) => matches(Action, permission.action));
  return [{ ...permission, action }, applying.map((statement) => ({ ...statement, Action: action }))];
}

/** Judges one request against the role's policies and the resource's own. */
export async function isAllowed(template: Template, role: string, permission: Permission): Promise<boolean> {
  const { runSimulation } = await import('@cloud-copilot/iam-simulate');
  const [{ action, resource, context }, Statement] = withoutGaps(
    inKnownTerms(permission, statementsOf(template, role)),
  );
  if (Statement.length === 0) return false;
  const simulation = await runSimulation(
    {
      request: {
        principal: role,
        action,
        resource: { resource, accountId: ACCOUNT },
        contextVariables: {
          'aws:SecureTransport': 'true',
          'aws:RequestedRegion': REGION,
          'aws:PrincipalAccount': ACCOUNT,
          'kms:CallerAccount': ACCOUNT,
          's3:TlsVersion': '1.3',
          ...context,
        },
      },
      identityPolicies: [{ name: 'role', policy: { Version: '2012-10-17', Statement } }],
      resourcePolicy: resourcePolicyOf(template, resource),
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    {},
  );
  if (simulation.resultType === 'error') {
    throw new Error(`Could not judge ${action} on ${resource}: ${JSON.stringify(simulation.errors)}`);
  }
  return simulation.overallResult === 'Allowed';
}

/** What Lambda itself does with a function's role: it logs, joins a VPC, mounts EFS and polls queues. */
export function platformUses(template: Template, { name, arn, properties }: Resource): Use[] {
  const on = (resource: string, actions: string[], context?: Permission['context']) =>
    actions.map((action) => ({ action, resource, context }));
  const logGroup = properties.LoggingConfig?.LogGroup ?? `/aws/lambda/${name}`;
  const mounts = (properties.FileSystemConfigs ?? []).flatMap(({ Arn }) => {
    const { FileSystemId } = template.find('AWS::EFS::AccessPoint', Arn)!.properties;
    return on(
      `arn:aws:elasticfilesystem:${REGION}:${ACCOUNT}:file-system/${FileSystemId}`,
      ['elasticfilesystem:ClientMount', 'elasticfilesystem:ClientWrite'],
      { 'elasticfilesystem:AccessPointArn': Arn, 'elasticfilesystem:AccessedViaMountTarget': 'true' },
    );
  });
  const polls = template
    .all('AWS::Lambda::EventSourceMapping')
    .filter((mapping) => [name, arn].includes(mapping.properties.FunctionName))
    .flatMap(({ properties: { EventSourceArn: queue } }) => [
      ...on(queue, ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes']),
      ...keyUse(template, template.find('AWS::SQS::Queue', queue)?.properties.KmsMasterKeyId, 'sqs', [
        'Decrypt',
      ]),
    ]);
  return [
    ...on(`arn:aws:logs:${REGION}:${ACCOUNT}:log-group:${logGroup}:log-stream:any`, LOGGING.slice(1)),
    ...on('*', properties.VpcConfig ? NETWORK_INTERFACES : []),
    ...on(
      '*',
      properties.TracingConfig?.Mode === 'Active'
        ? ['xray:PutTraceSegments', 'xray:PutTelemetryRecords']
        : [],
    ),
    ...mounts,
    ...polls,
  ].map((permission) => ({ ...permission, role: properties.Role }));
}

export function usesOf(calls: AwsCall[]): Use[] {
  return calls.flatMap(({ role, permissions }) =>
    role ? permissions.map((each) => ({ ...each, role })) : [],
  );
}

const roleName = (template: Template, arn: string) => template.find('AWS::IAM::Role', arn)?.path ?? arn;

/** One line for each distinct use that the synthesized policies would refuse. */
export async function deniedUses(template: Template, uses: Use[]): Promise<string[]> {
  const denied: string[] = [];
  for (const use of new Map(uses.map((each) => [JSON.stringify(each), each])).values()) {
    if (await isAllowed(template, use.role, use)) continue;
    denied.push(`${roleName(template, use.role)} may not ${use.action} on ${use.resource}`);
  }
  return denied;
}

/** For each role that was used, by construct path, the actions it is granted on a resource but never took there. */
export function unusedGrants(template: Template, uses: Use[]): Record<string, string[]> {
  const unusedBy = (role: string) =>
    statementsOf(template, role)
      .filter(({ Effect }) => Effect === 'Allow')
      .flatMap(({ Action, Resource: resources }) =>
        [Action]
          .flat()
          .filter(
            (action) =>
              !uses.some(
                (use) => use.role === role && matches(action, use.action) && matches(resources, use.resource),
              ),
          ),
      );
  const roles = [...new Set(uses.map(({ role }) => role))];
  return Object.fromEntries(
    roles.map((role) => [roleName(template, role), [...new Set<string>(unusedBy(role))].toSorted()]),
  );
}
