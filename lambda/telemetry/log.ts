import { Logger } from '@aws-lambda-powertools/logger';
import { ambientIds, withAmbientIds } from './ambient-ids.ts';
import { describeError } from './describe-error.ts';
import { devHooks } from './dev-hooks.ts';
import { readableLine } from './readable-line.ts';
import { currentSpanContext, parseTraceparent } from './spans.ts';

/** `error` may hold anything thrown. Its message and stack are left out, since they can quote a caller. */
export type LogFields = Record<string, unknown> & { error?: unknown };

const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'critical', 'silent'];

const MAX_REMEMBERED_WARNINGS = 1000;

let logger: Logger | undefined;
let auditLogger: Logger | undefined;
const warned = new Set<string>();

function write(
  level: 'debug' | 'info' | 'warn' | 'error',
  message: string,
  { error: thrown, ...given }: LogFields = {},
  isAudit = false,
): void {
  const { A2A_LOG_FORMAT, AWS_LAMBDA_FUNCTION_NAME, POWERTOOLS_LOG_LEVEL } = process.env;
  devHooks()?.log(level, message, { error: thrown, ...given });
  const { taskId, contextId } = ambientIds();
  const fields = { traceId: currentSpanContext()?.traceId, taskId, contextId, ...given };
  const error = thrown === undefined ? undefined : describeError(thrown);
  const lowest = POWERTOOLS_LOG_LEVEL?.toLowerCase() || 'info';
  const isForced = isAudit && lowest !== 'silent';
  if (A2A_LOG_FORMAT ? A2A_LOG_FORMAT === 'json' : AWS_LAMBDA_FUNCTION_NAME) {
    const chosen = isForced ? (auditLogger ??= new Logger({ logLevel: 'INFO' })) : (logger ??= new Logger());
    chosen[level](message, { ...fields, error });
  } else if (isForced || LEVELS.indexOf(level) >= LEVELS.indexOf(lowest)) {
    console.error('%s', readableLine(level, message, fields, error));
  }
}

export const log = {
  debug: (message: string, fields?: LogFields): void => write('debug', message, fields),
  info: (message: string, fields?: LogFields): void => write('info', message, fields),
  warn: (message: string, fields?: LogFields): void => write('warn', message, fields),
  /** Who did what. It is written at every log level but `silent`. */
  audit: (message: string, fields: LogFields): void => write('info', message, fields, true),
  /** For a fault in how the agent is set up, which every context or turn would report again. */
  warnOnce(message: string): void {
    if (warned.has(message)) return;
    if (warned.size === MAX_REMEMBERED_WARNINGS) warned.clear();
    warned.add(message);
    log.warn(message);
  },
  error: (message: string, fields?: LogFields): void => write('error', message, fields),
};

/** Adds the ids to every line logged while `work` runs. */
export function withLogIds<Result>(
  { taskId, contextId, traceparent }: { taskId: string; contextId: string; traceparent?: string },
  work: () => Result,
): Result {
  return withAmbientIds({ taskId, contextId, remoteSpan: parseTraceparent(traceparent) }, work);
}
