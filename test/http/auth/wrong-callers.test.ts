// Every operation, over both bindings, against every kind of caller that must not reach Alice's task.
import { afterAll, describe, expect, it } from 'vitest';
import { anyAuthenticator } from '../../../lambda/http/auth/any-of.ts';
import { apiKeyAuthenticator } from '../../../lambda/http/auth/api-key.ts';
import type { Authenticator, GatewayIdentity } from '../../../lambda/http/auth/authenticator.ts';
import {
  authorizerAuthenticator,
  iamAuthenticator,
  mutualTlsAuthenticator,
} from '../../../lambda/http/auth/gateway.ts';
import { jwtAuthenticator } from '../../../lambda/http/auth/jwt.ts';
import { BINDINGS, type Method, METHODS, startApp, userMessage } from '../harness.ts';
import { AUDIENCE, bearer, newKey, startIssuer, unsigned } from './issuer.ts';

const [issuer, secondIssuer] = await Promise.all([startIssuer(), startIssuer()]);
afterAll(() => Promise.all([issuer.close(), secondIssuer.close()]));

type Credential = { headers?: Record<string, string>; gateway?: GatewayIdentity };
const key = (value: string): Credential => ({ headers: { 'x-api-key': value } });
const token = async (claims = {}, from = issuer, signer?): Promise<Credential> => ({
  headers: bearer(await from.token({ scope: 'agent', ...claims }, signer)),
});
const role = (account: string, name: string, session = 'alice'): Credential => ({
  gateway: { userArn: `arn:aws:sts::${account}:assumed-role/${name}/${session}` },
});
const poolUser = (cognitoIdentityId: string): Credential => ({
  gateway: { ...role('111', 'alice', 'CognitoIdentityCredentials').gateway, cognitoIdentityId },
});
const certificate = (subjectDN: string, issuerDN = 'CN=ca', serialNumber = '1'): Credential => ({
  gateway: { clientCertificate: { subjectDN, issuerDN, serialNumber } },
});
const principal = (principalId: string): Credential => ({ gateway: { authorizer: { principalId } } });

/** Each scheme's Alice, and then the same Alice with a renewed credential. */
const OWNERS: Record<string, [Credential, Credential]> = {
  'an API key': [key('alice-1'), key('alice-2')],
  'a token': [await token(), await token({ jti: 'later' })],
  'a role': [role('111', 'alice', 'one'), role('111', 'alice', 'two')],
  'an identity pool': [poolUser('alice'), poolUser('alice')],
  'a certificate': [certificate('alice'), certificate('alice', 'CN=ca', '2')],
  'an authorizer': [principal('alice'), principal('alice')],
};

const STRANGERS: Record<string, Credential> = {
  'another key': key('bob'),
  'another subject': await token({ sub: 'bob' }),
  'the same subject of another issuer': await token({}, secondIssuer),
  'another role whose session has her name': role('111', 'bob'),
  'the same role of another account': role('222', 'alice'),
  'a user with the name of her role': { gateway: { userArn: 'arn:aws:iam::111:user/alice' } },
  'another user of her identity pool': poolUser('bob'),
  'another certificate': certificate('bob'),
  'the same subject of another authority': certificate('alice', 'CN=other'),
  'another principal': principal('bob'),
  "a principal named like her role's id": principal('iam:arn:aws:iam::111:role/alice'),
};

const REFUSED: Record<string, [Credential, number]> = {
  'no credential': [{}, 401],
  'a wrong key': [key('guess'), 401],
  'an expired token': [await token({ exp: 1 }), 401],
  'an unsigned token': [{ headers: bearer(unsigned(await issuer.token({ scope: 'agent' }))) }, 401],
  'a token signed by a stranger': [await token({}, issuer, await newKey()), 401],
  'a token for another audience': [await token({ aud: 'https://other.test' }), 401],
  'a token without the scope': [await token({ scope: 'other' }), 403],
  'a certificate with no subject': [certificate(''), 403],
  'an authorizer that named nobody': [{ gateway: { authorizer: {} } }, 401],
};

const everyScheme = anyAuthenticator(
  apiKeyAuthenticator({ alice: ['alice-1', 'alice-2'], bob: 'bob' }),
  ...[issuer, secondIssuer].map(({ url }) =>
    jwtAuthenticator({ issuer: url, audience: [AUDIENCE], scopes: ['agent'] }),
  ),
  iamAuthenticator(),
  mutualTlsAuthenticator(),
  authorizerAuthenticator({ httpAuthSecurityScheme: { scheme: 'Bearer' } }),
);

