// An agent calls servers that it knows only by their attributes, with the real bundles.
import { join } from 'node:path';
import { A2AServer, AgentAuth } from 'a2a-cdk';
import { afterAll, expect, it } from 'vitest';
import { answerOf } from '../../rig/caller.ts';
import { startRig } from '../../rig/rig.ts';

const rig = await startRig({
  stack(stack) {
    const server = (id: string, entry: string, props = {}) =>
      new A2AServer(stack, id, { entry: join(import.meta.dirname, entry), workspace: false, ...props });
    const called = '../../e2e/support/who-calls-agent.ts';
    const basePath = 'agents/signed';
    const signed = server('Signed', called, { auth: AgentAuth.iam(), basePath });
    const keyed = server('Keyed', called, { auth: AgentAuth.apiKey({ callers: ['other', 'front'] }) });

    const front = server('Front', 'relay-agent.ts');
    const imports = {
      signed: { url: signed.url, iam: { restApiId: signed.restApi.restApiId, basePath } },
      keyed: { url: keyed.url, apiKeySecret: keyed.apiKeySecret('front') },
    };
    for (const [name, attributes] of Object.entries(imports))
      front.connect(name, A2AServer.fromAttributes(stack, `Imported-${name}`, attributes));
  },
});
afterAll(() => rig.close());

it.each([
  ['signed', /^Called by .*frontrole/],
  ['keyed', /^Called by front$/],
])('calls the %s server, with no call that IAM would refuse', async (name, answer) => {
  expect(answerOf(await rig.server('Front').caller().send(name))).toMatch(answer);
  expect(await rig.denied()).toEqual([]);
});
