import type { Cookie, Page } from 'playwright-core';
import type { Workspace } from '../../core/contracts/workspace.ts';
import { asStored, recordFormat } from '../../core/record-format.ts';
import type { SessionAddress } from './host.ts';

interface OriginStorage {
  origin: string;
  localStorage: { name: string; value: string }[];
}

/** What outlives a session. */
export interface SavedBrowser {
  session?: SessionAddress;
  tab?: { id: string; url: string };
  cookies: Cookie[];
  /** The most recently visited first. */
  origins: OriginStorage[];
}

const PATH = 'browser/state.json';
const BROWSER_FORMAT = recordFormat<SavedBrowser>(PATH, { readers: { 1: asStored } });
const MAX_ORIGINS = 20;
const MAX_STORAGE_CHARACTERS = 2_000_000;

export async function loadBrowser(workspace: Workspace): Promise<SavedBrowser> {
  const file = await workspace.read(PATH);
  return file ? BROWSER_FORMAT.read(file) : { cookies: [], origins: [] };
}

export function saveBrowser(workspace: Workspace, saved: SavedBrowser): Promise<void> {
  return workspace.write(PATH, BROWSER_FORMAT.write(saved));
}

/** Playwright's `storageState` knows only the origins seen since it connected, so storage is gathered call by call. */
export async function withStorageOf(page: Page, origins: OriginStorage[]): Promise<OriginStorage[]> {
  const { origin, protocol } = new URL(page.url());
  if (!protocol.startsWith('http')) return origins;
  // A page can be in the middle of a navigation, or deny access to its storage.
  const localStorage = await page
    .evaluate<[string, [string, string][]]>('[location.origin, Object.entries(localStorage)]')
    .then(([current, entries]) =>
      current === origin
        ? entries.map(([name, value]) => ({ name: String(name), value: String(value) }))
        : undefined,
    )
    .catch(() => undefined);
  if (!localStorage) return origins;
  let room = MAX_STORAGE_CHARACTERS;
  return [{ origin, localStorage }, ...origins.filter((entry) => entry.origin !== origin)]
    .filter((entry) => {
      const size = JSON.stringify(entry).length;
      if (entry.localStorage.length === 0 || size > room) return false;
      room -= size;
      return true;
    })
    .slice(0, MAX_ORIGINS);
}