/** Alice has a paused task with a webhook, a second task, and a note in her context's state. */
async function alicesServer(binding: (typeof BINDINGS)[number], alice: Credential) {
  let gateway: GatewayIdentity | undefined;
  const authenticator: Authenticator = {
    ...everyScheme,
    authenticate: (request) => everyScheme.authenticate(request, gateway),
  };
  const app = startApp(
    {
      extendedCard: (caller) => ({ description: caller.id }),
      async execute(turn) {
        if (turn.text === 'ask') turn.askForInput('Which one?');
        if (turn.text === 'plum') await turn.state.set('word', 'plum');
        return JSON.stringify([turn.state.get('word'), turn.referencedTasks, turn.contextKey]);
      },
    },
    { authenticator },
  ).over(binding);
  const open = (who: Credential, method: Method, params?: object) => {
    gateway = who.gateway;
    return app.open(method, params, { 'x-api-key': undefined, ...who.headers });
  };
  const call = async (...args: Parameters<typeof open>) => app.read(await open(...args));
  const send = async (who: Credential, text: string, fields = {}) =>
    (await call(who, 'SendMessage', { message: userMessage(text, { contextId: 'c1', ...fields }) })).task;

  const done = await send(alice, 'plum');
  const paused = await send(alice, 'ask');
  const url = 'https://hooks.example.com/a2a';
  await call(alice, 'CreateTaskPushNotificationConfig', { taskId: paused.id, id: 'hook', url });
  const paramsFor = (taskId: string): Record<Method, object> => ({
    SendMessage: { message: userMessage('this one', { taskId }) },
    SendStreamingMessage: { message: userMessage('this one', { taskId }) },
    GetTask: { id: taskId },
    CancelTask: { id: taskId },
    SubscribeToTask: { id: taskId },
    CreateTaskPushNotificationConfig: { taskId, id: 'hook', url: `${url}/stolen` },
    GetTaskPushNotificationConfig: { taskId, id: 'hook' },
    ListTaskPushNotificationConfigs: { taskId },
    DeleteTaskPushNotificationConfig: { taskId, id: 'hook' },
    ListTasks: { contextId: 'c1' },
    GetExtendedAgentCard: {},
  });
  const view = async (who: Credential) => [
    await call(who, 'GetTask', { id: paused.id }),
    await call(who, 'ListTaskPushNotificationConfigs', { taskId: paused.id }),
  ];
  return { open, call, send, done, paused, paramsFor, view };
}

const ON_A_TASK = METHODS.filter((method) => method !== 'ListTasks' && method !== 'GetExtendedAgentCard');
const answerOf = (task: any) => JSON.parse(task.artifacts[0].parts[0].text);

describe.each(BINDINGS)('%s', (binding) => {
  it.each(Object.entries(REFUSED))('refuses every operation with %s', async (_, [credential, status]) => {
    const [alice] = OWNERS['an API key'];
    const { open, paramsFor, paused, view } = await alicesServer(binding, alice);
    const before = await view(alice);
    for (const method of METHODS) {
      const response = await open(credential, method, paramsFor(paused.id)[method]);
      expect({ method, status: response.status }).toEqual({ method, status });
    }
    expect(await view(alice)).toEqual(before);
  });

  it.each(Object.entries(OWNERS))(
    'hides the tasks of %s from every other caller',
    async (scheme, [alice, renewed]) => {
      const { call, send, done, paused, paramsFor, view } = await alicesServer(binding, alice);
      const before = await view(alice);
      const { nextPageToken: pageToken } = await call(alice, 'ListTasks', { pageSize: 1 });
      const { description: alicesCard } = await call(alice, 'GetExtendedAgentCard');
      const namesakes = Object.entries(OWNERS).flatMap(([other, [credential]]) =>
        other === scheme ? [] : [[`her name in ${other}`, credential] as const],
      );

      for (const [who, stranger] of [...Object.entries(STRANGERS), ...namesakes]) {
        for (const method of ON_A_TASK) {
          const outcome = await call(stranger, method, paramsFor(paused.id)[method]).catch(
            (error) => error.reason,
          );
          expect({ who, method, outcome }).toEqual({ who, method, outcome: 'TASK_NOT_FOUND' });
        }
        expect(await call(stranger, 'ListTasks', { contextId: 'c1' })).toMatchObject({
          tasks: [],
          totalSize: 0,
        });
        await expect(call(stranger, 'ListTasks', { pageSize: 1, pageToken })).rejects.toMatchObject({
          field: 'pageToken',
        });
        expect((await call(stranger, 'GetExtendedAgentCard')).description).not.toBe(alicesCard);

        const [word, referenced, contextKey] = answerOf(
          await send(stranger, 'recall', { referenceTaskIds: [done.id] }),
        );
        expect({ who, word, referenced }).toEqual({ who, word: null, referenced: [] });
        expect(contextKey).not.toBe(answerOf(done)[2]);
      }
      expect(await view(renewed)).toEqual(before);
      const [, referenced] = answerOf(await send(renewed, 'recall', { referenceTaskIds: [done.id] }));
      expect(referenced).toEqual([
        { id: done.id, state: 'completed', text: done.artifacts[0].parts[0].text },
      ]);
    },
  );
});
