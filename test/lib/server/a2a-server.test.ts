import { Duration, RemovalPolicy, Size } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { Deployment, RestApi, SecurityPolicy, Stage } from 'aws-cdk-lib/aws-apigateway';
import * as actions from 'aws-cdk-lib/aws-cloudwatch-actions';
import * as cognito from 'aws-cdk-lib/aws-cognito';
import * as kms from 'aws-cdk-lib/aws-kms';
import { LayerVersion } from 'aws-cdk-lib/aws-lambda';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import * as route53 from 'aws-cdk-lib/aws-route53';
import * as sns from 'aws-cdk-lib/aws-sns';
import { describe, expect, it } from 'vitest';
import { METRIC_UNITS } from '../../../lambda/telemetry/metric-names.ts';
import { AgentAuth, CardSigningKey } from '../../../lib/index.ts';
import { addServer, certificateIn, newStack, read, secretNamed } from '../stacks.ts';

describe('by default', () => {
  const stack = newStack();
  const server = addServer(stack, { workspace: undefined });
  const { json, all, statements, allowed, variables } = read(stack);

  // A changed id replaces the resource, and a changed server id hides every stored task.
  it('keeps the logical ids of stateful resources, and the server id', () => {
    const types = [
      'DynamoDB::Table',
      'S3::Bucket',
      'EFS::FileSystem',
      'EFS::AccessPoint',
      'SQS::Queue',
      'SecretsManager::Secret',
      'ApiGateway::RestApi',
      'Logs::LogGroup',
    ];
    expect([server.serverId, ...types.flatMap((type) => all(type).map(({ id }) => id))])
      .toMatchInlineSnapshot(`
      [
        "Test-Agent-C85D8DAB",
        "AgentStorageTableF1F6A892",
        "AgentStorageBucketD33F26FA",
        "AgentWorkspaceFileSystemDF3A53A3",
        "AgentWorkspaceAccessPoint3967395E",
        "AgentWakeUpsDeadLetters48D3E7F8",
        "AgentWakeUpsQueueF6C48B66",
        "AgentApiKeysdefaultF477014F",
        "AgentGatewayApi0E0075D6",
        "AgentWorkspaceLogs996E2645",
        "AgentLogsB327B8A3",
      ]
    `);
  });

  it('streams for 900 seconds from a regional API', () => {
    expect(all('ApiGateway::RestApi')).toMatchObject([{ EndpointConfiguration: { Types: ['REGIONAL'] } }]);
    const streaming = { Integration: { ResponseTransferMode: 'STREAM', TimeoutInMillis: 900_000 } };
    expect(all('ApiGateway::Method')).toMatchObject([streaming, streaming, streaming]);
  });

  it('runs one bundle and one role as api and worker, outside the VPC', () => {
    const [api, worker] = ['AgentApi', 'AgentWorker'].map((id) => all('Lambda::Function', id)[0]);
    expect(api).toMatchObject({
      Runtime: 'nodejs24.x',
      Architectures: ['arm64'],
      Timeout: 900,
      RecursiveLoop: 'Allow',
    });
    expect(api).not.toHaveProperty('VpcConfig');
    expect(worker).toEqual({
      ...api,
      id: worker.id,
      Description: worker.Description,
      Handler: 'index.worker',
    });
  });

  it('bounds the worker without reserving concurrency', () => {
    expect(all('Lambda::EventSourceMapping')).toMatchObject([
      {
        BatchSize: 1,
        ScalingConfig: { MaximumConcurrency: 100 },
        FunctionResponseTypes: ['ReportBatchItemFailures'],
      },
    ]);
    expect(JSON.stringify(json)).not.toContain('ReservedConcurrentExecutions');
  });

  it('has nothing billed by the hour, no route out of the VPC and no custom resource', () => {
    const types = Object.values<any>(json.Resources).map(({ Type }) => Type);
    expect(
      types.filter((type) => /NatGateway|VPCEndpoint|InternetGateway|EIP|::Route$|Custom/.test(type)),
    ).toEqual([]);
    expect(all('EC2::SecurityGroupEgress')).toMatchObject([{ FromPort: 2049, ToPort: 2049 }]);
  });

  it('allows no wildcard action and attaches no managed policy', () => {
    expect(
      statements('')
        .flatMap(({ Action }) => Action)
        .filter((action) => action.includes('*')),
    ).toEqual([]);
    expect(JSON.stringify(all('IAM::Role'))).not.toContain('ManagedPolicyArns');
  });

  it("allows wildcard actions only to CDK's role that empties the bucket, with RemovalPolicy.DESTROY", () => {
    const stack = newStack();
    addServer(stack, { removalPolicy: RemovalPolicy.DESTROY });
    const { all, statements } = read(stack);
    const wildcards = [...statements(''), ...all('S3::BucketPolicy')[0].PolicyDocument.Statement]
      .filter(({ Effect }) => Effect === 'Allow')
      .flatMap(({ Action, Principal }) => [Action].flat().map((action) => [action, Principal?.AWS]))
      .filter(([action]) => action.includes('*'));
    const role = '<CustomS3AutoDeleteObjectsCustomResourceProviderRole.Arn>';
    expect(wildcards).toEqual(['s3:GetBucket*', 's3:List*', 's3:DeleteObject*'].map((each) => [each, role]));
  });

  it('gives the workspace function its file system, network interface and logs, and nothing else', () => {
    const services = statements('AgentWorkspaceRole')
      .flatMap(({ Action }) => Action)
      .map((action) => action.split(':')[0]);
    expect(new Set(services)).toEqual(new Set(['logs', 'ec2', 'elasticfilesystem']));
    expect(all('Events::Rule')).toMatchObject([
      { ScheduleExpression: 'rate(1 day)', Targets: [{ Input: '{"operation":"sweep"}' }] },
    ]);
  });

  it('keeps data encrypted, private and retained', () => {
    const DeletionPolicy = 'RetainExceptOnCreate';
    expect(all('DynamoDB::Table')).toMatchObject([
      {
        DeletionPolicy,
        SSESpecification: { SSEEnabled: true },
        PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
      },
    ]);
    expect(all('S3::Bucket')).toMatchObject([
      { DeletionPolicy, BucketEncryption: {}, PublicAccessBlockConfiguration: { BlockPublicPolicy: true } },
    ]);
    expect(all('EFS::FileSystem')).toMatchObject([
      { DeletionPolicy, Encrypted: true, ThroughputMode: 'elastic' },
    ]);
    expect(all('EFS::FileSystem')[0].FileSystemPolicy.Statement.map(({ Effect }) => Effect)).toEqual([
      'Deny',
    ]);
  });

  it('allows the default model and the previous one, each through its inference profile', () => {
    expect(allowed('bedrock:InvokeModelWithResponseStream')).toEqual([
      'arn:aws:bedrock:<AWS::Region>:<AWS::AccountId>:inference-profile/global.anthropic.claude-sonnet-5-6',
      'arn:aws:bedrock:*::foundation-model/anthropic.claude-sonnet-5-6',
      'arn:aws:bedrock:<AWS::Region>:<AWS::AccountId>:inference-profile/global.anthropic.claude-sonnet-4-6',
      'arn:aws:bedrock:*::foundation-model/anthropic.claude-sonnet-4-6',
      'arn:aws:bedrock:*:<AWS::AccountId>:project/default',
    ]);
  });

  it('is closed by a generated key, and prints how to reach it', () => {
    expect(JSON.parse(variables().A2A_AUTH)).toMatchObject([
      { type: 'apiKey', callers: { default: '<AgentApiKeysdefault>' } },
    ]);
    const url = 'https://<AgentGatewayApi>.execute-api.us-west-2.<AWS::URLSuffix>/prod/';
    expect(json.Outputs).toMatchObject({
      AgentUrl: { Value: url },
      AgentCardUrl: { Value: `${url}.well-known/agent-card.json` },
      AgentApiKeyCommand: {
        Value: expect.stringContaining(
          'get-secret-value --region us-west-2 --secret-id <AgentApiKeysdefault>',
        ),
      },
    });
  });

  it('alarms on the dimension that the functions publish', () => {
    expect(all('CloudWatch::Alarm', 'AgentFailedTasks')).toMatchObject([
      {
        Namespace: 'A2A',
        MetricName: 'TasksFailed',
        Statistic: 'Sum',
        Dimensions: [{ Name: 'server', Value: variables().A2A_METRICS_SERVER }],
      },
    ]);
    expect(all('CloudWatch::Alarm', 'AgentDeadLetters')).toMatchObject([
      { Threshold: 1, Dimensions: [{ Value: '<AgentWakeUpsDeadLetters.QueueName>' }] },
    ]);
  });

  it("alarms on one 5xx status of the API's stage", () => {
    const Dimensions = [
      { Name: 'ApiName', Value: all('ApiGateway::RestApi')[0].Name },
      { Name: 'Stage', Value: '<AgentGatewayApiDeploymentStageprod>' },
    ];
    expect(all('CloudWatch::Alarm', 'AgentA2AGatewayErrors')).toMatchObject([
      { Namespace: 'AWS/ApiGateway', MetricName: '5XXError', Statistic: 'Sum', Threshold: 1, Dimensions },
    ]);
  });

  it('alarms on one error that came after status 200', () => {
    expect(all('CloudWatch::Alarm', 'AgentA2ALateErrors')).toMatchObject([
      { Namespace: 'A2A', MetricName: 'LateErrors', Statistic: 'Sum', Threshold: 1, DatapointsToAlarm: 1 },
    ]);
  });

  it('alarms on a worker that fails or is throttled, and on wake-ups that stay due', () => {
    const ofWorker = (MetricName) => ({
      MetricStat: { Stat: 'Sum', Metric: { MetricName, Dimensions: [{ Value: '<AgentWorker>' }] } },
    });
    expect(all('CloudWatch::Alarm', 'AgentA2AWorkerErrors')).toMatchObject([
      {
        Threshold: 1,
        Metrics: [{ Expression: 'errors + throttles' }, ofWorker('Errors'), ofWorker('Throttles')],
      },
    ]);
    const [stuck] = all('CloudWatch::Alarm', 'AgentA2AStuckWorker');
    expect(stuck).toMatchObject({
      MetricName: 'ApproximateNumberOfMessagesVisible',
      Dimensions: [{ Value: '<AgentWakeUpsQueue.QueueName>' }],
      Statistic: 'Minimum',
      Threshold: 1,
      TreatMissingData: 'notBreaching',
    });
    expect(stuck).not.toHaveProperty('DatapointsToAlarm');
  });

  it('creates each function after its permissions, and the workspace after its way to the file system', () => {
    const before = (id: string) => json.Resources[all('Lambda::Function', id)[0].id].DependsOn.join(' ');
    expect(before('AgentWorker')).toContain('AgentRoleDefaultPolicy');
    for (const needed of ['RoleDefaultPolicy', 'MountTarget1', 'MountTarget2', 'Groupfrom', 'Groupto'])
      expect(before('AgentWorkspace')).toContain(needed);
  });

  it('may list its bucket with no condition, without which a missing session is a 403', () => {
    expect(statements().filter(({ Action }) => Action === 's3:ListBucket')).toEqual([
      { Action: 's3:ListBucket', Effect: 'Allow', Resource: '<AgentStorageBucket.Arn>' },
    ]);
  });

  it('says what a method needs when it cannot work', () => {
    expect(() => server.grantInvoke(server)).toThrow(/set its 'auth' to AgentAuth.iam/);
    expect(() => server.apiKeySecret('alice')).toThrow(/no API key for 'alice'/);
    expect(() => server.connections).toThrow(/set 'vpc' and 'agentSubnets'/);
  });
});

