const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
// One Ctrl-C arrives twice under npm: from the terminal, and passed on.
const REPEAT_MS = 1000;

/**
 * Runs `close` on SIGINT or SIGTERM and then ends the process, unless the application handles the signal too.
 * A second signal ends it at once. Returns a function that stops listening.
 */
export function closeOnSignal(close: () => Promise<void>): () => void {
  let firstAt: number | undefined;

  function onSignal(signal: NodeJS.Signals): void {
    const exit = process.listenerCount(signal) > 1 ? () => {} : (code?: number) => process.exit(code);
    if (firstAt === undefined) {
      firstAt = Date.now();
      close().then(
        () => exit(),
        (error: unknown) => {
          console.error('The server did not close cleanly.', error);
          exit(1);
        },
      );
    } else if (Date.now() - firstAt > REPEAT_MS) exit(1);
  }

  for (const signal of SIGNALS) process.on(signal, onSignal);
  return () => {
    for (const signal of SIGNALS) process.off(signal, onSignal);
  };
}
