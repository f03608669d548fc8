import { join } from 'node:path';
import { A2AServer, type A2AServerProps, AgentAuth } from 'a2a-cdk';
import { AuthorizationType, EndpointType, RestApi, TokenAuthorizer } from 'aws-cdk-lib/aws-apigateway';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Code, Function, Runtime } from 'aws-cdk-lib/aws-lambda';
import { Sha256 } from '@smithy/core/checksum';
import { SignatureV4 } from '@smithy/signature-v4';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { Caller, stateOf } from '../rig/caller.ts';
import { listen } from '../rig/loopback.ts';
import { startRig } from '../rig/rig.ts';
import { xray } from '../rig/services/xray.ts';
import { REGION } from '../rig/template.ts';
import { scriptModel } from './support/conversation.ts';
import { outcomesOf, planOf, postTo, STEPS_AGENT } from './support/plans.ts';
import { startProbe } from './support/probe.ts';

const { publicKey, privateKey } = await generateKeyPair('ES256');
const keySet = JSON.stringify({ keys: [await exportJWK(publicKey)] });
const [probe, issuer] = await Promise.all([startProbe(), listen((_, response) => response.end(keySet))]);
const token = await new SignJWT({ iss: issuer.url, aud: 'agent', sub: 'cy' })
  .setProtectedHeader({ alg: 'ES256' })
  .setExpirationTime('15m')
  .sign(privateKey);

const spans: string[] = [];
const rig = await startRig({
  stack(stack) {
    const add = (id: string, props: Partial<A2AServerProps>) =>
      new A2AServer(stack, id, { entry: STEPS_AGENT, workspace: false, tracing: true, ...props });
    add('ByKey', { accessLogs: true });
    add('ByJwt', {
      auth: AgentAuth.jwt({ issuer: issuer.url, jwksUrl: issuer.url, audience: ['agent'] }),
      basePath: 'orders',
    });
    // Its owner closes every method by default.
    const restApi = new RestApi(stack, 'Shared', {
      endpointTypes: [EndpointType.REGIONAL],
      cloudWatchRole: false,
      defaultMethodOptions: { authorizationType: AuthorizationType.IAM },
    });
    add('ByRole', { restApi, basePath: 'team/by-role', auth: AgentAuth.iam() }).grantInvoke(
      new Role(stack, 'CallerRole', { assumedBy: new AccountRootPrincipal() }),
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
    add('ByAuthorizer', { restApi, basePath: 'by-authorizer', auth });
  },
  environment: { PROBE_URL: probe.url, POWERTOOLS_LOG_LEVEL: 'DEBUG' },
  services: {
    xray: {
      ...xray,
      answer(request) {
        spans.push(request.body.toString('latin1'));
        return xray.answer(request);
      },
    },
  },
});
afterAll(() => Promise.all([rig.close(), probe.close(), issuer.close()]));

const secrets: string[] = [];
/** Every response that a caller or a sender got, with its headers. */
const responses: Promise<string>[] = [];

async function wholeOf(response: Response): Promise<string> {
  const headers = [...response.headers].filter(([name]) => name !== 'date');
  return JSON.stringify([response.status, headers, await response.text()]);
}

function keep(response: Response): Response {
  responses.push(wholeOf(response.clone()));
  return response;
}

/** Keeps its responses, and signs if it has a signer. */
class WatchedCaller extends Caller {
  signer?: SignatureV4;

  override async post(method: string, params: unknown): Promise<Response> {
    const { host, hostname, pathname: path } = new URL(this.url);
    const request = {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'a2a-version': '1.0', host, ...this.headers },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
    };
    const signed = await this.signer?.sign({ ...request, protocol: 'http:', hostname, path });
    return keep(await fetch(this.url, { ...request, headers: (signed ?? request).headers }));
  }
}

function callerOf(id: string): Caller {
  const Authorization = { ByJwt: `Bearer ${token}`, ByAuthorizer: 'open sesame' }[id];
  const { url, headers } = rig.server(id).caller({ headers: Authorization ? { Authorization } : {} });
  const caller = new WatchedCaller(url, headers);
  if (id === 'ByRole') {
    const credentials = rig.credentialsOf('CallerRole');
    caller.signer = new SignatureV4({ service: 'execute-api', region: REGION, credentials, sha256: Sha256 });
  }
  return caller;
}

async function addressOf(plan: ReturnType<typeof planOf>, answer?: string): Promise<string> {
  const { detail: url } = await plan.finish('address', answer);
  secrets.push(url.split('/').at(-1));
  return url;
}

async function openCallback(caller: Caller, timeoutSeconds?: number) {
  const plan = planOf(probe, { callback: { timeoutSeconds } }, { step: 'after' });
  const { id } = await caller.submit(plan.parts);
  return { ...plan, id, url: await addressOf(plan) };
}

const post = async (url: string, body: unknown = {}) => keep(await postTo(url, body));

