import type { Page } from 'playwright-core';
import type { Turn } from '../../core/contracts/turn.ts';
import { needed } from '../common/arguments.ts';
import type { BrowserOptions } from './host.ts';
import { playwrightKeys } from './keys.ts';
import { withScheme } from './page-actions.ts';
import type { ScreenInput } from './screen-input.ts';
import { screenshot } from './screenshot.ts';
import { closeBrowser, visit } from './visit.ts';

const FOLDER = 'use_computer/screenshots';

export async function perform(input: ScreenInput, options: BrowserOptions, turn: Turn): Promise<string> {
  const { action } = input;
  if (action === 'close') return closeBrowser(turn, 'keep');
  const url = action === 'navigate' ? withScheme(needed(input, 'url')) : undefined;
  return visit(options, turn, {
    url,
    async act(tabs, reloaded) {
      if (reloaded && !url && action !== 'screenshot') {
        throw new Error(
          `The ${action} was not done, because this page is newly opened. Take a screenshot first.`,
        );
      }
      tabs.acceptDialogs = input.acceptDialog ?? false;
      await (url ? tabs.goto(url) : operate(input, tabs.page));
      await tabs.settle();
      if (input.screenshot === false && action !== 'screenshot') return 'Done.';
      return screenshot(tabs.page, turn, FOLDER, input.publish);
    },
  });
}

// AgentCore's InvokeBrowser is not used: its keyboard reaches the address bar, past the address rules.
async function operate(input: ScreenInput, page: Page): Promise<void> {
  const { mouse, keyboard } = page;
  const { action, button } = input;
  if (action === 'screenshot') return;
  if (action === 'type') return keyboard.type(needed(input, 'text'));
  if (action === 'press') return keyboard.press(playwrightKeys(needed(input, 'keys')));

  const [width, height] = await page.evaluate<[number, number]>('[innerWidth, innerHeight]');
  const onScreen = (x: number, y: number): [number, number] => {
    if (x >= width || y >= height)
      throw new Error(`(${x}, ${y}) is off the screen, which is ${width} by ${height} pixels.`);
    return [x, y];
  };
  const from = onScreen(needed(input, 'x'), needed(input, 'y'));
  if (action === 'click') return mouse.click(...from, { button, clickCount: input.clicks });
  await mouse.move(...from);
  if (action === 'scroll')
    return mouse.wheel(input.deltaX ?? 0, input.deltaX ? (input.deltaY ?? 0) : needed(input, 'deltaY'));
  if (action === 'drag') {
    const to = onScreen(needed(input, 'toX'), needed(input, 'toY'));
    await mouse.down({ button });
    await mouse.move(...to, { steps: 5 });
    await mouse.up({ button });
  }
}
