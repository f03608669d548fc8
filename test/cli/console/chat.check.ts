import { A2AAgent } from 'a2a-cdk/client';
import { tool } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import orderStatus from '../../../examples/order-status.ts';
import { NO_CHROMIUM } from '../../tools/support/remote-chromium.ts';
import { consoleInChromium } from './in-chromium.ts';
import { agentWith } from './served-console.ts';

const containing = (text: string) => expect.stringContaining(text);

const asksOnRequest = async (turn) =>
  turn.text.startsWith('Ask')
    ? `${turn.text}: ${(await turn.ask('day', 'Which day?')).text}`
    : `Re: ${turn.text}`;

function refunds(...steps) {
  const refunded: string[] = [];
  const refund = tool({
    name: 'refund',
    description: 'Refunds.',
    input: z.object({ order: z.string() }),
    needsApproval: true,
    run: ({ order }) => refunded.push(order),
  });
  const callsFor = (orders: string[]) => ({
    calls: orders.map((order) => ({ tool: 'refund', input: { order } })),
  });
  return { refunded, options: { tools: [refund], model: scriptedModel([...steps.map(callsFor), 'Done.']) } };
}

describe.skipIf(NO_CHROMIUM)("the console's chat", () => {
  const ui = consoleInChromium();
  const { texts, expectTexts, click, say, downloaded, use } = ui;

  it('shows a message with 3 MiB attached and its answer, in every turn and after a reload', async () => {
    const { page } = ui;
    await use({
      async execute(turn) {
        const { parts } = await turn.ask('more', `Got ${turn.parts[1].raw.length}. More?`);
        return `Got ${parts[1].raw.length}.`;
      },
    });
    const sendFile = async (text: string, size: number) => {
      await page.setInputFiles('#files', {
        name: 'a.bin',
        mimeType: 'application/x-own',
        buffer: Buffer.alloc(size, 1),
      });
      await say(text);
    };
    const [first, second] = [3 * 1024 ** 2, 3 * 1024 ** 2 + 1];
    const turns = [
      containing('Firsta.bin'),
      `Got ${first}. More?`,
      containing('Seconda.bin'),
      `Got ${second}.`,
    ];

    await sendFile('First', first);
    await expectTexts('.message', turns.slice(0, 2));
    await sendFile('Second', second);
    await expectTexts('.message', turns);
    await sendFile('First', first);
    await expectTexts('.message', [...turns, ...turns.slice(0, 2)]);
    await page.reload();
    await expectTexts('.message', [...turns, ...turns.slice(0, 2)]);
  });

  it.for([
    ['asked together', [['A-1', 'A-2']]],
    ['asked one after the other', [['A-1'], ['A-2']]],
  ] as const)('takes a slow double click for one decision, on calls that are %s', async ([, steps]) => {
    const { page } = ui;
    const { refunded, options } = refunds(...steps);
    await use(options);
    // A full chat stays scrolled to its end, so that each new button comes up where the last one was.
    await page.setViewportSize({ width: 1280, height: 400 });
    await say('Refund\n'.repeat(20));
    const approve = page.getByLabel(/^Approve/);
    const last = steps[0].at(-1)!;
    const other = last === 'A-1' ? 'A-2' : 'A-1';
    await approve.last().hover();
    const { x, y } = (await approve.last().boundingBox())!;
    await page.mouse.click(x + 20, y + 10);
    await expectTexts('.waiting pre', [containing(other)]);
    expect(await page.evaluate(`document.elementFromPoint(${x + 22}, ${y + 11}).ariaLabel`)).toContain(other);

    await page.mouse.click(x + 55, y + 18);

    await expect.poll(() => approve.isEnabled()).toBe(true);
    expect(refunded).toEqual([last]);
    await page.mouse.click(x + 22, y + 11);
    await expectTexts('.outcome .badge', ['completed']);
    expect(refunded).toEqual([last, other]);
  });

  it('tells calls of one tool apart, and says why "yes please" decided nothing', async () => {
    const { page } = ui;
    const { refunded, options } = refunds(['A-1', 'A-1']);
    await use(options);
    await say('Refund');
    await expectTexts('.waiting code', ['refund (1 of 2)', 'refund (2 of 2)']);
    await expectTexts('#answering-text', [containing('only yes or no')]);

    await say('yes please');
    await expectTexts('.waiting .hint', [containing('That answer decided nothing. Choose Approve or Deny')]);
    await page.getByLabel('Deny refund (2 of 2) {"order":"A-1"}').click();
    await expectTexts('.waiting code', ['refund (1 of 2)']);
    expect(await texts('.waiting .hint')).toEqual([]);
    await say('yes');

    await expectTexts('.outcome .badge', ['completed']);
    expect(await texts('.user')).toEqual([
      'Refund',
      'yes please',
      'Denied refund (2 of 2) {"order":"A-1"}',
      'yes',
    ]);
    expect(refunded).toEqual(['A-1']);
  });

  it.for([{}, { streamTextAs: 'status' }])(
    'renders Markdown as it streams, and keeps a selection: %j',
    async (options) => {
      const { page } = ui;
      const chunks = [
        '# Plan\n\nThis is **bold**.\n\n- first item, still being',
        ' written\n- second\n\n- loose\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n```js\nif (a < b) go();\n```\n\n',
        `[safe](https://example.com/x) [bad](javascript:window.ran=1) [own](console/status) ![pixel](${ui.dev.url}pixel.png) report.py <b onclick="window.ran=1">raw</b>`,
      ];
      const gates = chunks.map(() => Promise.withResolvers<void>());
      const requested: string[] = [];
      page.on('request', (request) => requested.push(request.url()));
      await use({
        ...options,
        async execute(turn) {
          for (const [index, chunk] of chunks.entries()) {
            turn.write(chunk);
            await gates[index].promise;
          }
        },
      });
      const selection = () => page.evaluate('String(getSelection())');
      await say('Tell me **this**');
      await expectTexts('.agent :is(h3, strong, li)', ['Plan', 'bold', 'first item, still being']);
      await page.evaluate(`getSelection().setBaseAndExtent(
      document.querySelector('.agent strong').firstChild, 0, document.querySelector('.agent li p').firstChild, 10)`);
      const selected = await selection();
      expect(selected).toMatch(/^bold\.\s+first item$/);

      gates[0].resolve();
      await expectTexts('.agent :is(td, pre)', ['1', '2', 'if (a < b) go();']);
      expect(await selection()).toBe(selected);
      for (const gate of gates) gate.resolve();
      await expectTexts('.outcome .badge', ['completed']);
      await page.evaluate('dispatchEvent(new Event("focus"))');
      await expectTexts('#tasks .badge', ['completed']);

      expect(await selection()).toBe(selected);
      expect(await texts('.agent a')).toEqual(['safe', 'Image: pixel']);
      expect(await texts('.agent p:last-child:not(li p)')).toEqual([
        containing('<b onclick="window.ran=1">raw</b>'),
      ]);
      expect(await texts('.user')).toEqual(['Tell me **this**']);
      expect(requested.filter((url) => url.includes('pixel'))).toEqual([]);
    },
  );

  it.for([
    ['bold text', 'So **keep this', '** on.', 'strong'],
    ['a link', 'So [keep this', '](https://example.com) on.', 'a'],
    ['a table', '| keep this | b |', '\n|---|---|\n| on. | 2 |', 'th'],
    ['an artifact', 'So keep this', ' on.', undefined],
  ])('keeps a selection in %s that is still being written', async ([, first, rest, tag]) => {
    const { page } = ui;
    const selected = Promise.withResolvers<void>();
    await use({
      async execute(turn) {
        const write = (text) =>
          tag ? turn.write(text) : turn.publish({ artifactId: 'a', parts: [{ text }], append: true });
        await write(first);
        await selected.promise;
        await write(rest);
      },
    });
    await say('Go');
    await page
      .locator('.message p', { hasText: 'keep this' })
      .evaluate(({ firstChild: text, ownerDocument }: any) => {
        const start = text.data.indexOf('keep this');
        ownerDocument.getSelection().setBaseAndExtent(text, start, text, start + 9);
      });

    selected.resolve();

    await page
      .locator('.message', { hasText: 'on.' })
      .locator(tag ?? 'p')
      .first()
      .waitFor();
    expect(await page.evaluate('String(getSelection())')).toBe('keep this');
  });

  it('gives a link its whole address, though that is defined in a later chunk', async () => {
    const shown = Promise.withResolvers<void>();
    await use({
      async execute(turn) {
        turn.write('See [the docs][1].\n\n[1]: https://exa');
        await shown.promise;
        turn.write('mple.com/page');
      },
    });
    const address = () => ui.page.locator('.agent a').getAttribute('href');
    await say('Go');
    expect(await address()).toBe('https://exa/');

    shown.resolve();

    await expect.poll(address).toBe('https://example.com/page');
  });

  it('says that a decision came too late, and saves a case without it or a credential', async () => {
    const { page, dev } = ui;
    await use({
      async execute(turn) {
        if (turn.text === 'secret-token') return [{ text: 'One' }, { text: 'Two' }];
        for (const n of [1, 2]) await turn.approve('pay', { n });
        turn.askForCredentials('Sign in.');
      },
    });
    await say('Pay');
    await expectTexts('#tasks .badge', ['input required']);
    const client = new A2AAgent({ endpoint: dev.url });
    const [{ taskId, contextId }] = (await client.listTasks()).tasks;
    await page.route('**/*', (route) =>
      /"(Get|List)Task/.test(route.request().postData() ?? '') ? route.abort() : route.continue(),
    );
    await client.invoke('yes', { taskId, contextId });

    await page.getByLabel('Deny pay {"n":1}').click();
    await page.unrouteAll();

    await expectTexts('.user', ['Pay', 'yes', 'Too late: pay {"n":1} had been decided already.']);
    await page.getByLabel('Approve pay {"n":2}').click();
    await expectTexts('.waiting', ['Sign in.']);
    await say('secret-token');
    await expectTexts('.outcome .badge', ['completed']);
    const saved = String((await ui.downloadOf(() => click('Save as a case'))).content);
    expect(saved).not.toMatch(/secret-token|null|OneTwo/);
    expect(saved).toContain('send: THE CREDENTIAL');
  });

  it('keeps tasks in the order in which they were asked, after a reload too', async () => {
    const { page } = ui;
    await use({ execute: asksOnRequest });
    await say('Ask 1');
    await expectTexts('.waiting', ['Which day?']);
    await click('Start another task');
    await say('Second');
    await expectTexts('#tasks .title', ['Second', 'Ask 1']);
    await page.locator('.task', { hasText: 'Ask 1' }).click();
    await expectTexts('#answering-text', ['Your next message answers: Which day?']);
    await say('Monday');
    const order = ['Ask 1', 'Which day?', 'Monday', 'Ask 1: Monday', 'Second', 'Re: Second'];
    await expectTexts('.message', order);

    await page.reload();

    await expectTexts('.message', order);
    expect(await texts('#tasks .title')).toEqual(['Second', 'Ask 1']);
    const saved = String((await ui.downloadOf(() => click('Save as a case'))).content);
    expect(saved.match(/send: .*|# This answer came after|startedAt/g)).toEqual([
      'send: Ask 1',
      'send: Monday',
      '# This answer came after',
      'send: Second',
    ]);
  });

  it.for(['.outcome button', '.task'])(
    "answers the question after an earlier turn's trace was opened by %s",
    async (way) => {
      const { page } = ui;
      await use({ execute: asksOnRequest });
      await say('First');
      await expectTexts('.outcome .badge', ['completed']);
      const earlier = page.url();
      await say('Ask 2');
      await expectTexts('#tasks .badge', ['input required', 'completed']);

      await (way === '.task' ? page.locator(way).last() : page.locator(way).first()).click();
      await expect.poll(() => page.url()).toBe(earlier);
      await say('Monday');

      await expectTexts('.message', ['First', 'Re: First', 'Ask 2', 'Which day?', 'Monday', 'Ask 2: Monday']);
    },
  );

  it('opens the task that a changed address names, and keeps the chat if there is none', async () => {
    const { page, dev } = ui;
    await use({ execute: asksOnRequest });
    const client = new A2AAgent({ endpoint: dev.url });
    const [one, two] = [await client.invoke('One'), await client.invoke('Two')];

    await page.goto(`${dev.url}console#task=${one.taskId}`);
    await expectTexts('.message', ['One', 'Re: One']);
    await page.goto(`${dev.url}console#task=${two.taskId}`);
    await expectTexts('.message', ['Two', 'Re: Two']);
    await page.goto(`${dev.url}console#task=unknown`);
    await expectTexts('#notice', [containing('no such task')]);
    expect([await texts('.message'), page.url()]).toEqual([['Two', 'Re: Two'], containing(two.taskId!)]);
    await page.goto(`${dev.url}console#task=${one.taskId}`);
    await expectTexts('.message', ['One', 'Re: One']);
    expect(await texts('#notice')).toEqual(['']);
  });

  it('takes a red error away once it no longer holds', async () => {
    const { page } = ui;
    await use({ execute: asksOnRequest });
    await page.route('**/*', (route) => route.abort());
    await say('Hi');
    await expectTexts('#notice, #connection', Array(2).fill(containing('Cannot reach the agent')));

    await page.unrouteAll();

    await expectTexts('#notice, #connection', ['Connected', '']);
    expect(await page.inputValue('#text')).toBe('Hi');
  });

  it('finds the order in a sentence, with the example agent', async () => {
    await ui.visit(orderStatus);
    await say('Where is order A-1001?');
    await expectTexts('.agent', ['Order A-1001: shipped']);
  });

  it('gives each download its extension', async () => {
    await use({
      async execute(turn) {
        const file = (size: number) => ({ raw: new Uint8Array(size), mediaType: 'application/pdf' });
        await turn.publish({ name: 'small', parts: [file(9)] });
        await turn.publish({ name: 'stored', parts: [{ ...file(1_000_000), filename: 'large' }] });
        await turn.publish({ name: 'Sales v1.2', parts: [{ text: 'a,b', mediaType: 'text/csv' }] });
        await turn.publish({ name: 'notes', parts: [{ text: 'Plain' }] });
        await turn.publish({ name: 'totals', parts: [{ data: { total: 3 } }] });
      },
    });
    await say('Go');
    await expectTexts('.outcome .badge', ['completed']);

    const names: string[] = [];
    for (const name of ['small', 'large', 'Sales', 'notes', 'totals'])
      names.push((await downloaded(name)).name);

    expect(names).toEqual(['small.pdf', 'large.pdf', 'Sales v1.2.csv', 'notes.txt', 'totals.json']);
  });

  it("shows the data in a progress message, and the caller's name", async () => {
    const seen = Promise.withResolvers<void>();
    const execute = async (turn) => {
      await turn.progress([{ text: 'Counting' }, { data: { done: 3, of: 9 } }]);
      await seen.promise;
      return 'Nine.';
    };
    await expectTexts('#caller', ['Calling as anonymous']);
    await ui.visit(agentWith({ execute }), { apiKeys: new Map([['alice', ['a-key']]]) });
    await ui.enterKey('a-key');
    await expectTexts('#caller', ['Calling as alice']);

    await say('Count');
    await expectTexts('.progress, .outcome .quiet', [containing('"done": 3'), 'Counting']);
    seen.resolve();

    await expectTexts('.message', ['Count', 'Nine.']);
    await ui.enterKey('wrong');
    await expectTexts('#caller', ['']);
  });
});
