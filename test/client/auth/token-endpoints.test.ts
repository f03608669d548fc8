// Token endpoints that refuse what Auth0 and Entra ID refuse, in their words.
import { text } from 'node:stream/consumers';
import { A2AAgent } from 'a2a-cdk/client';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { resolveTarget } from '../../../cli/remote/target.ts';
import { listen } from '../../rig/loopback.ts';
import { cardAt, peerWithCard, PONG } from '../scripted-peer.ts';

const SECRET = 'a~b+c/d';

async function start(grant) {
  const forms = [];
  const issuer = await listen(async (request, response) => {
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    const basic = request.headers.authorization?.slice('Basic '.length);
    forms.push({ ...form, ...(basic && { basic: decodeURIComponent(atob(basic)) }) });
    const [status, body] = grant(forms.at(-1)) ?? [200, { access_token: 'granted', expires_in: '3599' }];
    response.writeHead(status).end(JSON.stringify(body));
  });
  onTestFinished(() => issuer.close());
  const peer = await peerWithCard(cardAt, (_, { headers }) =>
    headers.authorization === 'Bearer granted' ? PONG : (response) => response.sendStatus(401),
  );
  const client = { type: 'oauth', tokenUrl: issuer.url, clientId: 'shop', clientSecret: SECRET };
  return { forms, peer, client, agent: (auth) => peer.agent('', { auth: { ...client, ...auth } }) };
}

describe('Auth0, for an application that posts its secret', () => {
  function auth0({ client_id, client_secret, audience, basic }) {
    if (basic || client_id !== 'shop' || client_secret !== SECRET)
      return [401, { error: 'access_denied', error_description: 'Unauthorized' }];
    if (!audience)
      return [403, { error: 'access_denied', error_description: 'No audience parameter was provided' }];
    return undefined;
  }
  const audience = 'urn:orders';

  it('gives a token for an audience, and is then asked in its own way first', async () => {
    const { agent, forms } = await start(auth0);
    const orders = agent({ audience });
    expect((await orders.invoke('ping')).text).toBe('pong');
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3500_000 });
    onTestFinished(() => void vi.useRealTimers());
    await orders.invoke('ping');
    expect(forms).toHaveLength(2);
    vi.setSystemTime(Date.now() + 60_000);
    await orders.invoke('ping');
    expect(forms.map(({ basic }) => Boolean(basic))).toEqual([true, false, false]);
  });

  it('names a missing audience, and is not asked again for each place of the card', async () => {
    const { agent, forms } = await start(auth0);
    await expect(agent({}).invoke('ping')).rejects.toThrow(
      '(access_denied: No audience parameter was provided)',
    );
    expect(forms).toHaveLength(2);
  });

  it('is reached with a rotated secret', async () => {
    const { agent } = await start(auth0);
    const clientSecret = ({ refresh }) => (refresh ? SECRET : 'old');
    expect((await agent({ audience, clientSecret }).invoke('ping')).text).toBe('pong');
  });

  it("is reached from a stack's connection", async () => {
    const { peer, client } = await start(auth0);
    const auth = { ...client, clientSecret: undefined, value: SECRET, audience };
    vi.stubEnv('A2A_CONNECTIONS', JSON.stringify({ orders: { url: peer.origin, auth } }));
    onTestFinished(() => void vi.unstubAllEnvs());
    expect((await A2AAgent.connected('orders').invoke('ping')).text).toBe('pong');
  });

  it("is reached by the command line's flags", async () => {
    const { peer, client } = await start(auth0);
    const flags = {
      tokenUrl: client.tokenUrl,
      clientId: 'shop',
      clientSecret: SECRET,
      audience,
      timeout: 20,
    };
    expect((await new A2AAgent(await resolveTarget(peer.origin, flags)).invoke('ping')).text).toBe('pong');
    await expect(resolveTarget(peer.origin, { ...flags, tokenUrl: undefined })).rejects.toThrow(
      'need --token-url',
    );
    await expect(resolveTarget(peer.origin, { ...flags, clientId: undefined })).rejects.toThrow(
      'needs --client-id',
    );
  });
});

describe('Entra ID', () => {
  function entra({ basic, client_secret, scope, resource }) {
    const refuse = (status, error, why) => [
      status,
      { error, error_description: `${why}\r\nTrace ID: ${Math.random()}` },
    ];
    if ((client_secret ?? basic.slice('shop:'.length)) !== SECRET)
      return refuse(
        401,
        'invalid_client',
        `AADSTS7000215: Invalid client secret ${client_secret ?? basic.slice(5)}.`,
      );
    if (!resource && !scope?.endsWith('/.default'))
      return refuse(400, 'invalid_scope', 'AADSTS1002012: The scope must end in /.default.');
    return undefined;
  }

  it.each([
    [{ scopes: ['api://orders/.default'] }, { scope: 'api://orders/.default' }],
    [{ resource: 'api://orders' }, { resource: 'api://orders' }],
  ])('gives a token for %j', async (auth, sent) => {
    const { agent, forms } = await start(entra);
    expect((await agent(auth).invoke('ping')).text).toBe('pong');
    expect(forms).toEqual([{ grant_type: 'client_credentials', basic: `shop:${SECRET}`, ...sent }]);
  });

  it.each([
    [{ scopes: ['Orders.Read'] }, '(invalid_scope: AADSTS1002012: The scope must end in /.default.).', 1],
    [{ clientSecret: 'mistyped' }, '(invalid_client: AADSTS7000215: Invalid client secret ….).', 2],
  ])('has its reason for refusing %j passed on, without the secret', async (auth, reason, requests) => {
    const { agent, forms } = await start(entra);
    await expect(agent(auth).invoke('ping')).rejects.toMatchObject({
      code: 'unauthorized',
      message: expect.stringContaining(reason),
    });
    expect(forms).toHaveLength(requests);
  });
});
