// The checks run in this process, and must not spoil its results or keep it from ending.
import { EXIT } from '../exit.ts';

/** Meanwhile, what they print goes to standard error, a promise that they drop does not end the run, and an exit is no success. */
export async function hostingUserCode<Result>(work: () => Promise<Result>): Promise<Result> {
  const { stdout, stderr } = process;
  // oxlint-disable-next-line typescript/unbound-method -- It is only put back.
  const { write } = stdout;
  const report = (error: unknown): void => console.error('Unhandled rejection:', error);
  const failExit = (): void => {
    console.error('error: A check ended the process, so there is no report.');
    process.exitCode = EXIT.failed;
  };
  process.on('exit', failExit);
  stdout.write = stderr.write.bind(stderr);
  process.on('unhandledRejection', report);
  try {
    return await work();
  } finally {
    process.off('unhandledRejection', report).off('exit', failExit);
    stdout.write = write;
  }
}

/** Ends the process once its output is written, even if their timers or sockets are still open. */
export function exitOnceWritten(): void {
  process.stdout.write('', () => {
    setTimeout(() => process.stderr.write('', () => process.exit())).unref();
  });
}
