import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Browser, BrowserContext, LaunchOptions } from 'playwright-core';
import { inOrder } from '../../core/in-order.ts';
import { log } from '../../telemetry/log.ts';
import { DEFAULT_SESSION_SECONDS } from '../agentcore/client.ts';
import type { AddressRules } from './address-rules.ts';
import { type GuardProxy, startGuardProxy } from './guard-proxy.ts';
import { type BrowserHost, type BrowserOptions, viewportOf } from './host.ts';

interface LocalSession {
  contextKey: string;
  context: BrowserContext;
  proxy: GuardProxy;
  expiry: NodeJS.Timeout;
  /** Those of the latest call. They also hold between calls. */
  rules?: AddressRules;
}

const PROGRAMS = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable', 'chrome.exe'];
// Nothing leaves but through a context's proxy: no name look-ups, QUIC or WebRTC.
const FLAGS = [
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  '--disable-quic',
  '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
  '--webrtc-ip-handling-policy=disable_non_proxied_udp',
  // Otherwise Chromium asks Google about each form that it sees.
  '--autofill-server-url=about:blank',
];

/** One Chromium for each set of launch options, for as long as it has a session. */
const browsers = new Map<string, Browser>();
const sessions = new Map<string, LocalSession>();

export function findChromium(): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return PROGRAMS.flatMap((name) => folders.map((folder) => join(folder, name))).find((path) =>
    existsSync(path),
  );
}

async function launched({
  executablePath = findChromium(),
  headless = true,
  chromiumArgs = [],
}: BrowserOptions): Promise<Browser> {
  if (!executablePath)
    throw new Error(
      "No Chromium or Chrome is on PATH. Install one, set executablePath, or set runOn to 'agentcore'.",
    );
  const launch: LaunchOptions = {
    executablePath,
    headless,
    args: [...FLAGS, ...chromiumArgs],
    // Chromium's sandbox does not start as root.
    chromiumSandbox: process.getuid?.() !== 0,
    // Signals are the host program's to handle. Chromium ends with it, when their pipe closes.
    handleSIGINT: false,
    handleSIGTERM: false,
    handleSIGHUP: false,
  };
  const key = JSON.stringify(launch);
  const running = browsers.get(key);
  if (running?.isConnected()) return running;
  const { chromium } = await import('playwright-core');
  const browser = await chromium.launch(launch).catch((cause: Error) => {
    log.warn('Chromium did not start.', { detail: cause.message });
    throw new Error(`${executablePath} did not start. The agent's log has its output.`, { cause });
  });
  browsers.set(key, browser);
  return browser;
}

function end(sessionId: string): Promise<void> {
  return inOrder('chromium', undefined, async () => {
    const session = sessions.get(sessionId);
    if (!session) return;
    sessions.delete(sessionId);
    clearTimeout(session.expiry);
    session.proxy.close();
    const browser = session.context.browser();
    await (browser?.contexts().length === 1 ? browser : session.context)
      .close()
      .catch((error: unknown) => log.warn('Chromium did not close.', { error }));
  });
}

export async function endLocalSessions(contextKey: string): Promise<void> {
  for (const [sessionId, session] of sessions) if (session.contextKey === contextKey) await end(sessionId);
}

export const localHost: BrowserHost = {
  async start(options, contextKey) {
    const sessionId = randomUUID();
    await inOrder('chromium', undefined, async () => {
      const browser = await launched(options);
      const proxy = await startGuardProxy(
        (url) => sessions.get(sessionId)?.rules?.admit(url) ?? Promise.reject(new Error('Not attached.')),
      );
      const context = await browser
        .newContext({
          viewport: viewportOf(options),
          acceptDownloads: false,
          proxy: { server: proxy.url, bypass: '<-loopback>' },
        })
        .catch(async (error: unknown) => {
          proxy.close();
          if (browser.contexts().length === 0) await browser.close();
          throw error;
        });
      const expiry = setTimeout(
        () => void end(sessionId),
        (options.sessionSeconds ?? DEFAULT_SESSION_SECONDS) * 1000,
      );
      sessions.set(sessionId, { contextKey, context, proxy, expiry });
    });
    return { runOn: 'local', sessionId };
  },

  async attach({ sessionId }, rules) {
    const session = sessions.get(sessionId);
    if (!session?.context.browser()?.isConnected()) return undefined;
    session.rules = rules;
    return { context: session.context, detach: async () => {} };
  },

  stop: ({ sessionId }) => end(sessionId),
};