describe.each(['ByKey', 'ByJwt', 'ByRole', 'ByAuthorizer'])('a callback of the server %s', (id) => {
  it('takes one post with no credential, and refuses every other alike', async () => {
    const { publicUrl, url } = rig.server(id);
    const caller = callerOf(id);
    expect([401, 403]).toContain((await new Caller(url).post('ListTasks', {})).status);
    const expired = await openCallback(caller, 1);
    const used = await openCallback(caller);
    const canceled = await openCallback(caller);
    const folder = `${publicUrl}.well-known/a2a-callbacks/`;
    expect(used.url.replace(/[\w-]{43}$/, '')).toBe(folder);

    // Neither a link preview nor a bad body uses the address up.
    expect(keep(await rig.fetch(used.url)).ok).toBe(false);
    expect(keep(await rig.fetch(used.url, { method: 'POST', body: '{' })).status).toBe(400);
    expect((await post(used.url, 'x'.repeat(1024 * 1024))).status).toBe(413);
    expect((await post(used.url, { parcel: 'é' })).status).toBe(202);
    expect(stateOf(await caller.cancel(canceled.id))).toBe('CANCELED');
    await expired.started('after');

    // The tasks of the first two are still running, in their last step.
    const addresses = [used.url, expired.url, canceled.url, folder + 'A'.repeat(43), `${folder}short`];
    const refusals: string[] = [];
    for (const address of addresses) refusals.push(await wholeOf(await post(address)));
    await Promise.all([used.finish('after'), expired.finish('after')]);
    expect(await outcomesOf(caller, used.id)).toEqual([{ parcel: 'é' }, 'after']);
    expect(await outcomesOf(caller, expired.id)).toEqual(['CallbackTimeout', 'after']);
    refusals.push(await wholeOf(await post(used.url)));
    expect([...new Set(refusals)]).toEqual([expect.stringMatching(/^\[404,/)]);

    await expect
      .poll(async () => (await caller.call('ListTasks', { includeArtifacts: true })).tasks)
      .toHaveLength(3);
  });
});

describe('a callback', () => {
  const caller = callerOf('ByKey');

  it("of a tool reaches its task's stream and the model with no secret", async () => {
    const plan = planOf(probe, { callback: {} });
    scriptModel(rig.bedrock, { tool: 'follow_plan', input: plan.input }, 'Sent.');
    const stream = caller.stream('order', { contextId: 'tool' });
    expect((await post(await addressOf(plan), 'posted')).status).toBe(202);
    await stream.ended;
    expect(stateOf(stream.events.at(-1))).toBe('COMPLETED');
    expect(rig.bedrock.calls.at(-1)!.toolResults).toMatchObject([{ text: '["posted"]' }]);
  });

  it('is refused once its task has failed, with an error that quotes the address', async () => {
    const plan = planOf(probe, { callback: {} });
    const sent = caller.send(plan.parts);
    const url = await addressOf(plan, 'refuse');
    expect(stateOf(await sent)).toBe('FAILED');
    expect((await post(url)).status).toBe(404);
  });

  it('is unknown to another server, and asks for a retry while the store is down', async () => {
    const { url, id, finish } = await openCallback(caller);
    const elsewhere = url.replace(rig.server('ByKey').publicUrl, rig.server('ByJwt').publicUrl);
    expect((await post(elsewhere)).status).toBe(404);
    const restore = rig.intercept(({ action, instance }) =>
      action.startsWith('dynamodb:') && rig.server('ByKey').api.instances.includes(instance!)
        ? 'unavailable'
        : undefined,
    );
    onTestFinished(restore);
    expect((await post(url, 'lost')).status).toBe(503);
    restore();
    expect((await post(url, 'sent again')).status).toBe(202);
    await finish('after');
    expect(await outcomesOf(caller, id)).toEqual(['sent again', 'after']);
  });
});

describe('after all of that', () => {
  it('no secret is in a log, a span, a response, a wake-up or a prompt', async () => {
    await Promise.all(rig.functions.flatMap(({ invocations }) => invocations.map(({ done }) => done)));
    const places = {
      logs: rig.logs.map(({ line }) => line).join('\n'),
      spans: spans.join('\n'),
      responses: (await Promise.all(responses)).join('\n'),
      wakeUps: JSON.stringify(
        rig.calls.filter(({ action }) => action.startsWith('sqs:')).map(({ input }) => input),
      ),
      prompts: JSON.stringify(rig.bedrock.calls.map(({ request }) => request)),
    };
    expect(places.spans).toContain('step address');
    expect(places.logs).toContain('Could not read the journal');
    expect(secrets).toHaveLength(15);
    const leaks = Object.entries(places).filter(([, text]) =>
      secrets.some((secret) => text.includes(secret)),
    );
    expect(leaks.map(([place]) => place)).toEqual([]);
  });

  it("the access log names a request's route, and not its path", () => {
    const formats = rig.template
      .all('AWS::ApiGateway::Stage')
      .flatMap(({ properties }) => properties.AccessLogSetting?.Format ?? []);
    expect(formats).toEqual([expect.stringContaining('$context.resourcePath')]);
    expect(formats[0]).not.toMatch(/\$context\.path|\$input|\$method/);
  });

  it('no call was one that IAM would refuse', async () => {
    expect(await rig.denied()).toEqual([]);
  });
});
