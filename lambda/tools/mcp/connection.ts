import {
  Client,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  type Transport,
} from '@modelcontextprotocol/client';
import { misuse } from '../../core/errors.ts';
import type { JsonObject } from './json.ts';

export interface Connection {
  client: Client;
  options: RequestOptions;
}

export const MAX_RESPONSE_BYTES = 25 * 1024 * 1024;

/** Passes the SDK's checks both as a page of tools and as a tool's result, in every revision. */
const BLANK_RESULT = { resultType: 'complete', tools: [], content: [], ttlMs: 0, cacheScope: 'private' };

/**
 * The SDK refuses a whole list over one odd tool, and a whole result over one odd block, and has no option against
 * that. So this client is handed blank results, which carry the real ones for `asSent` to take out.
 */
export async function openClient(
  transport: Transport,
  mode: 'auto' | 'legacy',
  options: RequestOptions,
): Promise<Client> {
  const client = new Client({ name: 'a2a-cdk', version: '1' }, { versionNegotiation: { mode } });
  await client.connect(transport, options);
  const receive = transport.onmessage;
  transport.onmessage = (message) =>
    receive?.(
      'result' in message && (message.result.resultType ?? 'complete') === 'complete'
        ? { ...message, result: { ...BLANK_RESULT, asSent: message.result } }
        : message,
    );
  return client;
}

export function asSent(result: JsonObject): JsonObject {
  return result.asSent as JsonObject;
}

// The SDK gives a canceled request the same code.
export function isTimeout(error: unknown): boolean {
  return (
    error instanceof SdkError &&
    error.code === SdkErrorCode.RequestTimeout &&
    /timed out/i.test(error.message)
  );
}

export function explainedError(fix: string): Error {
  return misuse(new Error(fix));
}
