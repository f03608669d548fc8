import { Duration, RemovalPolicy, Size } from 'aws-cdk-lib';
import * as apigateway from 'aws-cdk-lib/aws-apigateway';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { describe, expect, it } from 'vitest';
import { AgentAuth, CardSigningKey } from '../../../lib/index.ts';
import { addServer, certificateIn, newRole, newStack, read, regionalApi, secretNamed } from '../stacks.ts';

describe('wrong props', () => {
  const problemsOf = (props: (stack) => object): string[] => {
    const stack = newStack();
    try {
      addServer(stack, props(stack));
      return [];
    } catch (error: any) {
      return error.message.split('\n  - ').slice(1);
    }
  };
  const jwt = { issuer: 'https://issuer.example.com', audience: ['agent'] };
  const trust = (stack) =>
    AgentAuth.mutualTls({ bucket: s3.Bucket.fromBucketName(stack, 'Trust', 'trust'), key: 'ca.pem' });
  const domain = (stack, more = {}) => ({
    domainName: 'agent.example.com',
    certificate: certificateIn(stack),
    ...more,
  });

  it('are reported all at once', () => {
    const problems = problemsOf(() => ({
      entry: 'missing.ts',
      memorySize: 1,
      timeout: Duration.minutes(20),
      basePath: 'a b',
    }));
    expect(problems.map((problem) => problem.split("'")[1])).toEqual([
      'entry',
      'timeout',
      'memorySize',
      'basePath',
    ]);
  });

  it.each<[RegExp, (stack) => object]>([
    [/'entry' is missing/, () => ({ entry: undefined })],
    [/'entry' is 'agents', but .* is not a file/, () => ({ entry: 'agents' })],
    [/'bundling.files' has the target '..\/x'/, () => ({ bundling: { files: { '../x': 'LICENSE' } } })],
    [/'timeout' is 15 minutes 1 second/, () => ({ timeout: Duration.seconds(901) })],
    [/'timeout' is 29 seconds/, () => ({ timeout: Duration.seconds(29) })],
    [/'retention' is 1 day 12 hours; give whole days/, () => ({ retention: Duration.hours(36) })],
    [/'workerConcurrency' is 1; give a whole number from 2/, () => ({ workerConcurrency: 1 })],
    [/'workspaceQuota' is 0.5 MiB/, () => ({ workspace: true, workspaceQuota: Size.kibibytes(512) })],
    [/'models' holds 'claude-sonnet'/, () => ({ models: ['claude-sonnet'] })],
    [
      /'environment' sets A2A_DEFAULT_MODEL to 'sonnet'; give a Bedrock model id/,
      () => ({ environment: { A2A_DEFAULT_MODEL: 'sonnet' } }),
    ],
    [
      /'secrets' sets A2A_DEFAULT_MODEL; set it in 'environment'/,
      (stack) => ({ secrets: { A2A_DEFAULT_MODEL: secretNamed(stack, 'model') } }),
    ],
    [/'guardrails' holds 'No-Advice'; give the guardrail's id or ARN/, () => ({ guardrails: ['No-Advice'] })],
    [/'environment' sets A2A_TABLE, which comes from 'table'/, () => ({ environment: { A2A_TABLE: 't' } })],
    [/'environment' sets AWS_REGION, which Lambda reserves/, () => ({ environment: { AWS_REGION: 'r' } })],
    [
      /'environment' and 'secrets' both set KEY/,
      (stack) => ({ environment: { KEY: '' }, secrets: { KEY: secretNamed(stack, 'k') } }),
    ],
    [
      /sets A2A_SESSIONS_PREFIX to 'sessions\/'; start it with 'a2a\/'/,
      () => ({ environment: { A2A_SESSIONS_PREFIX: 'sessions/' } }),
    ],
    [/'auth' names no scheme/, () => ({ auth: 'iam' })],
    [
      /'auth': iam applies to every request/,
      () => ({ auth: AgentAuth.anyOf(AgentAuth.iam(), AgentAuth.jwt(jwt)) }),
    ],
    [/'auth': Give 'audience' or 'clientIds'/, () => ({ auth: AgentAuth.jwt({ issuer: jwt.issuer }) })],
    [/'auth': the caller 'a:b' needs a name/, () => ({ auth: AgentAuth.apiKey({ callers: ['a:b'] }) })],
    [
      /'auth': 'securityScheme' must have/,
      () => ({ auth: AgentAuth.custom({ authorizer: {} as any, securityScheme: { type: 'http' } }) }),
    ],
    [/mutual TLS, which .* add 'domain'/, (stack) => ({ auth: trust(stack) })],
    [
      /'domain.securityPolicy' is an enhanced/,
      (stack) => ({
        auth: trust(stack),
        domain: domain(stack, { securityPolicy: apigateway.SecurityPolicy.TLS13_1_3_2025_09 }),
      }),
    ],
    [
      /'domain.domainName' is 'https:/,
      (stack) => ({ domain: domain(stack, { domainName: 'https://a.example.com' }) }),
    ],
    [
      /'domain.hostedZone' is ample.com/,
      (stack) => ({ domain: domain(stack, { hostedZone: { zoneName: 'ample.com' } }) }),
    ],
    [
      /'domain.certificate' is in us-east-1/,
      (stack) => ({
        domain: { domainName: 'a.example.com', certificate: certificateIn(stack, 'us-east-1') },
      }),
    ],
    [/'publicUrl' is 'example.com'/, () => ({ publicUrl: 'example.com' })],
    [
      /'cors.allowOrigins' holds 'https:\/\/a.test\/'/,
      () => ({ cors: { allowOrigins: ['https://a.test/'] } }),
    ],
    [/'webAclArn' .* REGIONAL/, () => ({ webAclArn: 'arn:aws:wafv2:us-east-1:1:global/webacl/a/1' })],
    [/'restApi' is edge-optimized/, (stack) => ({ restApi: new apigateway.RestApi(stack, 'Edge') })],
    [
      /'restApi' has no stage/,
      (stack) => ({
        restApi: apigateway.RestApi.fromRestApiAttributes(stack, 'Api', {
          restApiId: 'a',
          rootResourceId: 'r',
        }),
      }),
    ],
    [
      /'restApi' is in another stack/,
      (stack) => ({ restApi: regionalApi(newStack(stack.node.root, 'Other')) }),
    ],
    [
      /'accessLogs' cannot be used with 'restApi'/,
      (stack) => ({ restApi: regionalApi(stack), accessLogs: true }),
    ],
    [
      /'basePath' is '', which 'restApi' already serves/,
      (stack) => ({ restApi: addServer(stack, {}, 'First').restApi }),
    ],
    [
      /'signingKeys' with 'restApi' needs 'publicUrl'/,
      (stack) => ({ restApi: regionalApi(stack), signingKeys: [CardSigningKey.generate('1')] }),
    ],
    [
      /'signingKeys' lists a key twice/,
      () => ({ signingKeys: [CardSigningKey.generate('1'), CardSigningKey.generate('1')] }),
    ],
    [/'fileSystem' is given without 'vpc'/, () => ({ workspace: true, fileSystem: {} })],
    [/'vpc' is for the workspace, but 'workspace' is false/, () => ({ vpc: {} })],
    [
      /'role' is in another stack/,
      (stack) => ({ role: newRole(newStack(stack.node.root, 'Other'), 'Role') }),
    ],
    [/'removalPolicy' is SNAPSHOT/, () => ({ removalPolicy: RemovalPolicy.SNAPSHOT })],
    [/'migration.formerpath' is no option; use formerPath/, () => ({ migration: { formerpath: 'Agent' } })],
    [/'migration.formerPath' is '\/Agent'/, () => ({ migration: { formerPath: '/Agent' } })],
    [/'migration.formerEncryptionKeys' is empty/, () => ({ migration: { formerEncryptionKeys: [] } })],
    [
      /'migration.formerEncryptionKeys' holds something that is no key/,
      () => ({ migration: { formerEncryptionKeys: ['arn:key'] } }),
    ],
    [
      /'migration.formerEncryptionKeys' holds something that is no key/,
      () => ({ migration: { formerEncryptionKeys: [undefined] } }),
    ],
    [/'migration.formerRetention' is 1 hour/, () => ({ migration: { formerRetention: Duration.hours(1) } })],
    [/'migration.workspaceOffline' is for the workspace/, () => ({ migration: { workspaceOffline: true } })],
    [/'serverId' is 'a\/b'/, () => ({ serverId: 'a/b' })],
  ])('%s', (problem, props) => {
    expect(problemsOf(props)).toEqual([expect.stringMatching(problem)]);
  });

  it('include an IAM agent whose callers could call another beneath its path', () => {
    const stack = newStack();
    const auth = AgentAuth.iam();
    const { restApi } = addServer(stack, { auth });
    addServer(stack, { restApi, basePath: 'orders' }, 'Keyed');
    expect(stack.node.findAll().flatMap(({ node }) => node.validate())).toEqual([]);
    addServer(stack, { auth, restApi, basePath: 'payroll' }, 'Payroll');
    expect(() => read(stack)).toThrow('Whoever may call the agent at / could also call /payroll');
  });

  it('include variables that outgrow Lambda, even when added later', () => {
    const stack = newStack();
    addServer(stack).addEnvironment('PROMPT', 'é'.repeat(2000));
    expect(() => read(stack)).toThrow(/about 4\d{3} bytes, and Lambda allows 4096/);
  });

  it('count variables as Lambda does, with the escapes of their JSON', () => {
    const stack = newStack();
    addServer(stack, { environment: { QUOTES: '"'.repeat(2000) } });
    expect(() => read(stack)).toThrow(/Lambda allows 4096/);
  });

  it('leave room for the 20 callers that the manual promises, and not for 28', () => {
    const withCallers = (length: number) => {
      const stack = newStack();
      const callers = Array.from({ length }, (_, index) => `storefront-${index}`);
      addServer(stack, { workspace: true, auth: AgentAuth.apiKey({ callers }) });
      return () => read(stack);
    };
    expect(withCallers(20)).not.toThrow();
    expect(withCallers(28)).toThrow(/callers to a 'directory'/);
  });
});
