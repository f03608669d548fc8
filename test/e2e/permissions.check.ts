// The sandbox and the AgentCore tools are costly to start, so their permissions are checked beside their own tests.
import { join } from 'node:path';
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { A2AServer, AgentAuth, CardSigningKey } from 'a2a-cdk';
import { EndpointType, RestApi, TokenAuthorizer } from 'aws-cdk-lib/aws-apigateway';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Code, Function, Runtime } from 'aws-cdk-lib/aws-lambda';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { inOrder, type Reply } from '../rig/bedrock/bedrock-mock.ts';
import { answerOf, Caller, stateOf } from '../rig/caller.ts';
import { listen } from '../rig/loopback.ts';
import { startRig } from '../rig/rig.ts';
import { ACCOUNT, REGION } from '../rig/template.ts';
import { scriptModel, settled } from './support/conversation.ts';

const GRANTED_THOUGH_UNUSED = {
  'bedrock:InvokeModel': "A tool's own code may call a model from `models` without streaming.",
  'xray:PutSpans': "AWS's documents name both this and PutTraceSegments for the OTLP endpoint.",
};

const entry = (name: string) => join(import.meta.dirname, 'support', name);
const { publicKey, privateKey } = await generateKeyPair('ES256');
const keySet = JSON.stringify({ keys: [await exportJWK(publicKey)] });
const issuer = await listen((_, response) => response.end(keySet));

const rig = await startRig({
  stack(stack) {
    const encryptionKey = new Key(stack, 'DataKey');
    const server = new A2AServer(stack, 'Agent', {
      entry: entry('every-feature-agent.ts'),
      auth: AgentAuth.anyOf(
        AgentAuth.apiKey({
          callers: ['ada'],
          directory: Secret.fromSecretNameV2(stack, 'Keys', 'more-keys'),
        }),
        AgentAuth.jwt({ issuer: issuer.url, jwksUrl: issuer.url, audience: ['agent'] }),
      ),
      encryptionKey,
      guardrails: [`arn:aws:bedrock:${REGION}:${ACCOUNT}:guardrail/abc123`],
      secrets: { CRM_TOKEN: new Secret(stack, 'CrmToken', { encryptionKey }) },
      signingKeys: ['New', 'Old'].map((name) => CardSigningKey.generate(name)),
      tracing: true,
    });

    const restApi = new RestApi(stack, 'Shared', {
      endpointTypes: [EndpointType.REGIONAL],
      cloudWatchRole: false,
    });
    const { table, bucket } = server.storage;
    const shared = {
      entry: entry('who-calls-agent.ts'),
      restApi,
      table,
      bucket,
      workspace: false,
      models: [],
    };
    server.connect(
      'by-role',
      new A2AServer(stack, 'ByRole', { ...shared, basePath: 'team/by-role', auth: AgentAuth.iam() }),
    );
    const handler = new Function(stack, 'Check', {
      runtime: Runtime.NODEJS_24_X,
      handler: 'index.authorizer',
      code: Code.fromAsset(join(import.meta.dirname, '../rig/sample-function')),
    });
    const auth = AgentAuth.custom({
      authorizer: new TokenAuthorizer(stack, 'Authorizer', { handler }),
      securityScheme: { httpAuthSecurityScheme: { scheme: 'Bearer' } },
    });
    new A2AServer(stack, 'ByToken', { ...shared, basePath: 'by-token', auth, cors: { allowOrigins: ['*'] } });
  },
});
rig.secrets.set('more-keys', JSON.stringify({ bo: 'a-key-from-the-directory-0123456789' }));
afterAll(() => Promise.all([rig.close(), issuer.close()]));

const server = rig.server('Agent');
const caller = server.caller({ instance: 'only' });

