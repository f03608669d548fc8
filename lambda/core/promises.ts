/** As `Promise.all`, but nothing is still running when it rejects. */
export async function allEnded(work: Promise<unknown>[]): Promise<void> {
  for (const result of await Promise.allSettled(work)) if (result.status === 'rejected') throw result.reason;
}

/** Users' code may leave one of these promises unawaited, and a cancel must not then crash the process. */
export function mayBeIgnored<Result>(work: () => Promise<Result>): Promise<Result> {
  const promise = work();
  promise.catch(() => {});
  return promise;
}

const harmless = new WeakSet<object>();
let isFiltering = false;

/**
 * Keeps the process alive when a promise rejects with this error and nothing handles it. A listener would not do: it
 * cannot keep the other listeners from exiting, and it would hide other rejections.
 */
export function mayGoUnhandled(error: object): void {
  harmless.add(error);
  if (isFiltering) return;
  isFiltering = true;
  const emit = process.emit.bind(process) as (event: string, ...values: unknown[]) => boolean;
  const filtered: typeof emit = (event, ...values) =>
    (event === 'unhandledRejection' && harmless.has(values[0] as object)) || emit(event, ...values);
  process.emit = filtered as typeof process.emit;
}
