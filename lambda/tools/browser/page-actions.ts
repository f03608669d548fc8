import type { Page } from 'playwright-core';
import type { Turn } from '../../core/contracts/turn.ts';
import { needed } from '../common/arguments.ts';
import type { BrowserOptions } from './host.ts';
import { playwrightKeys } from './keys.ts';
import type { PageInput } from './page-input.ts';
import { screenshot } from './screenshot.ts';
import type { Tabs } from './tabs.ts';
import { closeBrowser, visit } from './visit.ts';

const READ_CHARACTERS = 20_000;
/** After an action the model gets the top of the page, since every result stays in its history. */
const GLANCE_CHARACTERS = 6000;
/** These would act on what was typed or clicked before, such as by sending a form that is now empty. */
const NEEDS_LIVE_PAGE = new Set(['click', 'type', 'select', 'press']);

export async function perform(input: PageInput, options: BrowserOptions, turn: Turn): Promise<string> {
  const { action } = input;
  if (action === 'close' || action === 'reset')
    return closeBrowser(turn, action === 'close' ? 'keep' : 'forget');
  const url = action === 'navigate' || action === 'new_tab' ? withScheme(needed(input, 'url')) : undefined;
  return visit(options, turn, {
    url,
    async act(tabs, reloaded) {
      if (reloaded && NEEDS_LIVE_PAGE.has(action)) {
        throw new Error(
          `The ${action} was not done, because this page is newly opened.\n${await read(tabs.page, {}, GLANCE_CHARACTERS)}`,
        );
      }
      if (action === 'read') return read(tabs.page, input, READ_CHARACTERS);
      if (action === 'screenshot') return screenshot(tabs.page, turn, 'browser/screenshots', input.publish);
      if (action === 'list_tabs') return tabs.list();
      tabs.acceptDialogs = input.acceptDialog ?? false;
      await change({ ...input, url }, tabs, turn.signal);
      await tabs.settle();
      return read(tabs.page, {}, GLANCE_CHARACTERS);
    },
  });
}

/** As an address bar does, takes `example.com` and `example.com:8443/a` to be HTTPS. */
export function withScheme(url: string): string {
  return /^[a-z][a-z\d+.-]*:(?!\d)/i.test(url) ? url : `https://${url}`;
}

async function change(input: PageInput, tabs: Tabs, signal: AbortSignal): Promise<unknown> {
  const { page } = tabs;
  // A page from the back-forward cache never fires its load events again.
  const committed = { waitUntil: 'commit' } as const;
  switch (input.action) {
    case 'new_tab':
      await tabs.open();
      return tabs.goto(needed(input, 'url'));
    case 'navigate':
      return tabs.goto(needed(input, 'url'));
    case 'back':
      return page.goBack(committed);
    case 'forward':
      return page.goForward(committed);
    case 'reload':
      return page.reload({ waitUntil: 'domcontentloaded' });
    case 'click':
      return page.locator(needed(input, 'selector')).click({ signal });
    case 'type': {
      const field = page.locator(needed(input, 'selector'));
      await field.fill(needed(input, 'text'), { signal });
      return input.submit && field.press('Enter', { signal });
    }
    case 'select':
      return page.locator(needed(input, 'selector')).selectOption(needed(input, 'text'), { signal });
    case 'press':
      return (input.selector ? page.locator(input.selector) : page.keyboard).press(
        playwrightKeys(needed(input, 'keys')),
      );
    case 'wait_for':
      return page.locator(needed(input, 'selector')).first().waitFor({ signal });
    case 'switch_tab':
      return tabs.switchTo(needed(input, 'tab'));
    case 'close_tab':
      return tabs.close(input.tab);
    default:
      return undefined;
  }
}

async function read(
  page: Page,
  { selector, format = 'outline', offset = 0 }: Partial<PageInput>,
  length: number,
): Promise<string> {
  const element = page.locator(selector ?? ':root');
  const whole = await {
    outline: () => element.ariaSnapshot(),
    text: () => element.innerText(),
    html: () => element.innerHTML(),
  }[format]();
  const end = offset + length;
  return [
    `${(await page.title()).slice(0, 200)} ${page.url().slice(0, 2000)}`.trim(),
    whole.slice(offset, end) || '(nothing to read)',
    ...(whole.length > end ? [`[${whole.length - end} more characters: read with offset ${end}]`] : []),
  ]
    .join('\n')
    .toWellFormed();
}
