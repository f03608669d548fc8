import { chromium } from 'playwright-core';
import { afterAll, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { browser } from '../../lambda/tools/browser.ts';
import { useComputer } from '../../lambda/tools/use-computer.ts';
import { useAgentCore } from './support/agentcore-endpoint.ts';
import { NO_CHROMIUM } from './support/remote-chromium.ts';
import { startShopSite } from './support/shop-site.ts';
import { toolContext } from './support/tool-context.ts';

const { agentCore } = await useAgentCore();
const site = await startShopSite();
afterAll(() => site.close());
beforeEach(({ skip }) => skip(Boolean(NO_CHROMIUM), NO_CHROMIUM || undefined));

const outbound = { allowLoopback: true, allowedHosts: ['127.0.0.1'] };
/** The same listener, under a name that the policy does not list. */
const unlisted = site.url.replace('127.0.0.1', 'localhost');
const go = (path: string) => ({ action: 'navigate', url: site.url + path });
const click = (name: string) => ({ action: 'click', selector: `text=${name}` });
const signIn = (text: string) => ({
  action: 'type',
  selector: 'role=textbox[name="Name"]',
  text,
  submit: true,
});

/** Clicks a button whose script never ends, and waits until that has begun. */
async function freeze(page) {
  await page(go('/freeze'));
  site.visits.length = 0;
  const clicking = page(click('Freeze'));
  await expect.poll(() => site.visits.join()).toContain('/frozen');
  return { clicking };
}

// The tests of a block go on in one conversation, since starting Chromium is what takes time.
describe('a local browser', () => {
  const tool = browser({ outbound, width: 900, height: 700 });
  const { call, evict, turn, shown, published } = toolContext();
  const page = (input: object) => call(tool, input);
  afterAll(() => evict(tool));

  it('navigates, types, selects and clicks, with parallel calls in order', async () => {
    const [first, second] = await Promise.all([page(go('/')), page(signIn('Ada'))]);
    expect(first).toContain('heading "Hello stranger"');
    expect(second).toContain('heading "Hello Ada"');
    expect(await page({ action: 'select', selector: 'select', text: 'L' })).toContain('Size L');
    expect(await page(click('Delete'))).toMatch(/confirm dialog was dismissed: "Sure\?".*Kept/s);
    expect(await page({ ...click('Delete'), acceptDialog: true })).toContain('Deleted');
    await expect(page({ action: 'click', selector: 'button' })).rejects.toThrow('resolved to 3 elements');
    await expect(page({ action: 'click', selector: 'button "Delete"' })).rejects.toThrow(
      'name one as in role=',
    );
    expect(await page(go('/gone'))).toContain('HTTP 404');
    expect(await page({ action: 'back' })).toContain('Hello Ada');
  });

  it('reads a long page in parts', async () => {
    await page(go('/long'));
    expect(await page({ action: 'read', format: 'text' })).toMatch(
      /\[5007 more characters: read with offset 20000]$/,
    );
    expect(await page({ action: 'read', format: 'text', offset: 20_000 })).toMatch(/THE END$/);
  });

  it('shares no cookies with another context', async () => {
    const other = toolContext();
    expect(await other.call(tool, go('/'))).toContain('Hello stranger');
    await other.evict(tool);
  });

  it('gives use_computer the same page, and the model its pixels', async () => {
    const computer = useComputer({ outbound });
    const act = (input: object) => call(computer, { screenshot: false, ...input });
    await act(go('/pad'));
    await act({ action: 'click', x: 20, y: 20, clicks: 2 });
    await act({ action: 'type', text: 'año' });
    await act({ action: 'press', keys: 'ctrl+a' });
    await act({ action: 'type', text: '!' });
    await act({ action: 'drag', x: 300, y: 100, toX: 350, toY: 150 });
    await act({ action: 'scroll', x: 300, y: 100, deltaY: 120 });
    const seen = () => page({ action: 'read', selector: '#out', format: 'text' });
    await expect
      .poll(seen)
      .toMatch(/dblclick@20,20.* value=año value=! mousedown@300,100 mouseup@350,150 wheel=120/);
    await expect(act({ action: 'click', x: 900, y: 1 })).rejects.toThrow(
      'off the screen, which is 900 by 700',
    );

    const folder = 'use_computer/screenshots';
    for (let year = 1980; year < 2000; year++) await turn.workspace.write(`${folder}/${year}.png`, '');
    expect(await act({ action: 'screenshot', publish: true })).toContain('900 by 700 pixels');
    expect(shown).toMatchObject([{ mediaType: 'image/png' }]);
    expect(published[0].parts).toEqual(shown);
    const kept = await turn.workspace.list(folder);
    expect(kept).toHaveLength(20);
    expect(kept.at(-1)).toEqual({ path: `${folder}/${shown[0].filename}`, size: shown[0].raw.length });
  });

  it('stops when the turn does', async () => {
    const outcome = call(
      tool,
      { action: 'wait_for', selector: '#never' },
      { signal: AbortSignal.timeout(100) },
    );
    await expect(outcome).rejects.toMatchObject({ name: 'TimeoutError' });
  });

  it('closes a frozen page at the time limit, and keeps the cookies', async () => {
    const overdue = new AbortController();
    const timeout = AbortSignal.timeout.bind(AbortSignal);
    const spy = vi.spyOn(AbortSignal, 'timeout');
    spy.mockImplementation((ms) => (ms === 90_000 ? overdue.signal : timeout(ms)));
    onTestFinished(() => spy.mockRestore());
    const { clicking } = await freeze(page);
    overdue.abort();
    await expect(clicking).rejects.toThrow('within 90 seconds, so the browser was closed');
    spy.mockRestore();
    expect(await page(go('/'))).toMatch(/session has ended.*Hello Ada/s);
  });

  it('forgets the cookies on reset', async () => {
    await page({ action: 'reset' });
    expect(await page(go('/'))).toMatch(/^Shop.*Hello stranger.*Cart: empty/s);
  });

  it("stays open when a sub-agent's clone is cleaned up, and still acts when it cannot save", async () => {
    const parent = await tool.cloneForContext!(turn);
    onTestFinished(() => parent.cleanup!());
    await evict(tool);
    const workspace = { ...turn.workspace, write: () => Promise.reject(new Error('The workspace is full.')) };
    expect(await call(tool, go('/long'), { workspace })).toMatch(
      /^Note: the cookies could not be saved. The workspace is full.\nShop/,
    );
  });
});

describe.each(['local', 'agentcore'] as const)('a browser on %s', (runOn) => {
  const tool = browser({ runOn, outbound });
  const { call, evict } = toolContext();
  const page = (input: object) => call(tool, input);
  afterAll(() => evict(tool));

  it('keeps its tabs apart from call to call', async () => {
    await page(go('/'));
    await page(click('Terms'));
    await expect.poll(() => page({ action: 'list_tabs' })).toContain('/long');
    const [, terms] = /(\w+): Shop \S+\/long/.exec(await page({ action: 'list_tabs' }))!;
    await page({ action: 'new_tab', url: `${site.url}/pad` });
    await page({ action: 'switch_tab', tab: terms });
    expect(await page({ action: 'read' })).toContain('word word');
    await page({ action: 'close_tab' });
    await expect(page({ action: 'switch_tab', tab: terms })).rejects.toThrow('There is no tab');
  });

  it('follows no redirect to, and loads nothing from, a host outside the policy', async () => {
    await expect(page(go(`/redirect?url=${unlisted}/long`))).rejects.toThrow(
      'blocked. localhost is not among the hosts',
    );
    expect(await page(go(`/embed?url=${unlisted}/image`))).toMatch(/blocked\. localhost.*Embedding/s);
    expect(site.visits.filter((visit) => visit.startsWith('localhost'))).toEqual([]);
  });

  it('restores cookies, storage and the page in a new session, and does not act on it blindly', async () => {
    await page(go('/'));
    await page(signIn('Grace'));
    await page(click('Add to cart'));
    await (runOn === 'local' ? evict(tool) : agentCore.expireAll());
    await expect(page(click('Delete'))).rejects.toThrow(
      /session has ended.*click was not done.*Hello Grace.*Cart: teapot/s,
    );
  });

  it('shows no open page that the policy refuses', async () => {
    const stricter = browser({ runOn, outbound: { allowedHosts: [] } });
    expect(await call(stricter, { action: 'read' })).toMatch(/blocked.*\nabout:blank\n- document$/s);
  });
});

it('replaces a session that an earlier call left frozen', async () => {
  const tool = browser({ runOn: 'agentcore', outbound });
  const { call } = toolContext();
  const page = (input: object) => call(tool, input);
  await page(go('/login?name=Ada'));
  const stop = new AbortController();
  const { clicking } = await freeze((input) => call(tool, input, { signal: stop.signal }));
  stop.abort(new Error('Canceled.'));
  await expect(clicking).rejects.toThrow('Canceled.');

  const frozen = agentCore.newest();
  await expect.poll(() => frozen.connected).toBe(false);
  const connect = chromium.connectOverCDP.bind(chromium);
  const impatient = (url, options) => connect(url, { ...options, timeout: 500 });
  const spy = vi.spyOn(chromium, 'connectOverCDP').mockImplementationOnce(impatient as never);
  onTestFinished(() => spy.mockRestore());
  expect(await page(go('/'))).toMatch(/session has ended.*Hello Ada/s);
  expect(frozen.status).toBe('TERMINATED');
});

it('says that an action is in doubt when its session ends under it, and goes on in a new one', async () => {
  const tool = browser({ runOn: 'agentcore', outbound });
  const { call } = toolContext();
  const page = (input: object) => call(tool, input);
  await page(go('/login?name=Ada'));
  const { clicking } = await freeze(page);
  await Promise.all([
    expect(clicking).rejects.toThrow(/The connection to the browser was lost, .* Read the page to see\.$/),
    agentCore.expireAll(),
  ]);
  expect(await page(go('/'))).toMatch(/session has ended.*Hello Ada/s);
});

it('asks AgentCore for the chosen session, and stops one whose stream IAM refuses', async () => {
  agentCore.denyStreams = true;
  const tool = browser({ runOn: 'agentcore', outbound, region: 'eu-west-1', width: 1000 });
  await expect(toolContext().call(tool, go('/'))).rejects.toThrow(
    /^AgentCore Browser refused the connection with HTTP 403\.$/,
  );
  expect(agentCore.newest()).toMatchObject({
    status: 'TERMINATED',
    region: 'eu-west-1',
    input: { viewPort: { width: 1000, height: 800 }, sessionTimeoutSeconds: 900 },
  });
});
