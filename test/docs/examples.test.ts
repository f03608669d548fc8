// Follows the tutorial and every recipe. They share a file so that CDK and the runtime are loaded once.
import { globSync, readFileSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { getRequestListener } from '@hono/node-server';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { A2AAgent } from 'a2a-cdk/client';
import {
  apiKeyAuthenticator,
  createA2AApp,
  defineAgent,
  jwtAuthenticator,
  openAuthenticator,
} from 'a2a-cdk/runtime';
import { Match, Template } from 'aws-cdk-lib/assertions';
// It starts its process in the folder where it was first imported, and a page's folder does not last.
import 'esbuild';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import * as z from 'zod';
import { eventBridgeSender } from '../../lambda/hosts/lambda/event-bridge.ts';
import {
  ANTHROPIC_KEY,
  type AnthropicServer,
  anthropicServer,
} from '../adapters/support/anthropic-server.ts';
import { openAiServer } from '../adapters/support/openai-server.ts';
import { calls, replies, resultsIn } from '../adapters/support/scripts.ts';
import { cli } from '../cli/run-cli.ts';
import { startIssuer } from '../http/auth/issuer.ts';
import { filesHolding } from '../operators/busy-caller.ts';
import { startAwsEndpoint } from '../rig/aws-endpoint.ts';
import { type BedrockMock, inOrder, type Reply, startBedrockMock } from '../rig/bedrock/bedrock-mock.ts';
import { listen } from '../rig/loopback.ts';
import { deniedUses, usesOf } from '../rig/permissions.ts';
import { startRig } from '../rig/rig.ts';
import { startDynamoDb } from '../rig/services/dynamodb.ts';
import { eventBridge } from '../rig/services/event-bridge.ts';
import { startS3AndSqs } from '../rig/services/s3-and-sqs.ts';
import { readTemplate } from '../rig/template.ts';
import { root } from './markdown.ts';
import { Reader } from './reader.ts';
import { closedAfterTest, deployed, dev, devOfSeveral } from './stand-ins.ts';

// One for the whole file, since a client of Bedrock outlives its agent.
let bedrock: BedrockMock;
beforeAll(async () => void (bedrock = await startBedrockMock()));
afterAll(() => bedrock.close());

/** Scripts the default model, so that a page's agent runs as it is written. */
function modelSays(...replies: Reply[]): void {
  vi.stubEnv('AWS_ENDPOINT_URL_BEDROCK_RUNTIME', bedrock.url);
  bedrock.calls.length = 0;
  bedrock.script = inOrder(...replies);
}

// Likewise, since the AI SDK's provider reads its address once.
let claude: AnthropicServer;
beforeAll(async () => void (claude = await anthropicServer(() => [])));
afterAll(() => claude.close());

/** Scripts Anthropic's own API, with a model that makes one call and then answers. */
function claudeUses(call: { tool: string; input: object }, answer: string): void {
  vi.stubEnv('ANTHROPIC_BASE_URL', claude.url).stubEnv('ANTHROPIC_API_KEY', ANTHROPIC_KEY);
  claude.requests.length = 0;
  claude.script = ({ messages }) => [messages.length > 1 ? answer : call];
}

const toolResults = ({ calls } = bedrock) =>
  calls.flatMap((call) => call.toolResults.map(({ text }) => text));
const agentOf = async (reader: Reader, file = 'agent.ts') => (await reader.load(file)).default;

/** The page's stack, and the api function of its server `Agent`. */
async function stackOf(reader: Reader) {
  const template = readTemplate(await reader.synthesize({ bundle: false }), 'http://127.0.0.1:9');
  const { properties } = template
    .all('AWS::Lambda::Function')
    .find((each) => each.path.startsWith('Agent/') && each.properties.Handler === 'index.api')!;
  return { template, role: properties.Role, variables: properties.Environment.Variables };
}

const outputsFor = (url: string, auth: string) => ({ AgentUrl: url, AgentCardUrl: url, AgentAuth: auth });

it('follows the tutorial, from init to an approved refund on the rig', async () => {
  const reader = new Reader('docs/tutorial.md');
  await cli(['init', 'my-agent', '--from', 'https://git.example/team/a2a-cdk.git']);
  const written = (file: string) => readFileSync(`my-agent/${file}`, 'utf8');
  expect(written('app.ts')).toContain("new AgentStack(new App(), 'MyAgent')");
  expect(reader.blocks.map(({ code }) => code)).toContain(`// stack.ts\n${written('stack.ts')}`);

  writeFileSync('first-agent.ts', written('agent.ts'));
  await dev(await agentOf(reader, 'first-agent.ts'));
  await reader.runCommands(1);

  expect((await (await agentOf(reader)).invoke('A-1002')).text).toBe('Order A-1002: processing');
  expect(await reader.runTests('test/refund.test.ts')).toBe(1);

  const model = inOrder(
    { tool: 'find_order', input: { id: 'A-1001' } },
    { tool: 'refund_order', input: { id: 'A-1001' } },
    'Order A-1001 has been refunded.',
  );
  const assembly = await reader.synthesize({ bundle: true });
  const rig = closedAfterTest(await startRig({ stack: { assembly }, model }));
  await deployed(rig.outputs, { [rig.outputs.AgentApiKeySecret]: rig.server().apiKey() });
  vi.stubGlobal('fetch', rig.fetch);
  await reader.runCommands();

  expect(toolResults(rig.bedrock)).toEqual(['Order A-1001: shipped', 'Refunded A-1001.']);
  expect(await rig.denied()).toEqual([]);
  expect(reader.notRun()).toEqual([]);
});

async function refundsOnOpenAi(reader: Reader): Promise<void> {
  const script = replies(calls('refund', 'A-1001'), { text: 'Order A-1001 has been refunded.' });
  const model = closedAfterTest(await openAiServer(script));
  vi.stubEnv('OPENAI_BASE_URL', model.url).stubEnv('OPENAI_API_KEY', 'test');
  await dev(await agentOf(reader));

  await reader.runCommands();

  expect(model.requests.map(resultsIn)).toEqual([[], ['Refunded A-1001.']]);
}

const recipes: Record<string, (reader: Reader) => Promise<void>> = {
  async 'use-an-aws-resource'(reader) {
    const { template, role, variables } = await stackOf(reader);
    const aws = closedAfterTest(await startAwsEndpoint());
    aws.services.dynamodb = closedAfterTest(await startDynamoDb(template));
    vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', aws.url).stubEnv('ORDERS_TABLE', variables.ORDERS_TABLE);
    const Item = { id: { S: 'A-1001' }, status: { S: 'shipped' } };
    await new DynamoDBClient().send(new PutItemCommand({ TableName: variables.ORDERS_TABLE, Item }));
    aws.identities.set(process.env.AWS_ACCESS_KEY_ID!, { role });
    modelSays({ tool: 'find_order', input: { id: 'A-1001' } }, 'Order A-1001 has shipped.');
    await deployed(outputsFor(await dev(await agentOf(reader)), 'none'));

    await reader.runCommands();

    expect(toolResults()).toEqual(['Order A-1001: shipped']);
    expect(aws.calls.at(-1)).toMatchObject({ role, action: 'dynamodb:GetItem' });
    expect(await deniedUses(template, usesOf(aws.calls))).toEqual([]);
  },

  async 'use-another-model'(reader) {
    const { variables } = await stackOf(reader);
    claudeUses({ tool: 'find_order', input: { id: 'A-1001' } }, 'Order A-1001 has shipped.');
    await dev(await agentOf(reader));

    await reader.runCommands();

    expect(JSON.parse(variables.A2A_SECRETS)).toEqual({ ANTHROPIC_API_KEY: 'anthropic-api-key' });
  },

  async 'bring-an-ai-sdk-agent'(reader) {
    claudeUses({ tool: 'refund', input: { order: 'A-1001' } }, 'Order A-1001 has been refunded.');
    await dev(await agentOf(reader));

    await reader.runCommands();

    expect(claude.requests.map((request) => JSON.stringify(request).includes('Refunded A-1001.'))).toEqual([
      false,
      true,
    ]);
  },

  'bring-a-strands-agent': refundsOnOpenAi,
  'bring-a-langgraph-agent': refundsOnOpenAi,

  async 'ask-the-caller'(reader) {
    modelSays({ tool: 'book_delivery', input: { id: 'A-1002' } }, 'Order A-1002 will arrive on Friday.');
    await dev(await agentOf(reader));

    await reader.runCommands();

    expect(toolResults()).toEqual(['Order A-1002 will arrive on Friday.']);
  },

  async 'return-data-and-files'(reader) {
    modelSays({ tool: 'export_orders', input: {} }, { tool: 'final_answer', input: { count: 2, total: 65 } });
    const endpoint = await dev(await agentOf(reader));

    await reader.runCommands();

    expect(toolResults()).toEqual(['{"count":2,"total":65}']);
    expect(readFileSync('out/orders.csv', 'utf8')).toBe('id,total\nA-1001,40\nA-1002,25\n');
    expect((await new A2AAgent({ endpoint }).invoke('Again.')).parts[0].data).toEqual({
      count: 2,
      total: 65,
    });
  },

  async 'run-your-own-code'(reader) {
    const agent = await agentOf(reader);
    await dev(agent);

    await reader.runCommands();

    expect((await agent.invoke('Ship it.')).state).toBe('rejected');
  },

  async 'wait-for-a-webhook'(reader) {
    const log = vi.spyOn(console, 'info').mockImplementation(() => {});
    onTestFinished(() => log.mockRestore());
    const client = new A2AAgent({ endpoint: await dev(await agentOf(reader)) });

    await reader.runCommands(1);
    const webhook = await vi.waitUntil(() => /http\S+/.exec(log.mock.calls.join(' '))?.[0], 10_000);
    const [, body] = /^curl WEBHOOK_URL -d '(.*)'$/m.exec(reader.blocks.map(({ code }) => code).join(''))!;
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    expect((await fetch(webhook, { method: 'POST', headers, body })).status).toBe(202);
    await vi.waitUntil(async () => (await client.listTasks({ state: 'completed' })).tasks.length, 10_000);
    await reader.runCommands();

    expect(await reader.runTests('test/agent.test.ts')).toBe(2);
  },

  async 'work-in-the-background'(reader) {
    await dev(await agentOf(reader));
    await reader.runCommands();
  },

  async 'call-another-agent'(reader) {
    const { variables } = await stackOf(reader);
    expect(JSON.parse(variables.A2A_CONNECTIONS)).toMatchObject({ billing: { auth: { type: 'apiKey' } } });
    modelSays({ tool: 'billing', input: { message: 'What did A-1001 cost?' } }, 'It cost $40.');
    await devOfSeveral([await agentOf(reader), await agentOf(reader, 'billing.ts')]);

    await reader.runCommands();

    expect(toolResults()).toEqual(['A-1001 cost $40.']);
  },

  async 'inspect-export-and-erase'(reader) {
    const dataDir = `${reader.folder}/.a2a`;
    const auth = apiKeyAuthenticator({ 'customer-17': 'customer-key', ops: 'ops-key' });
    await dev(await agentOf(reader), { auth, dataDir });
    const [list, show, exportAll, erase] = reader.blocks.flatMap(
      ({ code }) => code.match(/(?<=a2a-cdk )admin .*/g) ?? [],
    );
    const run = async (line: string) => (await cli(line.split(' '))).out;

    await reader.runCommands();
    const [taskId] = /[\da-f-]{36}/.exec(await run(list));
    expect(await run(show.replace('TASK_ID', taskId))).toMatch(
      /Cause +Error: The orders table has no row A-2002\.[^]*step look-up: failed/,
    );
    await run(exportAll);
    expect(JSON.parse(readFileSync('customer-17.json', 'utf8')).tasks).toMatchObject([{ id: taskId }]);
    expect(await run(erase)).toContain('complete');
    expect(filesHolding(dataDir, 'A-2002')).toEqual([]);
  },

  async 'approve-a-refund'(reader) {
    const { variables } = await stackOf(reader);
    expect(JSON.parse(variables.A2A_CONNECTIONS)).toMatchObject({ refunds: { auth: { type: 'apiKey' } } });
    modelSays(
      { tool: 'refunds', input: { message: 'A-1001' } },
      { tool: 'refund', input: { order: 'A-1001' } },
      'Done.',
      'Order A-1001 has been refunded.',
    );
    const url = await devOfSeveral([await agentOf(reader), await agentOf(reader, 'refunds.ts')], {
      'customer-17': ['customer-key'],
      'manager-1': ['manager-key'],
    });
    const [list, approve] = reader.blocks
      .flatMap(({ code }) => code.match(/(?<=a2a-cdk )approvals .*/g) ?? [])
      .map((line) => line.replace('http://127.0.0.1:9000/', url));

    await reader.runCommands(1);
    const listed = async () => /^Approval (\S+):/.exec((await cli(list.split(' '))).out)?.[1];
    const id = await vi.waitUntil(listed, 10_000);
    await cli(approve.replace('APPROVAL_ID', id).split(' '));
    await vi.waitUntil(
      async () => (await cli(['tasks', 'list', '--api-key', 'customer-key'])).out.includes('completed'),
      30_000,
    );
    await reader.runCommands();

    expect(toolResults()).toEqual(['Refunded A-1001 to customer-17.', 'Done.']);
    expect(await reader.runTests('test/refunds.test.ts')).toBe(1);
  },

  async 'tell-approvers'(reader) {
    const { template, role, variables } = await stackOf(reader);
    const aws = closedAfterTest(await startAwsEndpoint());
    const { published } = (aws.services.events = eventBridge(template, vi.fn()));
    aws.identities.set(process.env.AWS_ACCESS_KEY_ID!, { role });
    vi.stubEnv('AWS_ENDPOINT_URL_EVENTBRIDGE', aws.url);
    const onEvent = eventBridgeSender(variables.A2A_EVENT_BUS, variables.A2A_SERVER_ID);
    modelSays({ tool: 'refund', input: { order: 'A-1001' } });
    const endpoint = await dev(defineAgent({ ...(await agentOf(reader)).options, hooks: { onEvent } }));

    await cli(['send', endpoint, 'Refund A-1001.', '--background']);

    const { message } = await vi.waitUntil(() => published[0], 10_000);
    expect(message).toMatch(/^"Please decide: https:\S+\/approvals\/[\w-]+"$/);
    expect(await deniedUses(template, usesOf(aws.calls))).toEqual([]);
  },

  async 'start-tasks-on-a-schedule'(reader) {
    const { template } = await stackOf(reader);
    const options = { auth: openAuthenticator(), dataDir: '.a2a' };
    modelSays('Done.', 'Done.');
    const app = closedAfterTest(await createA2AApp(await agentOf(reader), options));
    const triggers = eventBridge(template, (_, { MessageBody }: any) => app.wake(MessageBody));
    const time = '2026-01-31T07:00:00Z';

    await triggers.fireSchedule('Mornings', time);
    await triggers.fireRule('FailedOrders', JSON.stringify({ id: '1', time, detail: { order: 'A-1001' } }));

    await vi.waitUntil(() => bedrock.calls.length === 2, 10_000);
    expect(bedrock.calls.map(({ text }) => text).toSorted()).toEqual([
      expect.stringMatching(/^Find out why this order failed\.[^]*A-1001/),
      "Report on yesterday's orders.",
    ]);
  },

  async 'sign-in-with-jwt'(reader) {
    const issuer = closedAfterTest(await startIssuer());
    const claims = { sub: 'customer-1', aud: 'https://orders.example.com' };
    reader.replace('https://login.example.com', issuer.url);
    reader.replace('$TOKEN', await issuer.token({ ...claims, scope: 'orders:read' }));
    const [scheme] = JSON.parse((await stackOf(reader)).variables.A2A_AUTH);
    modelSays({ tool: 'list_orders', input: {} }, 'You have one order, A-1001.');
    const url = await dev(await agentOf(reader), { auth: jwtAuthenticator(scheme) });
    await deployed(outputsFor(url, scheme.type));

    await reader.runCommands();

    expect(toolResults()).toEqual(['["A-1001"]']);
    const statusWith = async (token: string) =>
      (await fetch(new URL('tasks', url), { headers: { authorization: `Bearer ${token}` } })).status;
    expect([await statusWith('none'), await statusWith(await issuer.token(claims))]).toEqual([401, 403]);
  },

  async 'use-an-mcp-server'(reader) {
    const tickets = createMcpHandler(() => {
      const server = new McpServer({ name: 'tickets', version: '1.0.0' });
      for (const name of ['search', 'create', 'delete']) {
        server.registerTool(name, { inputSchema: z.object({ text: z.string() }) }, () => ({
          content: [{ type: 'text', text: `${name}: T-7, Printer jams` }],
        }));
      }
      return server;
    });
    const guarded = (request: Request) =>
      request.headers.get('authorization') === 'Bearer secret'
        ? tickets.fetch(request)
        : new Response(null, { status: 401 });
    const { url } = closedAfterTest(
      await listen(getRequestListener(guarded, { overrideGlobalObjects: false })),
    );
    reader.replace('https://tickets.example.com', url);
    vi.stubEnv('TICKETS_TOKEN', 'secret');
    const input = { text: 'printer' };
    modelSays({ tool: 'tickets_search', input }, 'Yes: T-7, Printer jams.', {
      tool: 'tickets_create',
      input,
    });
    const endpoint = await dev(await agentOf(reader));

    await reader.runCommands();

    expect(toolResults()).toEqual(['search: T-7, Printer jams']);
    expect(JSON.stringify(bedrock.calls[0].request.toolConfig)).not.toContain('tickets_delete');
    expect((await new A2AAgent({ endpoint }).invoke('File one.')).state).toBe('input-required');
  },

  async 'connect-an-assistant'(reader) {
    const refund = { tool: 'refund_order', input: { id: 'A-1001' } };
    modelSays(refund, 'Order A-1001 has been refunded.', refund, 'Order A-1001 has been refunded.');
    const agent = await agentOf(reader);
    reader.replace('http://127.0.0.1:9000/', await dev(agent));
    await reader.runCommands();
    expect(toolResults()).toEqual(['Refunded A-1001.']);

    const url = await dev(agent, { auth: apiKeyAuthenticator({ default: 'the-key' }) });
    const settings = reader.blocks
      .map(({ code }) => code.replace(/\$AGENT_KEY|\$\{input:support-key\}/, 'the-key'))
      .map((code) => code.replace(/\$\{AGENT_URL\}|https:\/\/\S+\/prod\//, url));
    const [, address, name, value] = /claude mcp add .* "(\S+)" --header "(.+): (.+)"/.exec(
      settings.join(''),
    )!;
    const { servers } = JSON.parse(settings.find((code) => code.startsWith('{'))!);
    expect(servers.support).toEqual({ type: 'http', url: address, headers: { [name]: value } });
    const client = closedAfterTest(new Client({ name: 'no-forms', version: '1.0.0' }));
    const requestInit = { headers: { [name]: value } };
    await client.connect(new StreamableHTTPClientTransport(new URL(address), { requestInit }));
    const call = (args: Record<string, string>): any => client.callTool({ name: 'support', arguments: args });

    const { taskId, state } = (await call({ message: 'Refund A-1001.' })).structuredContent;
    expect([state, (await call({ taskId, message: 'yes' })).isError]).toEqual(['input-required', true]);
    await cli(['send', url, 'yes', '--task', taskId, '--api-key', 'the-key']);
    expect((await call({ taskId })).structuredContent.state).toBe('completed');
  },

  async 'add-a-web-chat'(reader) {
    const issuer = closedAfterTest(await startIssuer());
    reader.replace('https://login.example.com', issuer.url);
    const { variables } = await stackOf(reader);
    const [auth, cors] = [
      jwtAuthenticator(JSON.parse(variables.A2A_AUTH)[0]),
      JSON.parse(variables.A2A_CORS),
    ];
    const url = await dev(await agentOf(reader), { auth, cors });
    const { signedInAgent } = await reader.load('signed-in.ts');
    const pageOf = (sub: string) =>
      signedInAgent(url, 'thread-1', () => issuer.token({ sub, aud: 'https://support.example.com' }));
    const shownAfterRun = async (page) => {
      await page.runAgent();
      return page.messages.map(({ content }) => content);
    };
    modelSays('How can I help?');

    const page = pageOf('customer-1');
    page.addMessage({ id: '1', role: 'user', content: 'Hello.' });

    expect(await shownAfterRun(page)).toEqual(['Hello.', 'How can I help?']);
    expect(await shownAfterRun(pageOf('customer-1'))).toEqual(['Hello.', 'How can I help?']);
    expect(await shownAfterRun(pageOf('customer-2'))).toEqual([]);
    const origin = 'https://www.example.com';
    const { status, headers } = await fetch(`${url}ag-ui`, { method: 'POST', headers: { origin } });
    expect([status, headers.get('access-control-allow-origin')]).toEqual([401, origin]);
  },

  async 'analyse-files'(reader) {
    writeFileSync('sales.csv', reader.blocks.find(({ language }) => language === 'csv')!.code);
    const code = `
totals = {}
for region, amount in [line.split(',') for line in open('attachments/sales.csv')][1:]:
    totals[region] = totals.get(region, 0) + int(amount)
with open('totals.csv', 'w') as out:
    out.writelines(f'{region},{total}\\n' for region, total in totals.items())`;
    modelSays(
      { tool: 'python_repl', input: { code, publish: ['totals.csv'] } },
      'North sold 50, and south 25.',
    );
    await dev(await agentOf(reader));

    await reader.runCommands();

    expect(readFileSync('out/totals.csv', 'utf8')).toBe('north,50\nsouth,25\n');
  },

  async 'chain-steps-in-a-graph'(reader) {
    modelSays('urgent', 'We are sorry. Our support team has been paged.', 'routine', 'We are sorry.');
    const endpoint = await dev(await agentOf(reader));

    await reader.runCommands();

    expect((await new A2AAgent({ endpoint }).invoke('The box was dented.')).text).toBe('We are sorry.');
    expect(bedrock.calls.map(({ text }) => text.includes('paged'))).toEqual([false, true, false, false]);
  },

  async 'embed-in-express'(reader) {
    const free = await listen(() => {});
    await free.close();
    reader.replace('3000', new URL(free.url).port);
    vi.stubEnv('STOREFRONT_KEY', 'try-me');
    const { stop } = await reader.load('server.ts');
    process.off('SIGTERM', stop);
    onTestFinished(stop);

    await reader.runCommands();

    expect(await (await fetch(`${free.url}/health`)).text()).toBe('ok');
  },

  async 'test-an-agent'(reader) {
    await reader.load('agent.ts');
    expect(await reader.runTests('test/agent.test.ts')).toBe(2);
    await reader.load('front-desk.ts');
    expect(await reader.runTests('test/front-desk.test.ts')).toBe(1);
  },

  async 'evaluate-an-agent'(reader) {
    await reader.load('agent.ts');
    await reader.load('evals/checks.ts');
    const blockIn = (language: string) => reader.blocks.find((block) => block.language === language)!.code;
    writeFileSync('evals/refunds.yaml', blockIn('yaml'));
    modelSays(
      { tool: 'find_order', input: { id: 'A-1002' } },
      'A-1002 is still being processed.',
      '{"reason": "It gives no date.", "pass": true}',
      { tool: 'refund_order', input: { id: 'A-1001' } },
      'Order A-1001 has been refunded.',
    );
    const [command, ...shown] = blockIn('console').split('\n');

    const { code, out } = await cli([...command.split(' ').slice(4), '--concurrency', '1']);

    const withoutFigures = (text: string) => text.replaceAll(/\d[\d.,]* +/g, 'N ');
    expect([code, withoutFigures(out)]).toEqual([0, withoutFigures(shown.join('\n'))]);
    expect(toolResults()).toEqual(['processing', 'Refunded A-1001.']);
  },

  async 'go-to-production'(reader) {
    writeFileSync('agent.ts', readFileSync(`${root}/cli/init/template/agent.ts.txt`));
    const { template, variables } = await stackOf(reader);

    const resources = Template.fromJSON(template.json);
    resources.hasResourceProperties('AWS::ApiGateway::DomainName', { DomainName: 'support.example.com' });
    resources.hasResourceProperties('AWS::ApiGateway::Stage', {
      MethodSettings: [Match.objectLike({ ThrottlingRateLimit: 20, ThrottlingBurstLimit: 40 })],
    });
    resources.allResourcesProperties('AWS::CloudWatch::Alarm', {
      AlarmActions: [{ Ref: Match.stringLikeRegexp('^Alerts') }],
    });
    expect(Object.keys(JSON.parse(variables.A2A_AUTH)[0].callers)).toEqual(['storefront', 'warehouse']);
  },
};

it("grants what the sessions page's agent does with its own bucket, and no more", async () => {
  const reader = new Reader('docs/reference/sessions.md');
  const { template, role, variables } = await stackOf(reader);
  const aws = closedAfterTest(await startAwsEndpoint());
  aws.services.s3 = closedAfterTest(await startS3AndSqs(template)).s3;
  aws.identities.set('test', { role });
  vi.stubEnv('AWS_ENDPOINT_URL_S3', aws.url).stubEnv('CONVERSATIONS_BUCKET', variables.CONVERSATIONS_BUCKET);
  modelSays('Hello.');

  expect((await (await agentOf(reader)).invoke('Hi')).text).toBe('Hello.');

  const uses = usesOf(aws.calls);
  expect(new Set(uses.map(({ action }) => action))).toEqual(
    new Set(['s3:GetObject', 's3:PutObject', 's3:ListBucket', 'kms:Decrypt', 'kms:GenerateDataKey']),
  );
  const outside = {
    role,
    action: 's3:GetObject',
    resource: `arn:aws:s3:::${variables.CONVERSATIONS_BUCKET}/x`,
  };
  expect(await deniedUses(template, [...uses, outside])).toEqual([expect.stringContaining(outside.resource)]);
});

const pages = globSync('docs/recipes/*.md', { cwd: root }).map((page) => basename(page, '.md'));

it.each([...new Set([...Object.keys(recipes), ...pages])])('follows the recipe %s', async (name) => {
  expect(Object.keys(recipes), 'Every recipe needs a test in this file').toContain(name);
  const reader = new Reader(`docs/recipes/${name}.md`);

  await recipes[name](reader);

  expect(reader.notRun()).toEqual([]);
});