describe('with its props set', () => {
  const stack = newStack();
  const userPool = new cognito.UserPool(stack, 'Pool');
  const hostedZone = route53.HostedZone.fromHostedZoneAttributes(stack, 'Zone', {
    hostedZoneId: 'Z1',
    zoneName: 'example.com',
  });
  const layerArn = 'arn:aws:lambda:us-west-2:111111111111:layer:extras:1';
  addServer(stack, {
    workspace: true,
    workspaceQuota: Size.gibibytes(2),
    retention: Duration.days(7),
    timeout: Duration.minutes(2),
    memorySize: 3008,
    apiConcurrency: 20,
    workerConcurrency: 7,
    layers: [LayerVersion.fromLayerVersionArn(stack, 'Layer', layerArn)],
    logRetention: RetentionDays.ONE_YEAR,
    removalPolicy: RemovalPolicy.DESTROY,
    encryptionKey: new kms.Key(stack, 'Key'),
    auth: AgentAuth.anyOf(
      AgentAuth.apiKey({
        secrets: { partner: secretNamed(stack, 'partner-apikey') },
        directory: secretNamed(stack, 'keys'),
        rotationGrace: Duration.minutes(10),
      }),
      AgentAuth.cognito({
        userPool,
        clients: [userPool.addClient('App')],
        domain: userPool.addDomain('Domain', { cognitoDomain: { domainPrefix: 'login' } }),
      }),
    ),
    secrets: { CRM_TOKEN: secretNamed(stack, 'crm') },
    models: [
      'amazon.nova-pro-v1:0',
      'arn:aws:bedrock:eu-west-1:111111111111:inference-profile/eu.meta.llama4',
      'arn:aws:bedrock:us-west-2:111111111111:application-inference-profile/abc',
    ],
    signingKeys: [CardSigningKey.generate('2'), CardSigningKey.generate('1')],
    domain: { domainName: 'agent.example.com', certificate: certificateIn(stack), hostedZone },
    webAclArn: 'arn:aws:wafv2:us-west-2:111111111111:regional/webacl/a/1',
    throttle: { rateLimit: 5, burstLimit: 10 },
    accessLogs: true,
    tracing: true,
    dashboard: true,
    alarmActions: [new actions.SnsAction(new sns.Topic(stack, 'Pager'))],
  });
  const { json, all, allowed, statements, variables } = read(stack);

  it('applies one retention to tasks, objects and workspaces', () => {
    expect(variables().A2A_RETENTION_DAYS).toBe('7');
    expect(all('S3::Bucket')[0].LifecycleConfiguration.Rules).toMatchObject([
      { Prefix: 'a2a/', ExpirationInDays: 9 },
    ]);
    expect(all('Lambda::Function', 'AgentWorkspace')[0].Environment.Variables).toMatchObject({
      A2A_RETENTION_DAYS: '7',
      A2A_WORKSPACE_QUOTA_MIB: '2048',
    });
  });

  it('applies one key and one removal policy to every store', () => {
    for (const type of ['DynamoDB::Table', 'S3::Bucket', 'EFS::FileSystem', 'SQS::Queue']) {
      for (const resource of all(type)) {
        expect(JSON.stringify(resource)).toContain('<Key.Arn>');
        expect(resource.DeletionPolicy).toBe('Delete');
      }
    }
  });

  it('fits the stream and the queue to the timeout', () => {
    expect(all('ApiGateway::Method')[0].Integration.TimeoutInMillis).toBe(120_000);
    expect(all('SQS::Queue', 'AgentWakeUpsQueue')[0].VisibilityTimeout).toBe(150);
  });

  it('gives both functions the memory and layers, and each its own concurrency', () => {
    const [api, worker] = ['AgentApi', 'AgentWorker'].map((id) => all('Lambda::Function', id)[0]);
    for (const each of [api, worker]) expect(each).toMatchObject({ MemorySize: 3008, Layers: [layerArn] });
    expect([api, worker].map((each) => each.ReservedConcurrentExecutions)).toEqual([20, undefined]);
    expect(all('Lambda::EventSourceMapping')).toMatchObject([{ ScalingConfig: { MaximumConcurrency: 7 } }]);
  });

  it("applies one log retention to the agent's, the workspace's and the access logs", () => {
    expect(all('Logs::LogGroup').map(({ RetentionInDays }) => RetentionInDays)).toEqual([365, 365, 365]);
  });

  it('puts the card at the root of the domain', () => {
    expect(json.Outputs.AgentCardUrl.Value).toBe('https://agent.example.com/.well-known/agent-card.json');
    expect(variables().A2A_PUBLIC_URL).toBe('https://agent.example.com/');
    expect(all('ApiGateway::DomainName')).toMatchObject([{ SecurityPolicy: 'TLS_1_2' }]);
    expect(all('ApiGateway::BasePathMapping')).toHaveLength(1);
    expect(all('Route53::RecordSet')).toMatchObject([{ Name: 'agent.example.com.', Type: 'A' }]);
  });

  it("guards the stage, and leaves the account's logging role alone", () => {
    expect(all('ApiGateway::Stage')).toMatchObject([
      { AccessLogSetting: {}, MethodSettings: [{ ThrottlingRateLimit: 5, ThrottlingBurstLimit: 10 }] },
    ]);
    expect(all('WAFv2::WebACLAssociation')[0].ResourceArn).toMatch(
      /\/restapis\/<AgentGatewayApi>\/stages\/</,
    );
    expect(all('ApiGateway::Account')).toEqual([]);
  });

  it('names secrets, and never holds their values', () => {
    expect(variables().A2A_SECRETS).toBe('{"CRM_TOKEN":"crm"}');
    expect(JSON.stringify(json)).not.toContain('{{resolve:');
    expect(all('SecretsManager::Secret')).toEqual([]);
    expect(new Set(allowed('secretsmanager:GetSecretValue').map((arn) => arn.split(':').at(-1)))).toEqual(
      new Set(['crm-??????', 'keys-??????', 'partner-apikey-??????']),
    );
  });

  it("accepts a user pool's access tokens beside API keys", () => {
    expect(JSON.parse(variables().A2A_AUTH)).toMatchObject([
      { type: 'apiKey', callers: { partner: 'partner-apikey' }, directory: 'keys', graceSeconds: 600 },
      {
        type: 'jwt',
        issuer: 'https://<Pool.ProviderName>',
        clientIds: ['<PoolApp>'],
        claims: { token_use: 'access' },
        flows: {
          clientCredentials: {
            tokenUrl: 'https://<PoolDomain>.auth.us-west-2.amazoncognito.com/oauth2/token',
          },
        },
      },
    ]);
  });

  it('allows each kind of model id what it needs', () => {
    expect(
      allowed('bedrock:InvokeModelWithResponseStream').map((arn) => arn.replace('arn:aws:bedrock:', '')),
    ).toEqual([
      '<AWS::Region>::foundation-model/amazon.nova-pro-v1:0',
      'eu-west-1:111111111111:inference-profile/eu.meta.llama4',
      '*::foundation-model/meta.llama4',
      'us-west-2:111111111111:application-inference-profile/abc',
      '*::foundation-model/*',
      '*:<AWS::AccountId>:project/default',
    ]);
    expect(
      statements().find(({ Resource }) => `${Resource}`.endsWith('foundation-model/*')).Condition,
    ).toEqual({
      StringLike: { 'bedrock:InferenceProfileArn': expect.stringMatching(/profile\/abc$/) },
    });
  });

  it('creates signing keys whose ids follow their names, not their order', () => {
    const keys = all('KMS::Key', 'AgentSigningKey');
    expect(keys).toMatchObject([{ KeySpec: 'ECC_NIST_P256', KeyUsage: 'SIGN_VERIFY' }, {}]);
    expect(keys.map(({ id }) => id)).toMatchInlineSnapshot(`
      [
        "AgentSigningKey20C5F1CAF",
        "AgentSigningKey1CBDDE540",
      ]
    `);
    expect(variables().A2A_SIGNING_KEYS.split(',')).toEqual(allowed('kms:Sign'));
  });

  it('traces, pages and draws every metric', () => {
    expect(variables().A2A_TRACING).toBe('xray');
    expect(allowed('xray:PutTraceSegments')).toEqual(['*']);
    expect(all('CloudWatch::Alarm').map(({ AlarmActions }) => AlarmActions)).toEqual(
      Array.from({ length: 7 }, () => ['<Pager>']),
    );
    const [{ DashboardBody }] = all('CloudWatch::Dashboard');
    expect(Object.keys(METRIC_UNITS).filter((name) => !DashboardBody.includes(`"${name}"`))).toEqual([]);
  });
});

