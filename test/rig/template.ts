import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const ACCOUNT = '000000000000';
export const REGION = 'us-west-2';

export interface Resource {
  logicalId: string;
  /** The construct path, without the stack's name. */
  path: string;
  type: string;
  /** The name that CloudFormation would have generated. */
  name: string;
  arn: string;
  /** With every intrinsic function resolved. */
  properties: any;
}

export interface Template {
  /** The template as synthesized. */
  json: any;
  /** The stack's. Only its roles and APIs are there: every other stand-in is in ACCOUNT. */
  account: string;
  all(type: string): Resource[];
  /** The resource that a resolved `Ref` or ARN stands for. An alias also stands for its function. */
  find(type: string, reference: string | undefined): Resource | undefined;
  resolve(value: unknown): any;
  /** The folder of a function's code, or of another zipped asset. */
  assetDirectory(code: { S3Key: string }): string;
}

const regional = (service: string, rest: string) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${rest}`;

const ARNS: Record<string, (name: string, account: string) => string> = {
  'AWS::DynamoDB::Table': (name) => regional('dynamodb', `table/${name}`),
  'AWS::DynamoDB::GlobalTable': (name) => regional('dynamodb', `table/${name}`),
  'AWS::EFS::AccessPoint': (name) => regional('elasticfilesystem', `access-point/${name}`),
  'AWS::EFS::FileSystem': (name) => regional('elasticfilesystem', `file-system/${name}`),
  'AWS::Events::EventBus': (name) => regional('events', `event-bus/${name}`),
  'AWS::Events::Rule': (name) => regional('events', `rule/${name}`),
  'AWS::IAM::ManagedPolicy': (name) => `arn:aws:iam::${ACCOUNT}:policy/${name}`,
  'AWS::IAM::Role': (name, account) => `arn:aws:iam::${account}:role/${name}`,
  'AWS::KMS::Key': (name) => regional('kms', `key/${name}`),
  'AWS::Lambda::Function': (name) => regional('lambda', `function:${name}`),
  'AWS::Lambda::NetworkConnector': (name) => regional('lambda', `network-connector:${name}`),
  'AWS::Logs::LogGroup': (name) => regional('logs', `log-group:${name}:*`),
  'AWS::S3::Bucket': (name) => `arn:aws:s3:::${name}`,
  'AWS::Scheduler::Schedule': (name) => regional('scheduler', `schedule/default/${name}`),
  'AWS::SecretsManager::Secret': (name) => regional('secretsmanager', `secret:${name}-AbCdEf`),
  'AWS::SQS::Queue': (name) => regional('sqs', name),
};

export const IMAGE_VERSION = '1.0';
export const BASE_VERSION = '3';

const ATTRIBUTES: Record<string, Record<string, string>> = {
  'AWS::Lambda::MicrovmImage': { LatestActiveImageVersion: IMAGE_VERSION },
  'Custom::MicrovmBaseVersion': { Version: BASE_VERSION },
};

/** Reads one stack of a cloud assembly as CloudFormation would deploy it. Queue URLs start with `endpoint`. */
export function readTemplate(assembly: string, endpoint: string, stackName?: string): Template {
  const read = (file: string) => JSON.parse(readFileSync(join(assembly, file), 'utf8'));
  const [id, artifact] =
    Object.entries<any>(read('manifest.json').artifacts).find(
      ([name, { type }]) => type === 'aws:cloudformation:stack' && name === (stackName ?? name),
    ) ?? fail(`${assembly} holds no stack ${stackName ?? ''}`);
  const json = read(artifact.properties.templateFile);
  const account = /^aws:\/\/(\d+)\//.exec(artifact.environment)?.[1] ?? ACCOUNT;
  const paths = constructPaths(
    artifact.additionalMetadataFile ? read(artifact.additionalMetadataFile) : artifact.metadata,
  );

  const resources = new Map<string, Resource>();
  for (const [logicalId, { Type: type, Properties = {} }] of Object.entries<any>(json.Resources)) {
    const given = Properties.StageName ?? Properties.DomainName ?? Properties.RoleName;
    const name = typeof given === 'string' ? given : logicalId.toLowerCase().slice(-60);
    let properties: unknown;
    resources.set(logicalId, {
      logicalId,
      path: paths.get(logicalId) ?? logicalId,
      type,
      name,
      get arn() {
        if (type === 'AWS::Lambda::Alias')
          return regional('lambda', `function:${resolve(Properties.FunctionName)}:${Properties.Name}`);
        if (type === 'AWS::Lambda::MicrovmImage')
          return regional('lambda', `microvm-image:${resolve(Properties.Name)}`);
        return ARNS[type]?.(name, account) ?? regional(type.split('::')[1].toLowerCase(), name);
      },
      get properties() {
        return (properties ??= resolve(Properties));
      },
    });
  }

  const pseudo = {
    'AWS::AccountId': ACCOUNT,
    'AWS::Partition': 'aws',
    'AWS::Region': REGION,
    'AWS::StackId': regional('cloudformation', `stack/${id}/00000000-0000-0000-0000-000000000000`),
    'AWS::StackName': id,
    'AWS::URLSuffix': 'amazonaws.com',
  };

  function refOf({ type, name, arn }: Resource): string {
    if (type === 'AWS::Lambda::Alias') return arn;
    if (type === 'AWS::SQS::Queue') return `${endpoint}/${ACCOUNT}/${name}`;
    return ['AWS::SecretsManager::Secret', 'AWS::IAM::ManagedPolicy', 'AWS::SNS::Topic'].includes(type)
      ? arn
      : name;
  }
  const ref = (name: string) =>
    resources.has(name) ? refOf(resources.get(name)!) : (pseudo[name] ?? json.Parameters?.[name]?.Default);
  function attribute(logicalId: string, name: string): string {
    const resource = resources.get(logicalId)!;
    if (name === 'QueueUrl') return refOf(resource);
    if (name === 'ImageArn') return resource.arn;
    if (ATTRIBUTES[resource.type]?.[name]) return ATTRIBUTES[resource.type][name];
    return name === 'Arn' ? resource.arn : name === 'QueueName' ? resource.name : `${resource.name}.${name}`;
  }

  const intrinsics: Record<string, (argument: any) => unknown> = {
    Ref: ref,
    'Fn::GetAtt': ([logicalId, name]) => attribute(logicalId, name),
    'Fn::Base64': (text) => Buffer.from(text).toString('base64'),
    'Fn::Join': ([separator, parts]) => parts.join(separator),
    'Fn::Split': ([separator, text]) => text.split(separator),
    'Fn::Select': ([index, list]) => list[index],
    'Fn::GetAZs': () => ['a', 'b', 'c'].map((zone) => REGION + zone),
    'Fn::FindInMap': ([map, key, field]) => json.Mappings[map][key][field],
    'Fn::Sub': (text) => text.replace(/\$\{([^}]+)\}/g, (_, name) => ref(name)),
    'Fn::If': ([condition, yes, no]) => (resolve(json.Conditions[condition]) ? yes : no),
    'Fn::Equals': ([left, right]) => left === right,
    'Fn::Not': ([value]) => !value,
    'Fn::GetStackOutput': ({ StackName, OutputName }) => {
      const other = readTemplate(assembly, endpoint, StackName);
      return other.resolve(other.json.Outputs[OutputName].Value);
    },
  };

  function resolve(value: any): any {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value !== 'object' || value === null) return value;
    const entries = Object.entries(value).map(([key, inner]) => [key, resolve(inner)]);
    const [key, argument] = entries[0] ?? [];
    if (entries.length !== 1 || !/^(Ref$|Fn::)/.test(key)) return Object.fromEntries(entries);
    return (intrinsics[key] ?? fail(`The rig does not know ${key}.`))(argument);
  }

  const all = (type: string) => [...resources.values()].filter((resource) => resource.type === type);
  function find(type: string, reference: string | undefined): Resource | undefined {
    const alias = type === 'AWS::Lambda::Function' && find('AWS::Lambda::Alias', reference);
    const wanted = alias ? alias.properties.FunctionName : reference;
    return all(type).find((resource) => [resource.name, resource.arn, refOf(resource)].includes(wanted));
  }
  return {
    json,
    account,
    all,
    resolve,
    find,
    assetDirectory({ S3Key }) {
      const asset = Object.values<any>(read(`${id}.assets.json`).files).find(({ destinations }) =>
        Object.values<any>(destinations).some(({ objectKey }) => objectKey === S3Key),
      );
      return join(assembly, asset.source.path);
    },
  };
}

function constructPaths(metadata: Record<string, { type: string; data: string }[]>): Map<string, string> {
  return new Map(
    Object.entries(metadata).flatMap(([path, entries]) =>
      entries
        .filter(({ type }) => type === 'aws:cdk:logicalId')
        .map(({ data }) => [data, path.replace(/^\/[^/]+\/|\/Resource$/g, '')] as const),
    ),
  );
}

function fail(message: string): never {
  throw new Error(message);
}
