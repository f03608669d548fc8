// Against cdk-nag itself.
import { Duration, NestedStack, RemovalPolicy, Stack, Stage } from 'aws-cdk-lib';
import { MockIntegration } from 'aws-cdk-lib/aws-apigateway';
import { EventBus, Rule } from 'aws-cdk-lib/aws-events';
import { PolicyStatement, type PolicyStatementProps, Role } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Schedule, ScheduleExpression } from 'aws-cdk-lib/aws-scheduler';
import { AwsSolutionsChecks } from 'cdk-nag';
import { Construct } from 'constructs';
import { describe, expect, it, vi } from 'vitest';
import {
  A2AServer,
  type A2AServerProps,
  acknowledgeNagFindings,
  AgentAuth,
  AgentCredential,
  AgentStorage,
  AgentWorkspace,
} from '../../../lib/index.ts';
import { TOOL_NEEDS } from '../../../lib/permissions/tool-permissions.ts';
import { addFullServer } from '../lifecycle/full-server.ts';
import { arn, key } from '../lifecycle/imports.ts';
import { addServer, ENV, newApp, newRole, newStack, read, regionalApi, secretNamed } from '../stacks.ts';

// Every agent has every built-in tool. It has a Linux sandbox if its server has the prop.
vi.mock('../../../lib/server/checked-bundle.ts', () => ({
  checkedBundle: (_: unknown, { linuxSandbox }: A2AServerProps) => ({
    tools: Object.values(TOOL_NEEDS).filter(({ microvms }) => !microvms || linuxSandbox),
    discard() {},
  }),
}));

function findingsIn(stack: Stack): string[] {
  const app = stack.node.root as Stage;
  app.synth();
  return new AwsSolutionsChecks()
    .validateScope(app)
    .violations.flatMap(({ ruleName, violatingResources }) =>
      violatingResources.map(
        ({ constructPath }) => `${ruleName.replace('AwsSolutions-', '')} ${constructPath}`,
      ),
    )
    .toSorted();
}

/** The helper is called before anything exists. */
function findings(define: (stack: Stack) => unknown, context: Record<string, unknown> = {}): string[] {
  const app = newApp();
  for (const [name, value] of Object.entries(context)) app.node.setContext(name, value);
  acknowledgeNagFindings(app);
  const stack = newStack(app);
  define(stack);
  return findingsIn(stack);
}

const MINIMIZED = {
  '@aws-cdk/aws-iam:minimizePolicies': true,
  '@aws-cdk/core:enablePartitionLiterals': true,
};
const allow = (statement: PolicyStatementProps) => new PolicyStatement(statement);

function everything(stack: Stack): void {
  const eventBus = new EventBus(stack, 'Bus');
  const server = addFullServer(stack, new Construct(stack, 'Shop'), 'Support', {
    encryptionKey: new Key(stack, 'Key', { enableKeyRotation: true }),
    migration: { formerPath: 'Agent', formerEncryptionKeys: [key(stack, 'old')] },
    auth: AgentAuth.iam(),
    cors: { allowOrigins: ['*'] },
    models: [
      'us.amazon.nova-pro-v1:0',
      arn('bedrock', 'application-inference-profile/a'),
      arn('bedrock', 'prompt-router/b'),
    ],
    guardrails: ['abc123'],
    secrets: { TOKEN: secretNamed(stack, 'token') },
    tracing: true,
    rollout: true,
    linuxSandbox: { role: newRole(stack, 'Analyst') },
    eventBus,
  });
  const target = server.asTarget({ caller: 'shop', text: 'Go.' });
  new Rule(stack, 'OnOrder', { eventBus, eventPattern: { source: ['shop'] }, targets: [target] });
  new Schedule(stack, 'Nightly', { schedule: ScheduleExpression.rate(Duration.days(1)), target });
  server.grantInvoke(newRole(stack, 'Caller'));
  addServer(stack, {}, 'Front').connect('support', server);
}

