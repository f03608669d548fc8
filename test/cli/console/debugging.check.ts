import { A2AAgent } from 'a2a-cdk/client';
import { bedrock, tool } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import * as z from 'zod';
import aiSdk from '../../adapters/support/ai-sdk.ts';
import { INSTRUCTIONS } from '../../adapters/support/framework.ts';
import langGraph from '../../adapters/support/langgraph.ts';
import { openAiServer } from '../../adapters/support/openai-server.ts';
import strands from '../../adapters/support/strands.ts';
import { startBedrockMock } from '../../rig/bedrock/bedrock-mock.ts';
import { NO_CHROMIUM } from '../../tools/support/remote-chromium.ts';
import { consoleInChromium } from './in-chromium.ts';
import { agentWith } from './served-console.ts';

const containing = (text: string) => expect.stringContaining(text);
const matching = (pattern: RegExp) => expect.stringMatching(pattern);

const toolThat = (run, more = {}) =>
  tool({ name: 'look', description: 'Looks.', input: z.object({ order: z.string() }), run, ...more });
const LOOK = { tool: 'look', input: { order: 'A-1' } };

/** A model that calls `look` once, and then answers. */
async function lookingServer() {
  const server = await openAiServer(({ messages }) =>
    messages.at(-1)!.role === 'tool'
      ? { text: 'Shipped.' }
      : { toolCalls: [{ name: 'look', input: { order: 'A-1' } }] },
  );
  onTestFinished(() => server.close());
  return server;
}

const apiKeys = new Map(['alice', 'bob', 'manager'].map((name) => [name, [`${name}-key`]]));

