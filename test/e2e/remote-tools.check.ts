import { A2AServer, AgentAuth } from 'a2a-cdk';
import { afterAll, expect, it } from 'vitest';
import { stateOf } from '../rig/caller.ts';
import { isAllowed } from '../rig/permissions.ts';
import { startRig } from '../rig/rig.ts';
import { startAgentCoreMock } from '../tools/support/agentcore-mock.ts';
import { startMcpServer } from '../tools/support/mcp-server.ts';
import { NO_CHROMIUM } from '../tools/support/remote-chromium.ts';
import { startShopSite } from '../tools/support/shop-site.ts';

const [agentCore, mcp, site] = await Promise.all([startAgentCoreMock(), startMcpServer(), startShopSite()]);
const rig = await startRig({
  stack: (stack) =>
    new A2AServer(stack, 'Agent', {
      entry: new URL('support/remote-tools-agent.ts', import.meta.url).pathname,
      auth: AgentAuth.apiKey({ callers: ['alice', 'bob'] }),
      bundling: { files: { 'servers/plain.mjs': 'test/tools/support/stdio-server.mjs' } },
    }),
  environment: { MCP_URL: `${mcp.url}/mcp` },
  services: { 'bedrock-agentcore': agentCore.service },
  // The model makes the tool call that the message spells out.
  model: (_, { text, toolResults }) => (toolResults.length > 0 ? 'Done.' : JSON.parse(text)),
});
afterAll(() => Promise.all([rig, agentCore, mcp, site].map((part) => part.close())));

function conversation(name: string, contextId: string, instance: string) {
  return async (tool: string, input: object) => {
    const task = await rig
      .server()
      .caller({ name, instance })
      .send(JSON.stringify({ tool, input }), { contextId });
    const { refusals, toolResults } = rig.bedrock.calls.at(-1)!;
    expect({ state: stateOf(task), refusals }).toEqual({ state: 'COMPLETED', refusals: [] });
    return toolResults[0];
  };
}

const onA = conversation('alice', 'first', 'a');
const onB = conversation('alice', 'first', 'b');
// Both meet the instance that made the state, where a leak through memory would show.
const strangers = [conversation('alice', 'second', 'a'), conversation('bob', 'first', 'a')];

async function expectPrivate(tool: string, input: object, own: RegExp, others: RegExp) {
  expect((await onB(tool, input)).text).toMatch(own);
  for (const stranger of strangers) expect((await stranger(tool, input)).text).toMatch(others);
}

it("keeps code_interpreter's variables for one context, on any instance", async () => {
  await onA('code_interpreter', { language: 'javascript', code: 'secret = 42' });
  await expectPrivate(
    'code_interpreter',
    { language: 'javascript', code: 'console.log(secret)' },
    /^42$/,
    /secret is not defined/,
  );
  expect((await onA('code_interpreter', { action: 'reset' })).text).toContain('has ended');
});

it("keeps mcp_client's session for one context, on any instance", async () => {
  const add = (amount: number) => ({
    action: 'call_tool',
    server: 'counter',
    tool: 'add',
    arguments: { amount },
  });
  await onA('mcp_client', add(40));
  await expectPrivate('mcp_client', add(2), /^total 42$/, /^total 2$/);
});

it("keeps the session behind mcpTools' tools for one context, on any instance", async () => {
  await onA('direct_add', { amount: 40 });
  await expectPrivate('direct_add', { amount: 2 }, /^total 42$/, /^total 2$/);
});

it('runs a stdio server from the bundle for each context, and says when another instance starts it again', async () => {
  await onA('child_add', {});
  expect((await onA('child_add', {})).text).toContain('"total":2');
  await expectPrivate('child_add', {}, /started again.*\n\{"total":1/, /^\{"total":1/);
});

it("keeps mem0_memory's memories for one context, on any instance", async () => {
  await onA('mem0_memory', { action: 'store', content: 'Allergic to peanuts' });
  await expectPrivate(
    'mem0_memory',
    { action: 'search', query: 'peanuts' },
    /Allergic/,
    /^{"memories":\[]}$/,
  );
});

it.each([
  ['graph', { topology: { nodes: [{ id: 'only', system_prompt: 'Help.' }] } }],
  ['workflow', { tasks: [{ task_id: 'only', description: 'Help.' }] }],
])("keeps %s's plans for one context, on any instance", async (tool, plan) => {
  await onA(tool, { action: 'create', [`${tool}_id`]: 'mine', ...plan });
  await expectPrivate(tool, { action: 'list' }, /^mine: created$/, /^There are no/);
});

it('keeps the page and cookies of browser and use_computer for one context, on any instance', async ({
  skip,
}) => {
  skip(Boolean(NO_CHROMIUM), NO_CHROMIUM || undefined);
  await onA('browser', { action: 'navigate', url: `${site.url}/login?name=Ada` });
  await onA('browser', { action: 'click', selector: 'input' });
  await onB('use_computer', { action: 'type', text: 'half done', screenshot: false });
  expect((await onA('browser', { action: 'read' })).text).toContain('half done');
  await expectPrivate(
    'use_computer',
    { action: 'screenshot' },
    /^Screenshot of http/,
    /^Screenshot of about:blank/,
  );
  expect(rig.bedrock.calls.at(-1)!.toolResults[0].content).toContainEqual({
    image: expect.objectContaining({ format: 'png' }),
  });
  await expectPrivate('browser', { action: 'navigate', url: site.url }, /Hello Ada/, /Hello stranger/);

  await onB('use_computer', { action: 'close' });
  expect((await onA('browser', { action: 'navigate', url: site.url })).text).toContain('Hello Ada');
  const permission = { action: 'bedrock-agentcore:ConnectBrowserAutomationStream', resource: '*' };
  for (const key of new Set(agentCore.streamKeys)) {
    expect(await isAllowed(rig.template, rig.aws.identities.get(key)!.role, permission)).toBe(true);
  }
});

it('was allowed every call, and used every AgentCore action that it was granted', async () => {
  expect(await rig.denied()).toEqual([]);
  const unused = Object.values(rig.unusedGrants()).flat();
  // The automation stream does not pass through the rig, and is judged above.
  const unseen = NO_CHROMIUM ? /Browser/ : /AutomationStream/;
  expect(unused.filter((action) => action.startsWith('bedrock-agentcore:') && !unseen.test(action))).toEqual(
    [],
  );
});
