import type { Agent } from '../../agent/define-agent.ts';
import { type OptionNames, refuseUnknownOptions } from '../../core/known-options.ts';
import { openAuthenticator } from '../../http/auth/open.ts';
import { type A2AApp, openApp } from './app.ts';
import { listen } from './listen.ts';
import { mountOf } from './mount.ts';
import { APP_OPTIONS, type ServeOptions } from './options.ts';
import { isLoopback, refuseOtherSites } from './origin-guard.ts';
import { closeOnSignal } from './signals.ts';

/** A server that `serve` has started. */
export interface RunningServer extends Pick<A2AApp, 'pool' | 'wake' | 'close'> {
  /** The address on the card. It ends in a slash. */
  readonly url: string;
  /** The port that it listens on. */
  readonly port: number;
}

/** Serves an agent over HTTP until it is closed. */
export async function serve(agent: Agent, options: ServeOptions = {}): Promise<RunningServer> {
  const known: OptionNames<ServeOptions> = { host: true, port: true, handleSignals: true, ...APP_OPTIONS };
  refuseUnknownOptions('serve', options, known);
  const { host = '127.0.0.1', port = 9000, handleSignals = true, ...appOptions } = options;
  const { auth, publicUrl } = appOptions;
  if (!auth && !isLoopback(host)) {
    throw new Error(
      `Serving on ${JSON.stringify(host)} needs the auth option, such as apiKeyAuthenticator(). Pass openAuthenticator() to let anyone call.`,
    );
  }
  if (!auth && options.cors) {
    throw new Error(
      'cors needs the auth option. Pass openAuthenticator() to let those pages call with no key.',
    );
  }
  const mount = mountOf(options);

  // The port comes first: a server that cannot listen must not start resuming tasks.
  const opened = Promise.withResolvers<A2AApp>();
  const listening = await listen(
    async (request) =>
      (auth ? undefined : refuseOtherSites(request, publicUrl)) ?? (await opened.promise).fetch(request),
    host,
    port,
  );
  const url = mount.baseUrl(listening.origin);
  opened.resolve(
    openApp(
      agent,
      { ...appOptions, auth: auth ?? openAuthenticator() },
      isLoopback(host) ? url : undefined,
    ).then(({ app }) => app),
  );
  const app = await opened.promise.catch(async (error: unknown) => {
    await listening.close(async () => {});
    throw error;
  });

  let closing: Promise<void> | undefined;
  const close = (graceMs?: number): Promise<void> =>
    (closing ??= listening.close(() => app.close(graceMs)).finally(ignoreSignals));
  const ignoreSignals = handleSignals ? closeOnSignal(close) : undefined;

  return { url, port: Number(new URL(listening.origin).port || 80), pool: app.pool, wake: app.wake, close };
}