it('gives a domain with TLS 1.3 alone the access mode that its policy needs', () => {
  const stack = newStack();
  const securityPolicy = SecurityPolicy.TLS13_1_3_2025_09;
  addServer(stack, {
    domain: { domainName: 'agent.example.com', certificate: certificateIn(stack), securityPolicy },
  });
  expect(read(stack).all('ApiGateway::DomainName')).toMatchObject([
    { SecurityPolicy: 'SecurityPolicy_TLS13_1_3_2025_09', EndpointAccessMode: 'STRICT' },
  ]);
});

it.each([30, 301, 900])('fits the windows of its alarms to a timeout of %i seconds', (seconds) => {
  const stack = newStack();
  addServer(stack, { timeout: Duration.seconds(seconds) });
  const { all } = read(stack);
  const alarm = (id: string) => all('CloudWatch::Alarm', `Agent${id}`)[0];
  for (const id of ['A2AGatewayErrors', 'ApiErrors', 'A2AWorkerErrors']) {
    const {
      Metrics,
      Period = Metrics[1].MetricStat.Period,
      EvaluationPeriods,
      DatapointsToAlarm,
    } = alarm(id);
    // The period in which the invocation began is still in the window when a late value arrives.
    expect((EvaluationPeriods - 1) * Period).toBeGreaterThanOrEqual(seconds + 300);
    expect(DatapointsToAlarm).toBe(1);
  }
  expect(alarm('A2AStuckWorker').EvaluationPeriods * alarm('A2AStuckWorker').Period).toBeGreaterThan(seconds);
});