/** Has the model call one tool with each input in turn, and gives the results, none of which may be an error. */
async function callTool(tool: string, ...inputs: object[]): Promise<string[]> {
  const model = inOrder(...inputs.map((input): Reply => ({ tool, input })), 'Done.');
  const { calls } = scriptModel(rig.bedrock);
  const isOwn = (request) => JSON.stringify(request.toolConfig ?? {}).includes('"name":"graph"');
  rig.bedrock.script = (request, call) => (isOwn(request) ? model(request, call) : 'From a sub-agent.');
  expect(answerOf(await caller.send(`use ${tool}`))).toBe('Done.');
  const results = calls().flatMap(({ toolResults }) => toolResults);
  expect(results.filter(({ status }) => status === 'error')).toEqual([]);
  return results.map(({ text }) => text);
}

describe('a server with every feature', () => {
  const topology = { nodes: [{ id: 'n', system_prompt: 'Help.' }] };
  const tasks = [{ task_id: 't', description: 'Go.' }];
  it.each<[string, object[], string]>([
    [
      'mem0_memory',
      [
        { action: 'store', content: 'Ada likes tea' },
        { action: 'search', query: 'tea' },
      ],
      'Ada likes tea',
    ],
    [
      'graph',
      [
        { action: 'create', graph_id: 'g', topology },
        { action: 'execute', graph_id: 'g', task: 'Go.' },
      ],
      'From a sub-agent.',
    ],
    [
      'workflow',
      [
        { action: 'create', workflow_id: 'w', tasks },
        { action: 'start', workflow_id: 'w' },
      ],
      'From a sub-agent.',
    ],
    ['by_role', [{ message: 'hello' }], `iam:arn:aws:iam::${ACCOUNT}:role/agentrole`],
  ])('runs %s', async (tool, inputs, expected) => {
    expect((await callTool(tool, ...inputs)).at(-1)).toContain(expected);
  });

  it('keeps an agent that sets a temperature on the previous default model', async () => {
    expect(await callTool('older', { message: 'hello' })).toEqual(['From a sub-agent.']);
    expect(rig.bedrock.calls.slice(-2).map(({ request }) => request.modelId)).toEqual([
      'global.anthropic.claude-sonnet-4-6',
      'global.anthropic.claude-sonnet-5-6',
    ]);
  });

  it('gives the agent its secret', async () => {
    const secret = rig.template.all('AWS::SecretsManager::Secret').find(({ path }) => path === 'CrmToken')!;
    expect(await callTool('read_secret', {})).toEqual([rig.secrets.get(secret.arn)]);
  });

  it('admits a key from the directory and a token from the issuer, each to its own tasks', async () => {
    const token = await new SignJWT({ iss: issuer.url, aud: 'agent', sub: 'cy' })
      .setProtectedHeader({ alg: 'ES256' })
      .setExpirationTime('5m')
      .sign(privateKey);
    for (const headers of [
      { 'x-api-key': 'a-key-from-the-directory-0123456789' },
      { Authorization: `Bearer ${token}` },
    ]) {
      const other = new Caller(server.url, { ...headers, 'x-rig-instance': 'only' });
      expect(await other.call('ListTasks', {})).toMatchObject({ tasks: [] });
    }
  });

  it('signs its card', async () => {
    const response = await rig.fetch(rig.outputs.AgentCardUrl, { headers: caller.headers });
    expect(await response.json()).toHaveProperty('signatures.0.signature');
  });

  it('serves every operation, with a task too large for the table', async () => {
    scriptModel(rig.bedrock, { tool: 'ask_caller', input: { question: 'Sure?' } });
    const { id: taskId } = await caller.send('words '.repeat(20_000));
    const { id } = await caller.call('CreateTaskPushNotificationConfig', { taskId, url: issuer.url });
    expect(await caller.call('GetTaskPushNotificationConfig', { taskId, id })).toMatchObject({
      url: issuer.url,
    });
    expect((await caller.call('ListTaskPushNotificationConfigs', { taskId })).configs).toHaveLength(1);
    await caller.call('DeleteTaskPushNotificationConfig', { taskId, id });
    const subscriber = caller.subscribe(taskId);
    await subscriber.task();
    expect(stateOf(await server.caller().cancel(taskId))).toBe('CANCELED');
    await subscriber.ended;
    await expect.poll(async () => (await caller.call('ListTasks', {})).tasks[0].id).toBe(taskId);
  });

  it('has a wake-up delivered again soon when the worker can neither serve nor postpone it', async () => {
    scriptModel(rig.bedrock, 'In the end.');
    const retried = () => rig.calls.some(({ action }) => action === 'sqs:ChangeMessageVisibility');
    onTestFinished(
      rig.intercept(({ action, instance }) => {
        const cutOff = !retried() && server.worker.instances.includes(instance!);
        return cutOff && /^dynamodb:|^sqs:SendMessage/.test(action) ? 'unreachable' : undefined;
      }),
    );
    const { id } = await caller.submit('later');
    expect(answerOf(await settled(caller, id))).toBe('In the end.');
    expect(retried()).toBe(true);
  });

  it('lets an operator send a dead letter back, and erase a context', async () => {
    const { input } = rig.calls.find(({ action }) => action === 'sqs:SendMessage')!;
    const arn = server.api.resource.properties.Environment.Variables.A2A_DEAD_LETTER_QUEUE;
    const QueueUrl = input.QueueUrl.replace(/[^/]+$/, arn.split(':').at(-1));
    const sqs = new SQSClient({ endpoint: rig.aws.url, useQueueUrlAsEndpoint: false });
    await sqs.send(new SendMessageCommand({ QueueUrl, MessageBody: input.MessageBody }));
    const admin = async (method: string, path: string) =>
      (await fetch(`${server.url}admin/${path}`, { method, headers: caller.headers })).json();
    expect(await admin('POST', 'dead-letters:redrive')).toEqual({ messages: 1 });

    scriptModel(rig.bedrock, 'Noted.');
    const { contextId } = await caller.send('a secret');
    expect(await admin('DELETE', `callers/ada/contexts/${contextId}`)).toMatchObject({ tasks: 1 });
  });
});

