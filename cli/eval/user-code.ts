// An entry and the checks run in this process, and must not spoil its results or keep it from ending.

/** Meanwhile, what they print goes to standard error, and a promise that they drop does not end the run. */
export async function hostingUserCode<Result>(work: () => Promise<Result>): Promise<Result> {
  const { stdout, stderr } = process;
  // oxlint-disable-next-line typescript/unbound-method -- It is only put back.
  const { write } = stdout;
  const report = (error: unknown): void => console.error('Unhandled rejection:', error);
  stdout.write = stderr.write.bind(stderr);
  process.on('unhandledRejection', report);
  try {
    return await work();
  } finally {
    process.off('unhandledRejection', report);
    stdout.write = write;
  }
}

/** Ends the process once its output is written, even if their timers or sockets are still open. */
export function exitOnceWritten(): void {
  process.stdout.write('', () => {
    setTimeout(() => process.stderr.write('', () => process.exit())).unref();
  });
}
