// Reads a provider's error by its shape, since each framework wraps it in classes of its own.

const MAX_LINKS = 8;
/** Where frameworks keep the error that they wrap. */
const WRAPPED = ['cause', 'error', 'lastError'];
const WORDS = ['name', 'type', 'code', 'lc_error_code', 'message', 'responseBody'];

/** What an error and its causes say. */
interface ErrorFacts {
  /** Their names, codes and messages, a line each. It can quote a caller or a key, so never show it. */
  words: string;
  /** The HTTP status, if one of them has a status of failure. */
  status: number | undefined;
}

/** Gathers what is known of a thrown value, or of the plain object in a stream's error event. */
export function factsOf(error: unknown): ErrorFacts {
  const chain = [error];
  const words: unknown[] = [];
  const statuses: unknown[] = [];
  for (let index = 0; index < Math.min(chain.length, MAX_LINKS); index++) {
    const link = Object(chain[index]) as Record<string, unknown> & {
      $metadata?: { httpStatusCode?: number };
    };
    words.push(chain[index], ...WORDS.map((name) => link[name]));
    statuses.push(link.statusCode, link.status, link.$metadata?.httpStatusCode, link.code);
    chain.push(...WRAPPED.map((name) => link[name]).filter((inner) => inner && !chain.includes(inner)));
  }
  return {
    words: words.filter((word) => typeof word === 'string').join('\n'),
    status: statuses.find(
      (status): status is number => typeof status === 'number' && status >= 400 && status < 600,
    ),
  };
}