describe('servers under paths of one API', () => {
  it.each(['ByRole', 'ByToken'])('show their card to anyone, and nothing else (%s)', async (id) => {
    const { publicUrl } = rig.server(id);
    const card: any = await (await rig.fetch(rig.outputs[`${id}CardUrl`])).json();
    expect(card.supportedInterfaces[0].url).toBe(publicUrl);
    const { status } = await rig.server(id).caller().post('ListTasks', {});
    expect([401, 403]).toContain(status);
  });

  it("take the caller from the user's authorizer, which a browser's preflight passes by", async () => {
    const presenting = (Authorization: string) =>
      rig.server('ByToken').caller({ headers: { Authorization } });
    expect(answerOf(await presenting('open sesame').send('hi'))).toMatch(/^Called by authorizer:.*ali/);
    await expect(presenting('open barley').send('hi')).rejects.toMatchObject({ status: 403 });
    const headers = { Origin: 'https://app.example.com', 'Access-Control-Request-Method': 'POST' };
    const preflight = await fetch(rig.server('ByToken').url, { method: 'OPTIONS', headers });
    expect([preflight.ok, preflight.headers.has('access-control-allow-origin')]).toEqual([true, true]);
  });
});

describe('after all of that', () => {
  it('no call was one that IAM or Bedrock would refuse', async () => {
    // The question of `ask_caller` went to the guardrail by itself.
    expect(rig.calls.map(({ action }) => action)).toContain('bedrock:ApplyGuardrail');
    expect(await rig.denied()).toEqual([]);
    expect(rig.bedrock.calls.flatMap(({ refusals }) => refusals)).toEqual([]);
  });

  it('every granted action was used, or has a stated reason', () => {
    const unused = rig.unusedGrants();
    expect(unused['Agent/Role']).toEqual(Object.keys(GRANTED_THOUGH_UNUSED));
    expect(unused['Agent/Workspace/Role']).toEqual([]);
  });
});
