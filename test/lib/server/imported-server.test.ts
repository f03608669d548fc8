import { CfnParameter, Stack } from 'aws-cdk-lib';
import { describe, expect, it } from 'vitest';
import { A2AServer, AgentAuth, AgentCredential } from '../../../lib/index.ts';
import { addServer, newRole, newStack, read, regionalApi, secretNamed } from '../stacks.ts';

const URL_OF_API = 'https://abc123.execute-api.us-west-2.amazonaws.com/prod/';
const DOMAIN = 'https://orders.example.com/';

const imported = (attributes, stack: Stack = newStack()) =>
  A2AServer.fromAttributes(stack, 'Orders', attributes);
const connectionsOf = (stack: Stack) => JSON.parse(read(stack).variables().A2A_CONNECTIONS);

it('adds nothing to its stack', () => {
  const stack = newStack();
  newRole(stack, 'Other');
  imported({ url: URL_OF_API, iam: { restApiId: 'abc123' }, serverId: 'orders' }, stack);
  const { Resources, Outputs } = read(stack).json;
  expect([Object.keys(Resources).length, Outputs]).toEqual([1, undefined]);
});

it('ends its address in one slash, also when part of it is only known at deployment', () => {
  const stack = newStack();
  const late = new CfnParameter(stack, 'Late').valueAsString;
  const urls = ['https://orders.example.com', DOMAIN, `https://${late}/prod`, late].map(
    (url, index) => A2AServer.fromAttributes(stack, `Server${index}`, { url }).url,
  );
  expect(urls).toEqual([DOMAIN, DOMAIN, `https://${late}/prod/`, late]);
  expect(imported({ url: DOMAIN }).cardUrl).toBe(`${DOMAIN}.well-known/agent-card.json`);
});

it.each([
  ['its own API', () => ({}), {}],
  [
    'a shared API',
    (stack) => ({ restApi: regionalApi(stack), basePath: '/agents/orders/' }),
    { stageName: 'v1', basePath: '/agents/orders/' },
  ],
])('grants, connects and measures as the server itself does, on %s', (_, props, routes) => {
  const stack = newStack();
  const own = addServer(stack, { auth: AgentAuth.iam(), ...props(stack) }, 'Own');
  const { url, serverId, restApi } = own;
  const copy = imported({ url, serverId, iam: { restApiId: restApi.restApiId, ...routes } }, stack);
  own.grantInvoke(newRole(stack, 'First'));
  copy.grantInvoke(newRole(stack, 'Second'));
  addServer(stack).connect('orders', copy);
  addServer(stack, {}, 'Direct').connect('orders', own);

  const { allowed, variables } = read(stack);
  const expected = allowed('execute-api:Invoke', 'First');
  expect(expected).not.toEqual([]);
  expect(allowed('execute-api:Invoke', 'Second')).toEqual(expected);
  expect(allowed('execute-api:Invoke')).toEqual(expected);
  expect(variables().A2A_CONNECTIONS).toBe(variables('Direct').A2A_CONNECTIONS);
  expect(copy.cardUrl).toBe(own.cardUrl);
  expect(copy.metric('LockWait').toMetricConfig()).toEqual(own.metric('LockWait').toMetricConfig());
});

describe('in another account and region', () => {
  const stack = newStack();
  const place = { account: '222222222222', region: 'eu-west-1' };
  const orders = imported({ url: DOMAIN, iam: { restApiId: 'abc123' }, serverId: 'orders', ...place }, stack);
  addServer(stack).connect('orders', orders);

  it('is signed for and granted there', () => {
    expect(connectionsOf(stack)).toEqual({
      orders: { url: DOMAIN, auth: { type: 'iam', region: 'eu-west-1' } },
    });
    expect(read(stack).allowed('execute-api:Invoke')).toEqual(
      ['GET', 'POST', 'DELETE'].map(
        (method) => `arn:aws:execute-api:eu-west-1:222222222222:abc123/prod/${method}/*`,
      ),
    );
  });

  it('has its metrics there, so that an alarm which could never fire is refused', () => {
    const metric = orders.metric('TasksFailed');
    expect(metric).toMatchObject({ dimensions: { server: 'orders' }, statistic: 'Sum', ...place });
    expect(() => metric.createAlarm(newStack(), 'Failures', { threshold: 1, evaluationPeriods: 1 })).toThrow(
      /Cannot create an Alarm in region/,
    );
  });
});

