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
