import type { Page } from 'playwright-core';
import type { Turn } from '../../core/contracts/turn.ts';

const KEPT = 20;

/** Shows the visible part of the page to the model, and keeps it in the folder. Resolves to a caption. */
export async function screenshot(page: Page, turn: Turn, folder: string, publish = false): Promise<string> {
  // One pixel for each CSS pixel, so that what the model sees is where the mouse goes.
  const raw = await page.screenshot({ scale: 'css' });
  const filename = `${new Date().toISOString().replaceAll(/[:.]/g, '-')}.png`;
  const image = { raw, filename, mediaType: 'image/png' };
  turn.show(image);
  await turn.workspace.write(`${folder}/${filename}`, raw);
  for (const { path } of (await turn.workspace.list(folder)).slice(0, -KEPT))
    await turn.workspace.remove(path);
  if (publish) await turn.publish({ name: filename, parts: [image] });
  const size = `${raw.readUInt32BE(16)} by ${raw.readUInt32BE(20)} pixels`;
  return `Screenshot of ${page.url().slice(0, 2000)}, ${size}${publish ? ', also sent to the caller' : ''}.`;
}