describe.each([{}, MINIMIZED])('with the flags %j', (context) => {
  it.each<[string, (stack: Stack) => unknown]>([
    ['the defaults', (stack) => addServer(stack, { workspace: true })],
    ['everything', everything],
    ['a role of the user', (stack) => addServer(stack, { role: newRole(stack, 'Own'), tracing: true })],
    ['an imported role', (stack) => addServer(stack, { role: Role.fromRoleName(stack, 'Own', 'own') })],
    [
      'an imported bucket',
      (stack) => addServer(stack, { bucket: Bucket.fromBucketName(stack, 'Own', 'own') }),
    ],
    [
      'a storage alone',
      (stack) =>
        new AgentStorage(stack, 'Data', { removalPolicy: RemovalPolicy.DESTROY }).grantReadWrite(
          newRole(stack, 'Reader'),
        ),
    ],
    [
      'a workspace alone',
      (stack) => new AgentWorkspace(stack, 'Files').grantInvoke(newRole(stack, 'Reader')),
    ],
    [
      'a nested stack',
      (stack) =>
        addServer(new NestedStack(stack, 'Inner'), { bucket: new AgentStorage(stack, 'Data').bucket }),
    ],
    [
      'a stack with no environment',
      (stack) => addServer(new Stack(stack.node.root, 'Anywhere'), { workspace: true, linuxSandbox: {} }),
    ],
    [
      'other stacks',
      (stack) => {
        const { table, bucket } = new AgentStorage(stack, 'Data');
        const called = addServer(stack, { auth: AgentAuth.iam() });
        addServer(newStack(stack.node.root as never, 'Other'), { table, bucket }).connect('called', called);
      },
    ],
    [
      'another account',
      (stack) => {
        addServer(stack);
        addServer(
          new Stack(stack.node.root, 'Far', { env: { account: '222222222222', region: 'eu-west-1' } }),
        );
      },
    ],
    [
      'a stage that is already synthesized, as in a pipeline',
      (stack) => {
        const stage = new Stage(stack.node.root, 'Live', { env: ENV });
        addServer(new Stack(stage, 'Shop'));
        stage.synth();
      },
    ],
    [
      'an imported server',
      (stack) => {
        const far = A2AServer.fromAttributes(stack, 'Far', {
          url: 'https://far.example.com/',
          iam: { restApiId: 'a1b2c3d4e5' },
        });
        far.grantInvoke(newRole(stack, 'Caller'));
        addServer(stack).connect('far', far);
      },
    ],
    [
      'a policy that overflows',
      (stack) => {
        const server = addServer(stack);
        for (let count = 0; count < 150; count++)
          server.role.addToPrincipalPolicy(
            allow({ actions: [`sqs:Action${count}`], resources: [arn('sqs', `queue-${count}`)] }),
          );
        server.connect('called', addServer(stack, { auth: AgentAuth.iam() }, 'Called'));
      },
    ],
  ])('leaves no finding for %s', (_, define) => {
    expect(findings(define, context)).toEqual([]);
  });

  it.each<[string, (server: A2AServer, stack: Stack) => unknown, ...RegExp[]]>([
    [
      'a wildcard on the role',
      ({ role }) => role.addToPrincipalPolicy(allow({ actions: ['sns:*'], resources: [arn('sns', '*')] })),
      /^IAM5\[Action::sns:\*/,
      /^IAM5\[Resource::arn:aws:sns/,
    ],
    [
      'a grant on every resource, as X-Ray has too',
      ({ role }) => role.addToPrincipalPolicy(allow({ actions: ['sns:Publish'], resources: ['*'] })),
      /^IAM5\[Resource::\*] Test\/Agent\/Role/,
    ],
    [
      "X-Ray's grant on another role",
      (_, stack) =>
        newRole(stack, 'Own').addToPolicy(allow({ actions: ['xray:PutSpans'], resources: ['*'] })),
      /^IAM5\[Resource::\*] Test\/Own/,
    ],
    [
      'more actions on our objects',
      ({ role, storage }) =>
        role.addToPrincipalPolicy(
          allow({ actions: ['s3:PutObjectAcl'], resources: [storage.bucket.arnForObjects('a2a/*')] }),
        ),
      /^IAM5.*a2a\/\*/,
    ],
    [
      'our mount with no condition',
      ({ workspace }) =>
        workspace!.handler.addToRolePolicy(
          allow({ actions: ['elasticfilesystem:ClientMount'], resources: ['*'] }),
        ),
      /^IAM5.* Test\/Agent\/Workspace\/Role/,
    ],
    [
      'the routes of a credential',
      (server) =>
        server.connect(
          'far',
          { url: 'https://far.example.com/' },
          AgentCredential.iam({ resourceArns: [arn('execute-api', '*')] }),
        ),
      /^IAM5.*execute-api/,
    ],
    [
      'a bucket inside the server',
      (server) => new Bucket(server, 'Own', { enforceSSL: true }),
      /^S1 Test\/Agent\/Own/,
    ],
    [
      'a route in our API',
      ({ restApi }) => restApi.root.addResource('own').addMethod('GET', new MockIntegration()),
      /^APIG4 .*\/own\//,
      /^COG4 .*\/own\//,
    ],
  ])("leaves the user's finding for %s", (_, add, ...expected) => {
    const found = findings(
      (stack) => add(addServer(stack, { tracing: true, workspace: true }), stack),
      context,
    );
    expect(found).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  });
});

it("leaves what the props choose: a wildcard in models, no authentication, and the user's API", () => {
  const anyModel = 'arn:aws:bedrock:*::foundation-model/*';
  expect(findings((stack) => addServer(stack, { models: [anyModel] }))).toEqual([
    `IAM5[Resource::${anyModel}] Test/Agent/Role/DefaultPolicy/Resource`,
  ]);
  expect(findings((stack) => addServer(stack, { auth: AgentAuth.none() }))).toEqual(
    Array(2).fill(expect.stringMatching(/^APIG4 (?!.*well-known)/)),
  );
  const shared = findings((stack) => addServer(stack, { restApi: regionalApi(stack) }));
  expect(new Set(shared.map((each) => each.split(/[ []/)[0]))).toEqual(
    new Set(['APIG1', 'APIG2', 'APIG3', 'APIG6', 'IAM4']),
  );
});

it('covers only its scope, with a role that lies outside it, and changes no template', () => {
  const [plain, covered] = [false, true].map((isCovered) => {
    const stack = newStack();
    const server = addServer(stack, { role: newRole(stack, 'Own') });
    if (isCovered) acknowledgeNagFindings(server);
    server.connect('other', addServer(stack, { auth: AgentAuth.iam() }, 'Other'));
    return stack;
  });
  expect(findingsIn(covered)).toEqual(findingsIn(plain).filter((each) => each.includes(' Test/Other/')));
  expect(findingsIn(covered)).not.toEqual([]);
  expect(read(covered).json).toEqual(read(plain).json);
});

it("covers a server's routes in the user's API", () => {
  const stack = newStack();
  acknowledgeNagFindings(addServer(stack, { restApi: regionalApi(stack) }));
  expect(findingsIn(stack).filter((each) => each.includes('/ANY/'))).toEqual([]);
});

it('refuses what is no construct', () => {
  expect(() => acknowledgeNagFindings(undefined as never)).toThrow('takes a construct');
});
