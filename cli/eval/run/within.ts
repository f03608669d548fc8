import { CliError } from '../../exit.ts';

/** Aborts `work` when its time is up, and rejects with a message about `subject`. */
export async function within<Result>(
  seconds: number,
  subject: string,
  interrupt: AbortSignal,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  interrupt.throwIfAborted();
  const clock = new AbortController();
  const signal = AbortSignal.any([interrupt, clock.signal]);
  // Unlike AbortSignal.timeout, this keeps the process alive for a promise that never settles.
  const timer = setTimeout(
    () => clock.abort(new CliError(`${subject} took over ${seconds} s. Allow longer with --timeout.`)),
    seconds * 1000,
  );
  try {
    return await work(signal);
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
