// What CloudFormation would do to a deployed stack, worked out from two templates.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import type { Stack } from 'aws-cdk-lib';
import { newStack, read } from '../stacks.ts';

export interface Deployed {
  /** By logical ID, with only the properties that replace a resource or must be unique. */
  resources: Record<string, { Type: string; [property: string]: unknown }>;
  /** What callers and stored data rely on, such as the address, by kind. An update may add values and lose none. */
  reliedOn: Record<string, string[]>;
  /** For how many days each kind of thing is kept. */
  days: Record<string, number>;
}

/** CloudFormation's resource specification, from which `cdk diff` learns what is replaced. */
const specification = JSON.parse(
  gunzipSync(readFileSync(new URL('../../../node_modules/aws-cdk/db.json.gz', import.meta.url))).toString(),
);
const REPLACING = new Map<string, string[]>(
  specification.schema.resource.entities.map(({ cloudFormationType, properties }) => [
    cloudFormationType.replace('AWS::', ''),
    Object.keys(properties).filter((name) => properties[name].causesReplacement),
  ]),
);

/** No two resources of a type can agree in these. CloudFormation creates the new one before it deletes the old. */
const UNIQUE: Record<string, string[]> = {
  'ApiGateway::BasePathMapping': ['DomainName', 'BasePath'],
  'ApiGateway::DomainName': ['DomainName'],
  'ApiGateway::GatewayResponse': ['RestApiId', 'ResponseType'],
  'ApiGateway::Method': ['ResourceId', 'HttpMethod'],
  'ApiGateway::Resource': ['ParentId', 'PathPart'],
  'ApiGateway::Stage': ['RestApiId', 'StageName'],
  'EC2::SecurityGroupEgress': ['GroupId', 'DestinationSecurityGroupId', 'FromPort'],
  'EC2::SecurityGroupIngress': ['GroupId', 'SourceSecurityGroupId', 'FromPort'],
  'EC2::Subnet': ['VpcId', 'CidrBlock'],
  // One VPC, and one mount target in a zone. Every subnet in these tests is in the same two zones.
  'EFS::MountTarget': ['FileSystemId'],
  'Lambda::EventSourceMapping': ['EventSourceArn', 'FunctionName'],
  'Lambda::MicrovmImage': ['Name'],
  'Route53::RecordSet': ['HostedZoneId', 'Name'],
  'S3::BucketPolicy': ['Bucket'],
  'WAFv2::WebACLAssociation': ['ResourceArn'],
};

/** These hold data, a key or an address. */
const LASTING = new Set([
  'ApiGateway::DomainName',
  'ApiGateway::RestApi',
  'DynamoDB::Table',
  'EFS::AccessPoint',
  'EFS::FileSystem',
  'KMS::Key',
  'Logs::LogGroup',
  'Route53::RecordSet',
  'S3::Bucket',
  'SecretsManager::Secret',
  'SQS::Queue',
]);

/** Each change makes a new one of these. */
const SNAPSHOTS = ['ApiGateway::Deployment', 'Lambda::Version'];

export function deploy(define: (stack: Stack) => unknown): Deployed {
  const stack = newStack();
  define(stack);
  const template = read(stack);
  const resources = Object.entries<any>(template.json.Resources).map(([id, { Type, Properties = {} }]) => {
    const type = Type.replace('AWS::', '');
    const names = [...(REPLACING.get(type) ?? []), ...(UNIQUE[type] ?? [])].filter(
      (name) => name in Properties,
    );
    return [id, { Type: type, ...Object.fromEntries(names.map((name) => [name, Properties[name]])) }];
  });
  return { resources: Object.fromEntries(resources), reliedOn: reliedOn(template), days: daysOf(template) };
}

