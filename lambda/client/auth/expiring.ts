/** Caches what `load` gives for as long as it says. Callers that come together share one load. */
export function expiring(
  load: (refresh: boolean) => Promise<{ value: string; seconds: number }>,
): (request: { refresh: boolean }) => Promise<string> {
  let cached: { value: string; until: number } | undefined;
  let loading: Promise<string> | undefined;
  return async ({ refresh }) => {
    if (refresh) cached = undefined;
    if (cached && Date.now() < cached.until) return cached.value;
    loading ??= load(refresh)
      .then(({ value, seconds }) => (cached = { value, until: Date.now() + seconds * 1000 }).value)
      .finally(() => (loading = undefined));
    return loading;
  };
}