it('is called with the key in its secret, unless connect is given a credential', () => {
  const stack = newStack();
  const orders = imported({ url: DOMAIN, apiKeySecret: secretNamed(stack, 'key') }, stack);
  const support = addServer(stack);
  support.connect('keyed', orders);
  support.connect('bearer', orders, AgentCredential.bearer({ secret: secretNamed(stack, 'token') }));

  expect(connectionsOf(stack)).toEqual({
    keyed: { url: DOMAIN, auth: { type: 'apiKey', secretArn: 'key' } },
    bearer: { url: DOMAIN, auth: { type: 'bearer', secretArn: 'token' } },
  });
  expect(read(stack).allowed('secretsmanager:GetSecretValue')).toContain(
    'arn:aws:secretsmanager:us-west-2:111111111111:secret:key-??????',
  );
});

it('names the attribute that an operation lacks', () => {
  const stack = newStack();
  const orders = imported({ url: DOMAIN }, stack);
  expect(() => orders.grantInvoke(newRole(stack, 'Caller'))).toThrow(
    "grantInvoke() needs the attribute 'iam' of Test/Orders; give it to A2AServer.fromAttributes().",
  );
  expect(() => orders.metric('TasksFailed')).toThrow(/needs the attribute 'serverId'/);
  expect(() => addServer(stack).connect('orders', orders)).toThrow(
    /needs the attribute 'iam' or 'apiKeySecret'/,
  );
});

it.each<[RegExp, object]>([
  [/'url' is missing/, {}],
  [/'url' is 'http:\/\/example.com'; give an https/, { url: 'http://example.com' }],
  [/'apiKey' is no attribute/, { url: DOMAIN, apiKey: 'x' }],
  [/'iam.stage' is no attribute/, { url: DOMAIN, iam: { restApiId: 'abc123', stage: 'v1' } }],
  [/'iam.restApiId' is missing/, { url: DOMAIN, iam: {} }],
  [/'iam.basePath' is '\*'/, { url: DOMAIN, iam: { restApiId: 'abc123', basePath: '*' } }],
  [
    /a server with IAM takes no key/,
    { url: DOMAIN, iam: { restApiId: 'abc123' }, apiKeySecret: secretNamed(newStack(), 'key') },
  ],
  [/'iam.restApiId' is 'other', but 'url' has 'abc123'/, { url: URL_OF_API, iam: { restApiId: 'other' } }],
  [
    /'iam.stageName' is 'prod', but 'url' has 'v1'/,
    { url: URL_OF_API.replace('prod', 'v1'), iam: { restApiId: 'abc123' } },
  ],
  [
    /'iam.basePath' is '', but 'url' has 'agents\/orders'/,
    { url: `${URL_OF_API}agents/orders/`, iam: { restApiId: 'abc123' } },
  ],
  [
    /'region' is 'us-west-2', but 'url' has 'eu-west-1'/,
    { url: URL_OF_API.replace('us-west-2', 'eu-west-1'), region: 'us-west-2' },
  ],
  [/'iam.restApiId' is '\*'/, { url: DOMAIN, iam: { restApiId: '*' } }],
  [/'iam.stageName' is ''/, { url: DOMAIN, iam: { restApiId: 'abc123', stageName: '' } }],
  [/'account' is 'abc'/, { url: DOMAIN, account: 'abc' }],
  [/'region' is 'moon'/, { url: DOMAIN, region: 'moon' }],
  [/'url' is the card's address/, { url: `${URL_OF_API}.well-known/agent-card.json` }],
  [/'apiKeySecret' is not a secret/, { url: DOMAIN, apiKeySecret: 'orders-key' }],
])('refuses its attributes with %s', (problem, attributes) => {
  expect(() => imported(attributes)).toThrow(problem);
});

it.each([
  ['in another region', () => newStack()],
  ['whose region is not known', () => new Stack(newStack().node.root, 'Anywhere')],
])("takes the region from API Gateway's address, in a stack %s", (_, makeStack) => {
  const stack = makeStack();
  const url = URL_OF_API.replace('us-west-2', 'eu-west-1');
  const orders = imported({ url, iam: { restApiId: 'abc123' }, serverId: 'orders' }, stack);
  addServer(stack).connect('orders', orders);

  const { allowed, variables } = read(stack);
  expect(JSON.stringify(allowed('execute-api:Invoke'))).toContain(':execute-api:eu-west-1:');
  expect(JSON.parse(variables().A2A_CONNECTIONS).orders.auth.region).toBe('eu-west-1');
  expect(orders.metric('TasksFailed').region).toBe('eu-west-1');
});
