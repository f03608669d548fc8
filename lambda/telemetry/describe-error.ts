import { inspect } from 'node:util';

/** What may be logged of an error. A message or a stack can quote a caller, so both need an opt-in. */
export interface ErrorDescription {
  type: string;
  code?: string;
  syscall?: string;
  status?: number;
  requestId?: string;
  /** The IAM action that AWS refused, and on what. */
  denied?: string;
  fix?: string;
  /** The file and line that threw, for an error that nothing else explains. */
  at?: string;
  message?: string;
  stack?: string;
  cause?: ErrorDescription;
}

interface KnownFields extends Error {
  code: unknown;
  syscall: unknown;
  status: unknown;
  statusCode: unknown;
  fix: unknown;
  errors: unknown[];
  $metadata: { httpStatusCode?: number; requestId?: string };
}

const MAX_CAUSES = 5;
/** Their messages are our own sentences, which hold at most a host name. */
const SAFE_TO_QUOTE = new Set(['StoreUnavailable', 'UnreadableRecord', 'OutboundRefused', 'TooDeep']);

export function errorType(error: unknown): string {
  return error instanceof Error ? (identifier(error.name) ?? 'Error') : typeof error;
}

/** Never throws, though an error's getters may. */
export function describeError(
  error: unknown,
  detailed = /^(true|1)$/i.test(process.env.A2A_LOG_ERROR_DETAIL ?? ''),
  depth = 0,
): ErrorDescription {
  try {
    return readError(error, detailed, depth);
  } catch {
    return { type: typeof error };
  }
}

function readError(error: unknown, detailed: boolean, depth: number): ErrorDescription {
  const type = errorType(error);
  if (!(error instanceof Error)) return { type, message: detailed ? inspect(error) : undefined };
  const {
    code,
    syscall,
    statusCode,
    status = statusCode,
    fix,
    errors,
    $metadata,
    message,
    stack,
  } = error as Partial<KnownFields>;
  const cause = error.cause ?? (error instanceof AggregateError ? errors?.[0] : undefined);
  // The client's other messages can quote the server that it called.
  const quotable =
    detailed || SAFE_TO_QUOTE.has(type) || (type === 'A2AClientError' && code === 'misconfigured');
  const explained = quotable || code || fix || $metadata;
  return {
    type,
    code: identifier(code),
    syscall: identifier(syscall),
    status: $metadata?.httpStatusCode ?? (typeof status === 'number' ? status : undefined),
    requestId: identifier($metadata?.requestId),
    denied: $metadata && deniedAction(error.message),
    fix: typeof fix === 'string' ? fix : undefined,
    at: explained ? undefined : thrownAt(error),
    message: quotable ? message : undefined,
    stack: detailed ? stack : undefined,
    cause: cause !== undefined && depth < MAX_CAUSES ? describeError(cause, detailed, depth + 1) : undefined,
  };
}

function identifier(value: unknown): string | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  return /^[\w.-]{1,64}$/.test(String(value)) ? String(value) : undefined;
}

function thrownAt({ stack = '', message }: Error): string | undefined {
  // A stack begins with the message, which could imitate a frame.
  const frames = stack.includes(message) ? stack.replace(message, '') : '';
  return /^ {4}at .*[/\\]([\w.-]+\.[cm]?[jt]s:\d+:\d+)\)?$/m.exec(frames)?.[1];
}

function deniedAction(message: string): string | undefined {
  const [, action, resource] =
    /not authorized to perform:? ([\w:-]+)(?: on resource: "?(arn:[^\s"]+))?/.exec(message) ?? [];
  // An object's key can hold a caller's words.
  return resource ? `${action} on ${resource.replace(/^(arn:[\w-]+:s3:::[^/]+)\/.*/, '$1/*')}` : action;
}
