// One change for every public prop, with what it does to a deployed stack.
import { Duration, RemovalPolicy, Size, type Stack } from 'aws-cdk-lib';
import { CognitoUserPoolsAuthorizer, SecurityPolicy } from 'aws-cdk-lib/aws-apigateway';
import { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { UserPool, UserPoolClient } from 'aws-cdk-lib/aws-cognito';
import { LambdaDeploymentConfig } from 'aws-cdk-lib/aws-codedeploy';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { SubnetType } from 'aws-cdk-lib/aws-ec2';
import { EventBus, Rule } from 'aws-cdk-lib/aws-events';
import { LayerVersion } from 'aws-cdk-lib/aws-lambda';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { AgentAuth, AgentStorage, AgentWorkspace, CardSigningKey } from '../../../lib/index.ts';
import { addServer, newRole, regionalApi, secretNamed } from '../stacks.ts';
import { arn, certificate, domain, fileSystem, group, key, vpc, zone } from './imports.ts';

type Value = (stack: Stack) => unknown;

export interface Subject {
  /** The interfaces that declare these props. */
  types: string[];
  add: (stack: Stack, props: any) => unknown;
  first?: Record<string, Value>;
  /** Changed together, to no harm. */
  harmless: Record<string, Value>;
  /** Changed one at a time, each with some of its harms. */
  harmful: Record<string, [Value, ...harms: string[]]>;
}

const pool = (stack: Stack, name: string) => UserPool.fromUserPoolId(stack, name, `us-west-2_${name}`);
const client = (stack: Stack, name: string) => UserPoolClient.fromUserPoolClientId(stack, name, name);
const bucket = (stack: Stack, name: string) => Bucket.fromBucketName(stack, name, name);
const authorizer = (stack: Stack, name: string) =>
  new CognitoUserPoolsAuthorizer(stack, name, { cognitoUserPools: [pool(stack, `${name}Pool`)] });
const withAuth = (factory: (options: any) => AgentAuth) => (stack: Stack, options: object) =>
  addServer(stack, { auth: factory(options), domain: domain(stack) });

const stores: Subject['harmful'] = {
  table: [(stack) => Table.fromTableName(stack, 'Own', 'own'), 'loses DynamoDB::Table'],
  bucket: [(stack) => bucket(stack, 'own'), 'loses S3::Bucket'],
  retention: [() => Duration.days(7), 'shortens objects'],
  removalPolicy: [() => RemovalPolicy.DESTROY, 'changes retained'],
};
const files: Subject['harmful'] = {
  vpc: [(stack) => vpc(stack, 'vpc-2'), 'clashes on EFS::MountTarget'],
  vpcSubnets: [() => ({ subnetType: SubnetType.PRIVATE_WITH_EGRESS }), 'clashes on EFS::MountTarget'],
  fileSystem: [(stack) => fileSystem(stack, 'fs-1'), 'loses EFS::FileSystem', 'changes workspaces'],
  logRetention: [() => RetentionDays.ONE_DAY, 'shortens logs'],
};
const inVpc = { vpc: (stack: Stack) => vpc(stack, 'vpc-1') };
const firstKey = (stack: Stack) => key(stack, 'first-key');
const nextKey = (stack: Stack) => key(stack, 'next-key');
const migration = () => ({ formerRetention: Duration.days(60) });

export const SUBJECTS: Subject[] = [
  {
    types: ['A2AServerProps', 'AgentStorageProps'],
    add: addServer,
    first: {
      ...inVpc,
      workspace: () => true,
      encryptionKey: firstKey,
      signingKeys: () => [CardSigningKey.generate('1')],
    },
    harmless: {
      entry: () => 'examples/support.ts',
      models: () => ['amazon.nova-pro-v1:0'],
      guardrails: () => ['abc123'],
      secrets: (stack) => ({ TOKEN: secretNamed(stack, 'token') }),
      tracing: () => true,
      memorySize: () => 2048,
      timeout: () => Duration.minutes(2),
      workerConcurrency: () => 5,
      apiConcurrency: () => 5,
      layers: (stack) => [LayerVersion.fromLayerVersionArn(stack, 'Layer', arn('lambda', 'layer:extras:1'))],
      bundling: () => ({ sourceMap: true }),
      workspaceQuota: () => Size.mebibytes(1),
      agentSubnets: () => ({}),
      linuxSandbox: () => ({}),
      dashboard: () => true,
      rollout: () => true,
      encryptLogs: () => true,
      eventBus: (stack) => new EventBus(stack, 'Bus'),
      alarmActions: (stack) => [new SnsAction(new Topic(stack, 'Pager'))],
      migration,
    },
    harmful: {
      ...stores,
      ...files,
      encryptionKey: [nextKey, 'loses EFS::FileSystem', 'changes decryption'],
      auth: [() => AgentAuth.iam(), 'loses SecretsManager::Secret', 'changes callers'],
      environment: [() => ({ A2A_SESSIONS_PREFIX: 'a2a/other/' }), 'changes sessions'],
      signingKeys: [() => [CardSigningKey.generate('2')], 'loses KMS::Key'],
      role: [(stack) => newRole(stack, 'Own'), 'changes role'],
      serverId: [() => 'other', 'changes tasks', 'changes sessions', 'changes workspaces'],
    },
  },
  {
    types: ['A2AServerProps', 'AgentGatewayOptions'],
    add: addServer,
    first: { workspace: () => true },
    harmless: {},
    harmful: {
      workspace: [() => false, 'loses EFS::FileSystem'],
      restApi: [regionalApi, 'loses ApiGateway::RestApi', 'changes address'],
    },
  },
  {
    types: ['AgentGatewayOptions'],
    add: addServer,
    first: { domain, accessLogs: () => true, webAclArn: () => arn('wafv2', 'regional/webacl/a/1') },
    harmless: {
      throttle: () => ({ rateLimit: 1, burstLimit: 1 }),
      cors: () => ({ allowOrigins: ['*'] }),
    },
    harmful: {
      domain: [() => undefined, 'loses ApiGateway::DomainName', 'changes address'],
      publicUrl: [() => 'https://proxy.example.com/', 'changes address'],
      basePath: [() => 'agents/support', 'changes address'],
      webAclArn: [() => arn('wafv2', 'regional/webacl/b/2'), 'clashes on WAFv2::WebACLAssociation'],
      accessLogs: [() => false, 'loses Logs::LogGroup'],
    },
  },
  {
    types: ['AgentRolloutOptions'],
    add: (stack, rollout) => addServer(stack, { rollout }),
    harmless: {
      deploymentConfig: () => LambdaDeploymentConfig.LINEAR_10PERCENT_EVERY_3MINUTES,
      alarms: (stack) => [Alarm.fromAlarmName(stack, 'Orders', 'orders')],
      force: () => true,
    },
    harmful: {},
  },
  {
    types: ['AgentTargetOptions'],
    add: (stack, options) =>
      new Rule(stack, 'Orders', {
        eventPattern: { source: ['shop'] },
        targets: [addServer(stack).asTarget(options)],
      }),
    first: { caller: () => 'shop' },
    harmless: { caller: () => 'orders', text: () => 'Check this order.', contextId: () => 'orders' },
    harmful: {},
  },
  {
    types: ['AgentDomainOptions'],
    add: (stack, options) => addServer(stack, { domain: { ...domain(stack), ...options } }),
    harmless: {
      certificate: (stack) => certificate(stack, 'next'),
      securityPolicy: () => SecurityPolicy.TLS13_1_3_2025_09,
    },
    harmful: {
      domainName: [() => 'other.example.com', 'loses ApiGateway::DomainName', 'changes address'],
      hostedZone: [(stack) => zone(stack, 'Z2'), 'loses Route53::RecordSet'],
    },
  },
  {
    types: ['AgentStorageProps'],
    add: (stack, props) => new AgentStorage(stack, 'Storage', props).grantReadWrite(newRole(stack, 'Reader')),
    first: { encryptionKey: firstKey },
    harmless: { migration },
    harmful: { ...stores, encryptionKey: [nextKey, 'changes decryption'] },
  },
  {
    types: ['AgentWorkspaceProps'],
    add: (stack, props) => new AgentWorkspace(stack, 'Workspace', props),
    first: inVpc,
    harmless: { sandbox: () => false, quota: () => Size.mebibytes(1), encryptLogs: () => false, migration },
    harmful: {
      ...files,
      removalPolicy: stores.removalPolicy,
      rootPath: [() => '/other', 'loses EFS::AccessPoint', 'changes workspaces'],
      retention: [() => Duration.days(7), 'shortens workspaces'],
      encryptionKey: [firstKey, 'loses EFS::FileSystem'],
    },
  },
  {
    types: ['MigrationOptions'],
    add: (stack, options) =>
      new AgentWorkspace(stack, 'Workspace', { vpc: inVpc.vpc(stack), migration: options }),
    first: {
      formerPath: () => 'Files',
      formerEncryptionKeys: (stack) => [firstKey(stack)],
      formerRetention: () => Duration.days(60),
    },
    harmless: {},
    harmful: {
      formerPath: [() => undefined, 'loses EFS::FileSystem'],
      formerEncryptionKeys: [() => undefined, 'loses EFS::FileSystem'],
      formerRetention: [() => undefined, 'shortens workspaces'],
      workspaceOffline: [() => true, 'changes workspaces'],
    },
  },
  {
    types: ['ApiKeyAuthOptions'],
    add: withAuth((options) => AgentAuth.apiKey(options)),
    harmless: { rotationGrace: () => Duration.minutes(1) },
    harmful: {
      callers: [() => ['shop'], 'loses SecretsManager::Secret', 'changes callers'],
      secrets: [(stack) => ({ shop: secretNamed(stack, 'shop') }), 'loses SecretsManager::Secret'],
      directory: [(stack) => secretNamed(stack, 'keys'), 'loses SecretsManager::Secret'],
    },
  },
  {
    types: ['IamAuthOptions'],
    add: withAuth((options) => AgentAuth.iam(options)),
    harmless: {
      accounts: () => ['222222222222'],
      roleArns: () => ['arn:aws:iam::333333333333:role/front'],
      organizationIds: () => ['o-a1b2c3d4e5'],
    },
    harmful: {},
  },
  {
    types: ['JwtOptions'],
    add: withAuth((options) => AgentAuth.jwt(options)),
    first: { issuer: () => 'https://login.example.com', audience: () => ['first'] },
    harmless: {
      issuerAliases: () => ['https://alias.example.com'],
      audience: () => ['next'],
      clientIds: () => ['app'],
      scopes: () => ['call'],
      roles: () => ['caller'],
      claims: () => ({ tenant: 'a' }),
      jwksUrl: () => 'https://login.example.com/keys',
      flows: () => ({ clientCredentials: { tokenUrl: 'https://login.example.com/token' } }),
    },
    harmful: { issuer: [() => 'https://other.example.com', 'changes callers'] },
  },
  {
    types: ['CognitoAuthOptions'],
    add: withAuth((options) => AgentAuth.cognito(options)),
    first: { userPool: (stack) => pool(stack, 'First'), clients: (stack) => [client(stack, 'web')] },
    harmless: {
      clients: (stack) => [client(stack, 'mobile')],
      scopes: () => ['agent/call'],
      domain: (stack) =>
        pool(stack, 'Login').addDomain('Domain', { cognitoDomain: { domainPrefix: 'login' } }),
    },
    harmful: { userPool: [(stack) => pool(stack, 'Next'), 'changes callers'] },
  },
  {
    types: ['LinuxSandboxOptions'],
    add: (stack, linuxSandbox) => addServer(stack, { workspace: true, linuxSandbox }),
    harmless: {
      packages: () => ['scipy'],
      systemPackages: () => ['graphviz'],
      memory: () => Size.gibibytes(4),
      role: (stack) => newRole(stack, 'Analyst'),
      idleTimeout: () => Duration.minutes(1),
      keepSuspended: () => Duration.hours(2),
      availabilityZoneIds: () => ['usw2-az2', 'usw2-az3'],
      skipRegionCheck: () => true,
    },
    harmful: {},
  },
  {
    types: ['LinuxSandboxOptions'],
    add: (stack, linuxSandbox) => addServer(stack, { workspace: true, linuxSandbox }),
    harmless: { network: (stack) => ({ vpc: vpc(stack, 'vpc-1'), securityGroups: [group(stack, 'sg-1')] }) },
    harmful: {},
  },
  {
    types: ['MutualTlsAuthOptions'],
    add: withAuth((options) => AgentAuth.mutualTls(options)),
    first: { bucket: (stack) => bucket(stack, 'trust'), key: () => 'first.pem' },
    harmless: { bucket: (stack) => bucket(stack, 'next'), key: () => 'next.pem', version: () => '2' },
    harmful: {},
  },
  {
    types: ['CustomAuthOptions'],
    add: withAuth((options) => AgentAuth.custom(options)),
    first: {
      authorizer: (stack) => authorizer(stack, 'First'),
      securityScheme: () => ({ httpAuthSecurityScheme: { scheme: 'Bearer' } }),
    },
    harmless: {
      securityScheme: () => ({
        openIdConnectSecurityScheme: { openIdConnectUrl: 'https://login.example.com' },
      }),
      scopes: () => ['agent/call'],
    },
    harmful: { authorizer: [(stack) => authorizer(stack, 'Next'), 'changes callers'] },
  },
];
