import { stripVTControlCharacters } from 'node:util';
import { abandonOnAbort, systemClock } from '../../core/clock.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { isControlFlow } from '../../core/errors.ts';
import { inOrder } from '../../core/in-order.ts';
import { internalsOf } from '../../turn/turn-internals.ts';
import { withNotes } from '../common/result-text.ts';
import { addressRules, type AddressRules } from './address-rules.ts';
import type { Attachment, BrowserHost, BrowserOptions, SessionAddress } from './host.ts';
import { endLocalSessions, localHost } from './local-host.ts';
import { loadBrowser, saveBrowser, type SavedBrowser, withStorageOf } from './saved-browser.ts';
import { Tabs } from './tabs.ts';

interface Visit {
  /** The address that the action opens. It is checked before a browser is started. */
  url?: string;
  /** `reloaded` says that the session had ended, so the page has lost what was typed or clicked. */
  act(tabs: Tabs, reloaded: boolean): Promise<string>;
}

const CALL_SECONDS = 90;
const RESTARTED =
  'Note: the earlier browser session has ended. Cookies were restored; other tabs and anything typed are gone.';
const DISCONNECTED =
  'The connection to the browser was lost, so the action may or may not have happened. Read the page to see.';

const ADVICE: [RegExp, string][] = [
  [/Download is starting/, 'This address is a file, and the browser cannot download files.'],
  [
    /Call log:\s+- waiting for .*$/,
    'No element matches. Read the page, and name one as in role=link[name="Home"].',
  ],
];

const lineOf = (contextKey: string): string => `browser ${contextKey}`;

async function hostAt(runOn: SessionAddress['runOn']): Promise<BrowserHost> {
  return runOn === 'local' ? localHost : (await import('./agentcore-host.ts')).agentCoreHost;
}

/** Attaches to the context's browser, or starts and restores one; acts; saves; and detaches. */
export function visit(options: BrowserOptions, turn: Turn, action: Visit): Promise<string> {
  return inOrder(lineOf(turn.contextKey), turn.signal, () =>
    withNotes(async (notes) => {
      const rules = addressRules(options.outbound ?? internalsOf(turn).outbound);
      if (action.url !== undefined) await rules.admit(action.url);
      const saved = await loadBrowser(turn.workspace);
      const running =
        saved.session &&
        (await (await hostAt(saved.session.runOn)).attach(saved.session, rules, turn.signal));
      if (!running && saved.tab) notes.add(RESTARTED);
      const { context, detach } = running ?? (await startSession(options, turn, saved, rules));

      const overdue = AbortSignal.timeout(CALL_SECONDS * 1000);
      const signal = AbortSignal.any([turn.signal, overdue]);
      const work = async (): Promise<string> => {
        const tabs = await Tabs.of(context, saved.tab?.id, rules, notes);
        try {
          await tabs.leaveRefusedPage();
          const lastUrl = running || action.url ? undefined : saved.tab?.url;
          if (lastUrl?.startsWith('http')) await tabs.goto(lastUrl);
          return await action.act(tabs, !running);
        } finally {
          tabs.release();
          // The action has happened, so a failure to save must not look like a failure to act.
          await saveChanges(tabs, saved, turn, signal).catch((error: Error) => {
            if (isControlFlow(error)) throw error;
            notes.add(`Note: the cookies could not be saved. ${error.message}`);
          });
        }
      };
      try {
        // Several of Playwright's calls take no timeout, and wait for ever on a page that hangs.
        return await abandonOnAbort(systemClock, signal, 0, work());
      } catch (error) {
        turn.signal.throwIfAborted();
        if (context.browser()?.isConnected() === false) throw new Error(DISCONNECTED, { cause: error });
        if (!overdue.aborted) throw plainly(error as Error);
        await (await hostAt(saved.session!.runOn)).stop(saved.session!, turn.signal);
        throw new Error(
          `The page did not respond within ${CALL_SECONDS} seconds, so the browser was closed. Cookies are kept: navigate to start again.`,
        );
      } finally {
        for (const refusal of rules.refusals) notes.add(`Note: a request was blocked. ${refusal}`);
        await detach();
      }
    }),
  );
}

/** Ends the session without attaching to it, so that it also works on a page that hangs. */
export function closeBrowser(turn: Turn, cookies: 'keep' | 'forget'): Promise<string> {
  return inOrder(lineOf(turn.contextKey), turn.signal, async () => {
    const { session, tab: _tab, ...kept } = await loadBrowser(turn.workspace);
    if (session) await (await hostAt(session.runOn)).stop(session, turn.signal);
    await saveBrowser(turn.workspace, cookies === 'keep' ? kept : { ...kept, cookies: [], origins: [] });
    return `The browser is closed, and its cookies are ${cookies === 'keep' ? 'kept' : 'forgotten'}.`;
  });
}

/** Frees what this process holds. An AgentCore session stays, since another instance may be using it. */
export function releaseBrowser(contextKey: string): Promise<void> {
  return inOrder(lineOf(contextKey), undefined, () => endLocalSessions(contextKey));
}

async function startSession(
  options: BrowserOptions,
  turn: Turn,
  saved: SavedBrowser,
  rules: AddressRules,
): Promise<Attachment> {
  await endLocalSessions(turn.contextKey);
  const host = await hostAt(options.runOn ?? (process.env.AWS_LAMBDA_FUNCTION_NAME ? 'agentcore' : 'local'));
  const session = await host.start(options, turn.contextKey, turn.signal);
  let attachment: Attachment | undefined;
  try {
    attachment = await host.attach(session, rules, turn.signal);
    if (!attachment) throw new Error('The new browser session did not respond.');
    const { context } = attachment;
    await context.pages()[0]?.goto('about:blank');
    if (saved.origins.length > 0)
      await context.setStorageState({ cookies: saved.cookies, origins: saved.origins });
    else await context.addCookies(saved.cookies);
    // Saved only now: a session without its cookies must never be taken for the context's own.
    saved.session = session;
    turn.signal.throwIfAborted();
    await saveBrowser(turn.workspace, saved);
    return attachment;
  } catch (error) {
    await attachment?.detach();
    await host.stop(session, AbortSignal.timeout(5000)).catch(() => {});
    throw error;
  }
}

async function saveChanges(tabs: Tabs, saved: SavedBrowser, turn: Turn, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return;
  const { page } = tabs;
  const [id, cookies, origins] = await Promise.all([
    tabs.currentId(),
    page.context().cookies(),
    withStorageOf(page, saved.origins),
  ]);
  const current = { ...saved, tab: { id, url: page.url() }, cookies, origins };
  if (!signal.aborted && JSON.stringify(current) !== JSON.stringify(saved))
    await saveBrowser(turn.workspace, current);
}

/** Playwright's call log says why an element could not be used, in colour and at length. */
function plainly(error: Error): Error {
  if (!error.message.includes('Call log:')) return error;
  const message = stripVTControlCharacters(error.message)
    .replaceAll(/^ +at .*\n/gm, '')
    .slice(0, 1500)
    .trimEnd();
  const advice = ADVICE.find(([symptom]) => symptom.test(message))?.[1];
  return new Error(advice ? `${message}\n${advice}` : message, { cause: error });
}
