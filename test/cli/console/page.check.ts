import { once } from 'node:events';
import { createServer } from 'node:http';
import { A2AAgent } from 'a2a-cdk/client';
import { tool } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import * as z from 'zod';
import { NO_CHROMIUM } from '../../tools/support/remote-chromium.ts';
import { cli } from '../run-cli.ts';
import { consoleInChromium } from './in-chromium.ts';
import { agentWith, serveConsole } from './served-console.ts';

const MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>';
const svg = (padding = '') =>
  Buffer.from(
    `<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"><script>top.ran=1</script>${padding}</svg>`,
  );

describe.skipIf(NO_CHROMIUM)('the console in Chromium', () => {
  const ui = consoleInChromium();
  const { texts, expectTexts, click, say, downloaded, use, enterKey } = ui;
  let { page, dev } = ui;
  beforeEach(() => void ({ page, dev } = ui));

  it.for([{}, { streamTextAs: 'status', bindings: ['HTTP+JSON'] }])(
    'streams an answer as text, and goes on in its context: %j',
    async (options) => {
      const rest = Promise.withResolvers<void>();
      await use({
        ...options,
        description: MARKUP,
        skills: [{ id: 'a', name: MARKUP, description: 'A skill.', tags: ['a'], examples: ['Try me'] }],
        async execute(turn) {
          if (turn.state.get('met')) return 'We have met.';
          await turn.state.set('met', true);
          turn.write('First, ');
          await rest.promise;
          turn.write(MARKUP);
        },
      });
      await click('Try me');
      await page.keyboard.press('Enter');
      await expectTexts('.message', ['Try me', 'First,']);
      rest.resolve();
      await expectTexts('.outcome .badge', ['completed']);
      await say(MARKUP);

      await expectTexts('.message', ['Try me', `First, ${MARKUP}`, MARKUP, 'We have met.']);
      await expectTexts('#tasks .title', [MARKUP, 'Try me']);
      await expectTexts('#card b', [MARKUP]);
      expect(await page.locator('body :is(img, script)').count()).toBe(0);
    },
  );

  it('answers a question and approvals by keyboard, draws each turn, and shows it all again', async () => {
    const refunded: string[] = [];
    const ask = tool({
      name: 'ask',
      description: 'Asks.',
      input: z.object({}),
      run: (_input, turn) => (turn.resumed ? turn.text : turn.askForInput('Which orders?')),
    });
    const refund = tool({
      name: 'refund',
      description: 'Refunds.',
      input: z.object({ order: z.string() }),
      needsApproval: true,
      run: ({ order }) => refunded.push(order),
    });
    const calls = ['A-1', 'A-2'].map((order) => ({ tool: 'refund', input: { order } }));
    const name = await use({
      tools: [ask, refund],
      model: scriptedModel([{ tool: 'ask' }, { calls }, 'Done.']),
    });

    await say('Refund');
    await expectTexts('.waiting', ['Which orders?']);
    await say('Both');
    await page.getByLabel('Deny refund').first().press('Enter');
    await expectTexts('.waiting pre', [expect.stringContaining('A-2')]);
    await page.getByLabel('Approve refund').press('Space');
    await expectTexts('.outcome .badge', ['completed']);
    expect(refunded).toEqual(['A-2']);

    await expectTexts('.waterfall:last-child .name', [
      'a2a.server SendStreamingMessage',
      `invoke_agent ${name}`,
      'execute_tool refund',
      'chat scripted',
    ]);
    const starts = await page
      .locator('.waterfall:last-child .bar')
      .evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().left));
    expect(starts[3]).toBeGreaterThan(starts[0]);
    const address = page.url();
    const transcript = await texts('.message');
    expect(transcript.slice(-2)).toEqual(['Approved refund (2 of 2) {"order":"A-2"}', 'Done.']);

    await click('New conversation');
    await expectTexts('.message', []);
    await page.goto('about:blank');
    await page.goto(address);
    await expectTexts('.message', transcript);
    await expectTexts('.waterfall h3', Array(4).fill(expect.stringContaining('Turn at')));
  });

  it("shows a wait for someone else's approval, takes other messages, and follows it to its end", async () => {
    const tools = [
      tool({
        name: 'refund',
        description: 'Refunds.',
        input: z.object({}),
        approvedBy: 'managers',
        run: () => 'ok',
      }),
    ];
    const other = await serveConsole(agentWith({ model: scriptedModel(['Fine.']) }));
    const keyed = await serveConsole(
      agentWith({
        tools: [...tools, new A2AAgent({ name: 'other', endpoint: other.url }).asTool()],
        model: scriptedModel([
          { tool: 'refund' },
          { tool: 'other', input: { message: 'Hi' } },
          'Hello.',
          'Done.',
        ]),
        access: { approvers: { managers: ({ claims }) => claims.role === 'manager' } },
      }),
      {
        apiKeys: new Map([
          ['customer-17', ['c17']],
          ['manager-1', ['m1']],
        ]),
        claims: new Map([['manager-1', { role: 'manager' }]]),
      },
    );
    onTestFinished(async () => {
      await Promise.all([keyed.close(), other.close()]);
    });
    await page.goto(keyed.url);
    await page.fill('#key', 'c17');
    await page.keyboard.press('Enter');
    await expectTexts('#connection', ['Connected']);
    await say('Refund');
    await expectTexts('.waiting', [expect.stringContaining('Waiting for managers to approve refund.')]);
    expect(await page.isHidden('#answering')).toBe(true);
    await page.reload();
    await expectTexts('.message', ['Refund', expect.stringContaining('Waiting for managers')]);

    await say('Hi');
    await expectTexts('.outcome .badge', ['auth required', 'completed']);
    await expectTexts('.outcome:last-child .quiet', [
      '20 tokens in, 10 out. Other agents: 10 tokens in, 5 out',
    ]);

    const [command] = await texts('.waiting pre');
    expect((await cli(command.replace(/KEY$/, 'm1').split(' ').slice(1))).code).toBe(0);
    await expectTexts('.message', ['Refund', 'Done.', 'Hi', 'Hello.']);
  });

  it('sends files, previews and downloads artifacts, and loads no other URL', async () => {
    const large = svg(' '.repeat(1_000_000));
    await use({
      async execute(turn) {
        await turn.publish({
          name: 'copies',
          parts: turn.parts.map((part) => ({ ...part, filename: `copy-${part.filename}` })),
        });
        await turn.publish({ name: 'totals', parts: [{ data: { total: 3 } }] });
        return [
          { url: 'javascript:window.ran=1', filename: 'script' },
          { url: `${dev.url}elsewhere.png`, mediaType: 'image/png' },
        ];
      },
    });
    const utf16 = Buffer.from('\ufeffcafé;1\r\n', 'utf16le');
    await page.setInputFiles('#files', [
      { name: 'small.svg', mimeType: 'image/svg+xml', buffer: svg() },
      { name: 'large.svg', mimeType: 'image/svg+xml', buffer: large },
      { name: 'huge.bin', mimeType: 'application/octet-stream', buffer: Buffer.alloc(4_000_000) },
      { name: 'año 1.csv', mimeType: 'text/csv', buffer: utf16 },
    ]);
    await expectTexts('#notice', [expect.stringMatching(/^huge.bin was not attached.*4.5 MiB/)]);
    await click('Send');
    await expectTexts('.outcome .badge', ['completed']);

    const widths = () =>
      page.locator('.artifact img').evaluateAll((all) => all.map((img: any) => img.naturalWidth));
    await expect.poll(widths).toEqual([7, 7]);
    expect((await downloaded('copy-año 1.csv')).content).toEqual(utf16);
    expect((await downloaded('copy-large.svg')).content.equals(large)).toBe(true);
    expect(JSON.parse(String((await downloaded('totals')).content))).toEqual({ total: 3 });
    expect(await texts('.agent :is(a, img)')).toEqual([`Open at ${new URL(dev.url).host}`]);
    expect(await page.evaluate('window.ran')).toBeUndefined();

    await page.setViewportSize({ width: 320, height: 640 });
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(320);
    await page.setViewportSize({ width: 1280, height: 720 });
  });

  it("cancels another client's task, and follows a turn through a reload", async () => {
    const execute = async (turn) => {
      await turn.progress('Waiting');
      await once(turn.signal, 'abort');
      turn.signal.throwIfAborted();
    };
    const name = await use({ execute });
    const other = new A2AAgent({ endpoint: dev.url }).invoke('From elsewhere');
    await click('Cancel From elsewhere');
    expect((await other).state).toBe('canceled');
    await expectTexts('#tasks .badge', ['canceled']);
    await page.locator('.task').press('Enter');
    await expectTexts('.message', ['From elsewhere']);

    await say('Slow');
    await expectTexts('.outcome .quiet', ['', 'Waiting']);
    await dev.server.serve(agentWith({ name, execute: () => 'From the new code.' }));
    await expectTexts('.message', ['From elsewhere', 'Slow', 'From the new code.']);
    await expectTexts('#notice', ['']);
  });

  it('lets no page on another origin send, read or frame', async () => {
    await use({ execute: () => 'Hello.' });
    const client = new A2AAgent({ endpoint: dev.url });
    const { taskId } = await client.invoke('Hi');
    const site = createServer((_request, response) => response.end('Another site')).listen(0, '127.0.0.1');
    onTestFinished(() => site.close().closeAllConnections());
    await once(site, 'listening');
    await page.goto(`http://127.0.0.1:${(site.address() as any).port}/`);

    const outcomes = await page.evaluate(`(async (url, taskId) => {
      const body = JSON.stringify({ message: { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'Hi' }] } });
      const send = url + 'message:send?A2A-Version=1.0';
      const frame = document.body.appendChild(Object.assign(document.createElement('iframe'), { src: url + 'console' }));
      await Promise.allSettled([new Promise((done) => (frame.onload = done)), fetch(send, { method: 'POST', mode: 'no-cors', body })]);
      const tries = await Promise.allSettled([
        fetch(url + 'console/traces?task=' + taskId),
        fetch(send, { method: 'POST', headers: { 'content-type': 'application/json' }, body }),
      ]);
      return tries.map(({ status }) => status);
    })(${JSON.stringify(dev.url)}, ${JSON.stringify(taskId)})`);

    expect(outcomes).toEqual(['rejected', 'rejected']);
    expect(await page.frames()[1].locator('#composer').count()).toBe(0);
    expect((await client.listTasks()).totalSize).toBe(1);
  });

  it('asks for a key under a mount path, keeps a refused message, and needs no streaming', async () => {
    const agent = agentWith({
      capabilities: { streaming: false },
      extensions: [{ uri: 'https://example.com/needed', required: true }],
      directReply: ({ text }) => (text === 'Ping' ? 'Pong' : undefined),
      execute: ({ caller }) => `Hello, ${caller.id}.`,
    });
    const apiKeys = new Map(['alice', 'bob'].map((name) => [name, [`${name}-key`]]));
    const keyed = await serveConsole(agent, { apiKeys, publicUrl: 'https://agents.example/team/sample' });
    onTestFinished(keyed.close);
    await page.goto(`${keyed.url}console`);
    await expectTexts('#connection', ['Enter an API key.']);

    await enterKey('wrong');
    await say('Hi');
    await expectTexts('#notice', ['The API key is not valid.']);
    await enterKey(' alice-key ');
    await page.keyboard.press('Enter');
    await expectTexts('.message', ['Hi', 'Hello, alice.']);
    await expectTexts('.waterfall h3', [expect.any(String)]);
    await say('Ping');
    await expectTexts('.message', ['Hi', 'Hello, alice.', 'Ping', 'Pong']);

    await enterKey('bob-key');
    await expectTexts('.message, .task, .waterfall', []);
  });
});