describe.skipIf(NO_CHROMIUM)('debugging in the console', () => {
  const ui = consoleInChromium();
  const { texts, expectTexts, say, downloaded, use, visit, enterKey } = ui;

  /** Opens a row of the trace, and resolves to its input and its result. */
  async function opened(name: string) {
    const row = ui.page.locator('.span', { has: ui.page.locator('.name', { hasText: name }) }).last();
    await row.locator('summary').click();
    await row.locator('.content pre').first().waitFor();
    return row.locator('.content pre').allTextContents();
  }

  it('shows what execute threw and where, also after a reload of the page', async () => {
    await use({
      execute() {
        throw new TypeError('<b>No stock</b>', { cause: new Error('The shelf is empty') });
      },
    });
    await say('Go');
    const shown = [
      matching(
        /^TypeError: <b>No stock<\/b>\ncaused by Error: The shelf is empty\n.*debugging\.check\.ts:\d+/,
      ),
    ];
    await expectTexts('.problem.error pre', shown);
    await ui.page.reload();
    await expectTexts('.problem.error pre', shown);
  });

  it('shows what a tool threw, though its task completes, and what a direct reply threw', async () => {
    await use({
      directReply: ({ text }) => (text === 'Ping' ? JSON.parse('{') : undefined),
      tools: [toolThat(() => Promise.reject(new RangeError('No such order')))],
      model: scriptedModel([LOOK, 'Sorry.']),
    });
    await say('Go');
    await expectTexts('.problem:not(.error)', [
      matching(/tool=look.*RangeError: No such order\n.*debugging\.check/s),
    ]);
    await expectTexts('.span:has(.danger) .glance', ['{"order":"A-1"} → RangeError: No such order']);

    await say('Ping');
    await expectTexts('#notice', [matching(/^The request failed. SyntaxError: .*debugging\.check/)]);
  });

  it('shows why Bedrock denied access, and the fix', async () => {
    const message =
      'User: arn:aws:iam::111122223333:user/dev is not authorized to perform: bedrock:InvokeModel';
    const mock = await startBedrockMock(() => ({ status: 403, error: 'AccessDeniedException', message }));
    onTestFinished(() => mock.close());
    await use({ model: bedrock({ endpoint: mock.url }) });

    await say('Go');

    await expectTexts('.problem.error pre', [containing(`AccessDeniedException: ${message}`)]);
    expect(await texts('.problem.error .fault p')).toEqual([
      matching(/^Fix: Under dev, your own AWS credentials .* Allow bedrock:InvokeModelWithResponseStream/),
    ]);
  });

  it('shows each model call, tool call and step, with its input, result, time and tokens', async () => {
    const stepped = Promise.withResolvers<void>();
    const look = toolThat(async ({ order }, turn) => {
      const stock = await turn.step('count', () => ({ left: 7 }), { input: { shelf: order } });
      await stepped.promise;
      return { order, ...stock };
    });
    await use({
      systemPrompt: 'Be brief.',
      tools: [look],
      model: scriptedModel([{ calls: [LOOK, { tool: 'look', input: { order: 5 } }] }, 'Seven left.']),
    });
    await say('How many?');

    await expectTexts('.span:has(.bar.tool) summary > .quiet:not(.glance)', [containing('ms'), 'running']);
    expect((await opened('step count')).map((text) => JSON.parse(text))).toEqual([
      { shelf: 'A-1' },
      { left: 7 },
    ]);
    stepped.resolve();
    await expectTexts(
      '.span:has(.bar.model) summary > .quiet:not(.glance)',
      Array(2).fill(matching(/^10 in, 5 out · [\d.]+ ms$/)),
    );

    expect(await texts('.span[open] .name')).toEqual(['step count']);
    expect((await opened('execute_tool look')).map((text) => JSON.parse(text))).toEqual([
      { order: 'A-1' },
      { order: 'A-1', left: 7 },
    ]);
    expect(await opened('look (not run)')).toEqual([
      containing('"order": 5'),
      containing('order'),
      expect.any(String),
    ]);
    const [input, result] = (await opened('chat scripted')).map((text) => JSON.parse(text));
    expect(input).toMatchObject({ system: 'Be brief.', tools: expect.arrayContaining(['look']) });
    expect(JSON.stringify(input.messages)).toMatch(/How many\?.*left.{1,4}7/);
    expect(result).toEqual([{ type: 'text', text: 'Seven left.' }]);
  });

  it.for(Object.entries({ aiSdk, strands, langGraph }))(
    "shows the calls of %s's own loop",
    async ([, framework]) => {
      const server = await lookingServer();
      await use({
        execute: framework({ url: server.url, tools: [{ name: 'look', run: () => 'on its way' }] }),
      });

      await say('Where?');
      await expectTexts('.outcome .badge, #tasks .badge', ['completed', 'completed']);

      await expectTexts('.span:has(.bar.model, .bar.tool) .glance', [
        'look({"order":"A-1"})',
        '{"order":"A-1"} → on its way',
        'Shipped.',
      ]);
      expect(await texts('.span:has(.bar.model) .name')).toEqual(Array(2).fill('chat test-model'));
      const [input] = await opened('chat test-model');
      expect([input, input]).toEqual([containing(INSTRUCTIONS), containing('on its way')]);
    },
  );

  it.for(Object.entries({ aiSdk, strands, langGraph }))(
    'shows once what a tool of %s threw',
    async ([, framework]) => {
      const server = await lookingServer();
      const run = () => Promise.reject(new RangeError('No such order'));
      await use({ execute: framework({ url: server.url, tools: [{ name: 'look', run }] }) });

      await say('Where?');

      await expectTexts('.span:has(.danger) .glance', ['{"order":"A-1"} → RangeError: No such order']);
    },
  );

  it('shows what each node of a LangGraph wrote', async () => {
    const server = await lookingServer();
    await use({
      execute: langGraph({ url: server.url, tools: [{ name: 'look', run: () => 'on its way' }] }),
    });

    await say('Where?');
    await expectTexts('.outcome .badge, #tasks .badge', ['completed', 'completed']);

    await expect
      .poll(() => texts('.span:has(.bar.step) .glance'))
      .toEqual(
        expect.arrayContaining([
          containing('[{"messages":[{"role":"tool","content":"on its way"'),
          containing('"content":"Shipped."'),
        ]),
      );
  });

  it('marks the later runs of a tool that waited, and no call of its own', async () => {
    const look = toolThat((_, turn) => turn.sleep('nap', { seconds: 600 }));
    await use({ tools: [look], model: scriptedModel([LOOK, LOOK, 'Done.']) });
    const [first, again] = ['execute_tool look', 'execute_tool look (resumed)'];
    await say('Go');
    await expectTexts('#tasks .badge', ['working']);

    await ui.page.getByRole('button', { name: 'Skip' }).click();

    await expectTexts('.span:has(.bar.tool) .name', [first, again, first]);
  });

  it("gives buttons to Strands' own request for approval", async () => {
    const server = await lookingServer();
    const ran: unknown[] = [];
    await use({
      execute: strands({
        url: server.url,
        tools: [{ name: 'look', needsApproval: true, run: (input) => ran.push(input) }],
      }),
    });
    await say('Go');
    await expectTexts('.waiting pre, #answering-text', [containing('A-1'), containing('only yes or no')]);

    await ui.page.getByLabel('Approve look').click();

    await expectTexts('.outcome .badge', ['completed']);
    expect(ran).toEqual([{ order: 'A-1' }]);
    expect(await texts('.span .danger')).toEqual([]);
  });

  it('shows two callers who send the same traceparent only their own spans', async () => {
    const { url } = await visit(agentWith({ execute: (turn) => turn.step(turn.caller.id, () => 'Done.') }), {
      apiKeys,
    });
    for (const name of ['alice', 'bob']) {
      const sent = await fetch(`${url}message:send`, {
        method: 'POST',
        headers: {
          'x-api-key': `${name}-key`,
          'a2a-version': '1.0',
          'content-type': 'application/json',
          traceparent: `00-${'1'.repeat(32)}-${'2'.repeat(16)}-01`,
        },
        body: JSON.stringify({ message: { messageId: 'm', role: 'ROLE_USER', parts: [{ text: name }] } }),
      });
      await sent.text();
    }

    for (const name of ['alice', 'bob']) {
      await enterKey(`${name}-key`);
      await ui.page.locator('.task', { hasText: name }).click();
      await expectTexts('.span .name', ['a2a.server SendMessage', 'invoke_agent sample', `step ${name}`]);
    }
  });

  const waitsTwice = async (turn) => {
    const job = await turn.callback('label');
    const label = await job.wait();
    await Promise.all([turn.sleep('short', { seconds: 3600 }), turn.sleep('long', { seconds: 86_400 })]);
    return `Label ${label.id}.`;
  };

  it.for([
    ['execute', () => ({ execute: waitsTwice })],
    [
      'a tool',
      () => ({
        tools: [toolThat((_, turn) => waitsTwice(turn))],
        model: scriptedModel([LOOK, ({ lastText }) => lastText]),
      }),
    ],
    [
      'a tool of a sub-agent',
      () => {
        const look = toolThat((_, turn) => waitsTwice(turn));
        const inner = agentWith({ execute: async (turn) => (await turn.callTool(look, LOOK.input)).text });
        return { execute: async (turn) => (await inner.invoke('Go', { parent: turn })).text };
      },
    ],
  ] as const)('delivers a callback and skips one sleep at a time, in %s', async ([, options]) => {
    const { page } = ui;
    await use(options());
    await say('Go');

    await page.getByLabel('JSON for label').fill('{id: 7}');
    await page.getByLabel('Deliver label').click();
    await expectTexts('#notice', [containing('not JSON')]);
    await page.getByLabel('JSON for label').fill('{"id": 7}');
    await page.getByLabel('Deliver label').click();
    await expectTexts('.wait p code', ['short', 'long']);
    await page.getByLabel('Skip long').click();
    await expectTexts('.wait p code', ['short']);
    await page.reload();
    await expectTexts('.outcome .badge', ['working']);
    await page.getByLabel('Skip short').click();

    await expectTexts('.message', ['Go', 'Label 7.']);
    expect(await texts('.wait, #notice')).toEqual(['']);
  });

  it("shows the context's files, and no other context's", async () => {
    const svg =
      '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"><script>top.ran=1</script></svg>';
    await use({
      async execute({ workspace }) {
        await workspace.write('out/año #1.csv', 'a,b');
        await workspace.write('plot.svg', svg);
      },
    });
    await say('Go');

    await expectTexts('.workspace-file bdi', ['out/año #1.csv', 'plot.svg']);
    for (const summary of await ui.page.locator('.workspace-file summary').all()) await summary.click();
    await expectTexts('.workspace-file pre', ['a,b']);
    await expect
      .poll(() => ui.page.evaluate(`document.querySelector('.workspace-file img')?.naturalWidth`))
      .toBe(7);
    expect(await downloaded('año #1.csv')).toEqual({ name: 'año #1.csv', content: Buffer.from('a,b') });
    expect(await ui.page.evaluate('window.ran')).toBeUndefined();
    await ui.click('New conversation');
    expect(await ui.page.isHidden('#workspace')).toBe(true);
  });

  it('follows a task into a second agent: its approver, its sleep, its error and one trace', async () => {
    const { page } = ui;
    const refunds = A2AAgent.connected('refunds', { onBehalfOf: true, durable: true });
    const front = agentWith({
      name: 'front',
      execute: async (turn) => (await refunds.invoke(turn.text, { parent: turn })).text,
    });
    const back = agentWith({
      name: 'refunds',
      access: {
        delegates: ({ id }) => id === 'front',
        approvers: { managers: ({ id }) => id === 'manager' },
      },
      async execute(turn) {
        await turn.approve('refund', { order: turn.text }, { approvedBy: 'managers' });
        await turn.sleep('settle', { seconds: 3600 });
        throw new Error(`The bank refused ${turn.caller.onBehalfOf.id}: ${turn.decision.reason}`);
      },
    });
    await visit([front, back], { apiKeys });
    await enterKey('alice-key');
    await expectTexts('#agents a', ['front', 'refunds']);
    await say('A-1');
    await expectTexts('.wait', [containing('refunds: Waiting for managers to approve refund until')]);
    expect(await page.isHidden('#approver')).toBe(true);

    await enterKey('manager-key');
    await expectTexts('#approvals .approval', [matching(/refund in refunds.*"A-1".*alice, through front/s)]);
    await page.getByLabel(/^Reason/).fill('Fine');
    await page.getByLabel('Approve refund {"order":"A-1"}').click();
    await expect.poll(() => page.isHidden('#approver')).toBe(true);

    await enterKey('alice-key');
    await page.locator('.task').click();
    await expectTexts('.wait p', [containing('refunds: Sleeping in settle')]);
    await page.getByLabel('Skip settle').click();
    await expectTexts('.problem.error', [matching(/^refunds: .*The bank refused alice: Fine/s)]);
    // The error is shown before its span has ended.
    const names = () => page.locator('.waterfall').first().locator('.name').allTextContents();
    await expect
      .poll(names)
      .toEqual(expect.arrayContaining(['invoke_agent front', 'failed invoke_agent refunds']));

    await page.getByRole('link', { name: 'refunds' }).click();
    await expectTexts('h1, #caller', ['refunds', 'Calling as alice']);
  });
});