it('watches an imported API under the name that API Gateway reports, and warns if it has none', () => {
  const stack = newStack();
  for (const [id, restApiName] of Object.entries({
    Named: 'Café API',
    Foreign: '注文',
    Unnamed: undefined,
  })) {
    const restApi = RestApi.fromRestApiAttributes(stack, `Imported${id}`, {
      restApiId: 'abc',
      rootResourceId: id,
      restApiName,
    });
    restApi.deploymentStage = new Stage(restApi, 'Stage', {
      deployment: new Deployment(restApi, 'Deployment', { api: restApi }),
    });
    addServer(stack, { restApi }, id);
  }
  const alarms = read(stack)
    .all('CloudWatch::Alarm')
    .filter(({ MetricName }) => MetricName === '5XXError');
  expect(alarms.map(({ Dimensions }) => Dimensions[0].Value)).toEqual(['Caf API', 'abc', 'ImportedUnnamed']);
  const warnings = Annotations.fromStack(stack).findWarning('*', Match.stringLikeRegexp('restApiName'));
  expect(warnings.map(({ id }) => id)).toEqual(['/Test/Unnamed']);
});

it("leaves the plain ids for an alarm of the user's own on the worker", () => {
  const server = addServer(newStack());
  const condition = { threshold: 1, evaluationPeriods: 1 };
  expect(() =>
    server.worker.metricErrors().createAlarm(server, 'WorkerErrorsAlarm', condition),
  ).not.toThrow();
});
