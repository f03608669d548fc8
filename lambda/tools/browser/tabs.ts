import type { BrowserContext, Dialog, Page } from 'playwright-core';
import { startOf } from '../../core/text.ts';
import type { AddressRules } from './address-rules.ts';

const MAX_TABS = 10;
const ACTION_MS = 10_000;
const NAVIGATION_MS = 30_000;
const LOAD_MS = 3000;
const ERROR_PAGE_MS = 2000;
const SETTLE_MS = 150;
/** Pages with these schemes hold nothing that was not already loaded. */
const INERT_URL = /^(about:blank|blob:|data:|chrome-error:)/;

/** The tabs of an attached browser, for the length of one tool call. */
export class Tabs {
  /** The tab that actions apply to. */
  page: Page;
  /** What to answer a confirm or prompt dialog. */
  acceptDialogs = false;
  readonly #context: BrowserContext;
  readonly #rules: AddressRules;
  readonly #notes: Set<string>;

  static async of(
    context: BrowserContext,
    currentId: string | undefined,
    rules: AddressRules,
    notes: Set<string>,
  ): Promise<Tabs> {
    context.setDefaultTimeout(ACTION_MS);
    context.setDefaultNavigationTimeout(NAVIGATION_MS);
    const page = (await withId(context, currentId)) ?? context.pages().at(-1) ?? (await context.newPage());
    return new Tabs(page, rules, notes);
  }

  private constructor(page: Page, rules: AddressRules, notes: Set<string>) {
    this.page = page;
    this.#context = page.context();
    this.#rules = rules;
    this.#notes = notes;
    this.#context.on('dialog', this.#answer).on('page', this.#announce);
  }

  release(): void {
    this.#context.off('dialog', this.#answer).off('page', this.#announce);
  }

  async goto(url: string): Promise<void> {
    await this.#rules.admit(url);
    const response = await this.page
      .goto(url, { waitUntil: 'domcontentloaded' })
      .catch(async (error: Error) => {
        // Chromium's error page arrives after the failure, and would interrupt the next navigation.
        if (/net::ERR_(?!ABORTED)/.test(error.message))
          await this.page.waitForEvent('load', { timeout: ERROR_PAGE_MS }).catch(() => {});
        throw error;
      });
    if (response && !response.ok())
      this.#notes.add(`Note: the site answered with HTTP ${response.status()}.`);
    if (response?.headers()['content-type']?.startsWith('application/pdf'))
      this.#notes.add('Note: this is a PDF, whose text cannot be read here. A screenshot may show it.');
  }

  /** Lets the page react to an action. A page that loads for ever is shown as it is. */
  async settle(): Promise<void> {
    await this.page.waitForTimeout(SETTLE_MS).catch(() => {});
    await this.page.waitForLoadState('load', { timeout: LOAD_MS }).catch(() => {});
    if (this.page.isClosed()) await this.#fallBack();
    await this.leaveRefusedPage();
  }

  /** A remote page can go anywhere between two calls, when nothing is attached to stop it. */
  async leaveRefusedPage(): Promise<void> {
    if (await this.#mayShow(this.page)) return;
    await this.page.goto('about:blank');
  }

  async list(): Promise<string> {
    const lines = this.#context.pages().map(async (page) => {
      const label = (await this.#mayShow(page))
        ? `${await page.title()} ${page.url()}`
        : '(a blocked address)';
      return `${await idOf(page)}${page === this.page ? ' (current)' : ''}: ${startOf(label, 300)}`;
    });
    return (await Promise.all(lines)).join('\n');
  }

  async open(): Promise<void> {
    if (this.#context.pages().length >= MAX_TABS)
      throw new Error(`${MAX_TABS} tabs are open, the limit. Close one first.`);
    this.#context.off('page', this.#announce);
    this.page = await this.#context.newPage();
  }

  async switchTo(id: string): Promise<void> {
    this.page = await this.#find(id);
    await this.page.bringToFront();
  }

  async close(id: string | undefined): Promise<void> {
    const page = id ? await this.#find(id) : this.page;
    // Chromium quits with its last tab.
    if (this.#context.pages().length === 1) await this.open();
    await page.close();
    if (page === this.page) await this.#fallBack();
  }

  currentId(): Promise<string> {
    return idOf(this.page);
  }

  async #fallBack(): Promise<void> {
    this.page = this.#context.pages().at(-1) ?? (await this.#context.newPage());
    await this.page.bringToFront();
  }

  async #find(id: string): Promise<Page> {
    const page = await withId(this.#context, id);
    if (!page)
      throw new Error(`There is no tab ${JSON.stringify(id)}. These are open:\n${await this.list()}`);
    return page;
  }

  async #mayShow(page: Page): Promise<boolean> {
    return (
      INERT_URL.test(page.url()) ||
      this.#rules.admit(page.url()).then(
        () => true,
        () => false,
      )
    );
  }

  readonly #answer = (dialog: Dialog): void => {
    const accept = this.acceptDialogs || dialog.type() === 'alert' || dialog.type() === 'beforeunload';
    if (this.#notes.size < 10) {
      this.#notes.add(
        `Note: the page's ${dialog.type()} dialog was ${accept ? 'accepted' : 'dismissed'}: ${JSON.stringify(dialog.message().slice(0, 500))}`,
      );
    }
    (accept ? dialog.accept() : dialog.dismiss()).catch(() => {});
  };

  readonly #announce = (page: Page): void => {
    if (this.#context.pages().length > MAX_TABS) {
      this.#notes.add(`Note: the page opened a tab beyond the limit of ${MAX_TABS}, which was closed.`);
      page.close().catch(() => {});
    } else {
      this.#notes.add("Note: the page opened a new tab. See the browser's list_tabs.");
    }
  };
}

const ids = new WeakMap<Page, string>();

/** Chromium's own id for the tab, which is the same on every connection. The order of tabs is not. */
async function idOf(page: Page): Promise<string> {
  if (!ids.has(page)) {
    const cdp = await page.context().newCDPSession(page);
    ids.set(page, (await cdp.send('Target.getTargetInfo')).targetInfo.targetId.slice(0, 6).toLowerCase());
    await cdp.detach();
  }
  return ids.get(page)!;
}

async function withId(context: BrowserContext, id: string | undefined): Promise<Page | undefined> {
  if (id) for (const page of context.pages()) if ((await idOf(page)) === id) return page;
  return undefined;
}
