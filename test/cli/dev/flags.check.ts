import { A2AAgent } from 'a2a-cdk/client';
import { defineAgent, serve } from 'a2a-cdk/runtime';
import { expect, it, onTestFinished } from 'vitest';
import { bearer, startIssuer } from '../../http/auth/issuer.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { startDev } from './start-dev.ts';

const agentFile = (name: string, answer: string) => `import { A2AAgent } from 'a2a-cdk/client';
import { defineAgent } from 'a2a-cdk/runtime';
export default defineAgent({ name: '${name}', description: 'A sample.', execute: async () => ${answer} });`;

it('holds tokens to the client, scope and signing keys given, and admits a key beside them', async () => {
  const issuer = await startIssuer();
  onTestFinished(() => issuer.close());
  const dev = await startDev(scratchFolder({ 'agent.ts': agentFile('one', "'Hi'") }), [
    ...['--jwt-issuer', issuer.url, '--jwks-url', `${issuer.url}/keys`],
    ...['--jwt-client-id', 'web', '--jwt-client-id', 'phone', '--jwt-scope', 'ask'],
    ...['--api-key', 'bob=sesame'],
  ]);
  const statusWith = async (claims: object) => {
    const headers = { ...bearer(await issuer.token(claims)), 'a2a-version': '1.0' };
    return (await fetch(`${dev.url}tasks`, { headers })).status;
  };

  expect(await statusWith({ client_id: 'web', scope: 'ask' })).toBe(200);
  expect(await statusWith({ client_id: 'phone', scope: 'read ask' })).toBe(200);
  expect(await statusWith({ client_id: 'other', scope: 'ask' })).toBe(401);
  expect(await statusWith({ client_id: 'web', scope: 'read' })).toBe(403);
  expect(issuer.requests).toEqual(['/keys']);
  const bob = new A2AAgent({ endpoint: dev.url, auth: { type: 'apiKey', key: 'sesame' } });
  expect((await bob.invoke('Hi')).text).toBe('Hi');
});

it('lists further agents in JSON, and prefers a connection to a URL over the served agent', async () => {
  const elsewhere = await serve(
    defineAgent({ name: 'back', description: 'A sample.', execute: () => 'Elsewhere' }),
    { port: 0, dataDir: scratchFolder(), handleSignals: false },
  );
  onTestFinished(() => elsewhere.close(0));
  const folder = scratchFolder({
    'front.ts': agentFile('front', "(await A2AAgent.connected('back').invoke('Hi')).text"),
    'back.ts': agentFile('back', "'Served'"),
  });

  const dev = await startDev(folder, ['front.ts', 'back.ts', '--json', '--connect', `back=${elsewhere.url}`]);

  const { url, others } = JSON.parse(dev.output());
  const back = `${url}agents/back/`;
  expect(others).toEqual([{ name: 'back', url: back, localUrl: back }]);
  expect((await new A2AAgent({ endpoint: back }).invoke('Hi')).text).toBe('Served');
  expect((await new A2AAgent({ endpoint: url }).invoke('Hi')).text).toBe('Elsewhere');
});
