import { readFileSync } from 'node:fs';
import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished } from 'vitest';
import { findChromium } from '../../../lambda/tools/browser/local-host.ts';
import { NO_CHROMIUM, offlineFlags } from '../../tools/support/remote-chromium.ts';
import { agentWith, serveConsole } from './served-console.ts';

if (NO_CHROMIUM) console.warn('No Chromium is on PATH, so the console is not tested.');

/** Gives each test of the suite a new page, open on one server. A script error or a breach of the policy fails it. */
export function consoleInChromium() {
  let browser: Browser;
  let problems: string[] = [];
  let agents = 0;

  const ui = {
    page: undefined as unknown as Page,
    dev: undefined as unknown as Awaited<ReturnType<typeof serveConsole>>,
    texts: (selector: string) => ui.page.locator(selector).allTextContents(),
    expectTexts: (selector: string, expected) => expect.poll(() => ui.texts(selector)).toEqual(expected),
    click: (name: string | RegExp) =>
      ui.page.getByRole('button', { name, exact: true }).dispatchEvent('click'),
    say: async (text: string) => {
      await ui.page.fill('#text', text);
      await ui.page.keyboard.press('Enter');
    },
    enterKey: async (key: string) => {
      await ui.page.fill('#key', key);
      await ui.page.keyboard.press('Enter');
    },
    downloadOf: async (start: () => Promise<unknown>) => {
      const [file] = await Promise.all([ui.page.waitForEvent('download'), start()]);
      return { name: file.suggestedFilename(), content: readFileSync(await file.path()) };
    },
    downloaded: (name: string) => ui.downloadOf(() => ui.page.getByLabel(`Download ${name}`).click()),
    /** Replaces the agent as a reload does, under the open page. A new name starts with no tasks. */
    use: async (options) => {
      const name = `agent-${++agents}`;
      await ui.dev.server.serve(agentWith({ name, ...options }));
      await ui.page.evaluate('dispatchEvent(new Event("focus"))');
      await ui.expectTexts('h1', [name]);
      return name;
    },
    /** Opens the console of another server, which lasts as long as the test. */
    visit: async (given, settings = {}) => {
      const own = await serveConsole(given, settings);
      onTestFinished(own.close);
      await ui.page.goto(own.url);
      return own;
    },
  };

  beforeAll(async () => {
    [browser, ui.dev] = await Promise.all([
      chromium.launch({ executablePath: findChromium(), args: offlineFlags() }),
      serveConsole(agentWith({ execute: () => 'Hello.' })),
    ]);
  });
  beforeEach(async () => {
    const page = (ui.page = await browser.newPage());
    page.setDefaultTimeout(60_000);
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('console', (line) => /Content.Security.Policy/.test(line.text()) && problems.push(line.text()));
    await page.goto(ui.dev.url);
  });
  afterEach(async () => {
    await ui.page.close();
    const found = problems;
    problems = [];
    if (found.length > 0) throw new Error(found.join('\n'));
  });
  afterAll(() => Promise.all([browser?.close(), ui.dev?.close()]));
  return ui;
}