function reliedOn({ json, all, allowed }: ReturnType<typeof read>): Deployed['reliedOn'] {
  const apis = all('Lambda::Function').filter(({ Handler }) => Handler === 'index.api');
  const variables = apis.map(({ Environment }) => Environment.Variables);
  const callersOf = ({ type, issuer, callers }) =>
    callers ? Object.keys(callers) : [[type, issuer].join(' ').trim()];
  return {
    address: Object.entries<any>(json.Outputs ?? {}).flatMap(([id, { Value }]) =>
      id.endsWith('CardUrl') ? Value : [],
    ),
    tasks: variables.map((each) => `${each.A2A_TABLE} ${each.A2A_SERVER_ID}`),
    sessions: variables.map((each) =>
      [each.A2A_SESSIONS_BUCKET, each.A2A_SESSIONS_PREFIX, each.A2A_SERVER_ID].join(' '),
    ),
    workspaces: all('Lambda::Function').flatMap(({ FileSystemConfigs }) => FileSystemConfigs?.[0].Arn ?? []),
    callers: [
      ...variables.flatMap((each) => JSON.parse(each.A2A_AUTH).flatMap(callersOf)),
      ...new Set(all('ApiGateway::Method').flatMap(({ AuthorizerId }) => AuthorizerId ?? [])),
    ],
    role: apis.map(({ Role }) => Role),
    decryption: allowed('kms:Decrypt', ''),
    retained: [...all('DynamoDB::Table'), ...all('S3::Bucket'), ...all('EFS::FileSystem')]
      .filter(({ DeletionPolicy }) => DeletionPolicy !== 'Delete')
      .map(({ id }) => id),
  };
}

function daysOf({ all }: ReturnType<typeof read>): Deployed['days'] {
  const sweeper = all('Lambda::Function').find(({ Environment }) => Environment?.Variables.A2A_SESSION_DIR);
  return {
    objects: all('S3::Bucket')[0]?.LifecycleConfiguration?.Rules[0].ExpirationInDays,
    workspaces: sweeper && Number(sweeper.Environment.Variables.A2A_RETENTION_DAYS),
    logs: all('Logs::LogGroup')[0]?.RetentionInDays,
  };
}

/** The logical IDs that the update replaces, and a way to tell a reference to the new resource from one to the old. */
function replacements(before: Deployed, after: Deployed) {
  const replaced = new Set<string>();
  const anew = (value: unknown): string =>
    [...replaced].reduce(
      (text, id) => text.replaceAll(new RegExp(`<${id.replace(/[0-9A-F]{8}$/, '')}(?=[.>])`, 'g'), '$& anew'),
      JSON.stringify(value),
    );
  const fixed = (resource: Deployed['resources'][string]) => valuesOf(resource, REPLACING.get(resource.Type));
  // A replacement spreads to whatever refers to the resource in a replacing property.
  for (let count = -1; count < replaced.size;) {
    count = replaced.size;
    for (const [id, old] of Object.entries(before.resources)) {
      if (after.resources[id] && anew(fixed(after.resources[id])) !== JSON.stringify(fixed(old)))
        replaced.add(id);
    }
  }
  return { replaced, anew };
}

const valuesOf = (resource: Deployed['resources'][string], names: string[] = []) => [
  resource.Type,
  ...names.map((name) => resource[name]),
];

/** The resources that the update replaces or removes. Every change of an API makes a new deployment of it. */
export function lostResources(before: Deployed, after: Deployed): string[] {
  const { replaced } = replacements(before, after);
  return Object.keys(before.resources).filter(
    (id) => (replaced.has(id) || !after.resources[id]) && !SNAPSHOTS.includes(before.resources[id].Type),
  );
}

/** Each way in which the update fails, or takes something from callers or from stored data. */
export function harms(before: Deployed, after: Deployed): string[] {
  const { replaced, anew } = replacements(before, after);
  const lost = lostResources(before, after).map((id) => before.resources[id]);
  const taken = new Set(lost.map((each) => JSON.stringify(valuesOf(each, UNIQUE[each.Type]))));
  const clashes = Object.entries(after.resources)
    .filter(([id, { Type }]) => UNIQUE[Type] && (replaced.has(id) || !before.resources[id]))
    .filter(([, each]) => taken.has(anew(valuesOf(each, UNIQUE[each.Type]))));
  const dropped = Object.keys(before.reliedOn).filter((kind) =>
    before.reliedOn[kind].some((value) => !anew(after.reliedOn[kind]).includes(JSON.stringify(value))),
  );
  return [
    ...new Set([
      ...clashes.map(([, { Type }]) => `clashes on ${Type}`),
      ...lost.filter(({ Type }) => LASTING.has(Type)).map(({ Type }) => `loses ${Type}`),
      ...dropped.map((kind) => `changes ${kind}`),
      ...Object.keys(before.days)
        .filter((kind) => after.days[kind] < before.days[kind])
        .map((kind) => `shortens ${kind}`),
    ]),
  ];
}
