import { startOf } from '../core/text.ts';

/**
 * Why a call gave no result.
 * - `misconfigured`: an option or a connection is missing or malformed.
 * - `unavailable`: no connection, a dropped one, throttling or a server error.
 * - `timeout`: the call outlasted `timeout`. The task may still be running.
 * - `unauthorized`: the credentials were missing, refused or could not be obtained.
 * - `refused`: the server would not serve this request; see `reason`.
 * - `invalid-card`: the card is missing, unusable or not signed by a given key.
 * - `invalid-response`: the answer is not A2A, or is too large.
 */
export type A2AClientErrorCode =
  | 'misconfigured'
  | 'unavailable'
  | 'timeout'
  | 'unauthorized'
  | 'refused'
  | 'invalid-card'
  | 'invalid-response';

/** What an `A2AClientError` may carry besides its code and message. */
export interface A2AClientErrorOptions extends ErrorOptions {
  /** The HTTP status, where that was the failure. */
  status?: number;
  /** The protocol's name for a refusal, such as `TASK_NOT_FOUND`. */
  reason?: string;
  /** The wait that the server asked for in `Retry-After`. */
  retryAfterSeconds?: number;
}

/** A call that gave no result. A task that fails is a result, not an error. */
export class A2AClientError extends Error {
  /** Identifies the error where `instanceof` cannot. */
  override readonly name = 'A2AClientError';
  /** The kind of failure. Branch on this, and not on the message. */
  readonly code: A2AClientErrorCode;
  /** Whether the same call may succeed later. */
  readonly retryable: boolean;
  /** The HTTP status, where that was the failure. */
  readonly status: number | undefined;
  /** The protocol's name for a refusal, such as `TASK_NOT_FOUND`. */
  readonly reason: string | undefined;
  /** The wait that the server asked for in `Retry-After`. */
  readonly retryAfterSeconds: number | undefined;
  /** Set once the server has named the task, which `watchTask` can then follow. */
  taskId: string | undefined;

  constructor(code: A2AClientErrorCode, message: string, details: A2AClientErrorOptions = {}) {
    super(message, details);
    this.code = code;
    this.retryable = code === 'unavailable' || code === 'timeout';
    this.status = details.status;
    this.reason = details.reason;
    this.retryAfterSeconds = details.retryAfterSeconds;
  }
}

const MAY_HAVE_ARRIVED = ' The message may have arrived, so the agent may still act on it.';

/** Says so in the error's message, which is all that a model sees. */
export function markUnanswered(error: A2AClientError): A2AClientError {
  if (!wentUnanswered(error)) error.message += MAY_HAVE_ARRIVED;
  return error;
}

export function wentUnanswered({ message }: A2AClientError): boolean {
  return message.endsWith(MAY_HAVE_ARRIVED);
}

/** Whether a request that failed in this way can have had no effect. */
export function wasNotTaken({ retryable, status, cause }: A2AClientError): boolean {
  const { code = '' } = Object(Object(cause).cause) as { code?: string };
  return (
    !retryable || status === 429 || /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/.test(code)
  );
}

export const USER_TOKEN_REQUIRED = 'USER_TOKEN_REQUIRED';

/** Whether a token exchange has no token of the user's that the issuer takes. */
export function lacksUserToken(error: unknown): error is A2AClientError {
  return (
    error instanceof A2AClientError && error.code === 'unauthorized' && error.reason === USER_TOKEN_REQUIRED
  );
}

/** The seconds for which a server's limit refuses this caller, if that is what the error says. */
export function limitedSeconds(error: unknown): number | undefined {
  return error instanceof A2AClientError && error.status === 429 ? error.retryAfterSeconds : undefined;
}

const METHOD_NOT_FOUND = -32601;

/** Whether the server lacks the call itself, and so has not acted on it. An agent may refuse a job with the same code. */
export function lacksCall({ reason, status, message, cause }: A2AClientError): boolean {
  if (reason === 'VERSION_NOT_SUPPORTED' || status === 405 || status === 501) return true;
  if (status === 404) return reason !== 'TASK_NOT_FOUND';
  const { envelopeCode } = Object(cause) as { envelopeCode?: number };
  return (
    envelopeCode === METHOD_NOT_FOUND ||
    (reason === 'UNSUPPORTED_OPERATION' && /\bstreaming\b/i.test(message))
  );
}

/** Types whatever the SDK threw. It wraps an error in a stream, so the cause is read too. */
export function asClientError(error: unknown): A2AClientError {
  const thrown = error as { cause?: unknown } | undefined;
  for (const candidate of [thrown, thrown?.cause]) {
    if (candidate instanceof A2AClientError) return candidate;
    if (!(candidate instanceof Error) || !('transport' in candidate)) continue;
    const protocol = candidate as Error & { reason?: string; envelopeCode?: number; statusCode?: number };
    const reason = protocol.envelopeCode === METHOD_NOT_FOUND ? 'UNSUPPORTED_OPERATION' : protocol.reason;
    const { statusCode: status, envelopeCode } = protocol;
    const details = { cause: candidate, reason, status: status === 200 ? undefined : status };
    return envelopeCode === -32603 || (status === 200 && reason === 'INTERNAL_ERROR')
      ? new A2AClientError('unavailable', `The agent had an internal error: ${protocol.message}`, details)
      : new A2AClientError('refused', `The agent refused the request: ${protocol.message}`, details);
  }
  const problem = error instanceof Error ? startOf(error.message, 300) : 'unknown';
  return new A2AClientError('invalid-response', `The agent's answer could not be read: ${problem}`, {
    cause: error,
  });
}
