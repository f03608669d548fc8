import { inspect } from 'node:util';
import { unlessAborted } from '../../../lambda/client/transport/retry.ts';
import type { AgentResult, EndedToolCall } from '../../../lambda/core/contracts/invokable.ts';
import { CliError, messageOf } from '../../exit.ts';
import type { Check } from '../cases/case.ts';
import { within } from './within.ts';

/**
 * Resolves to why the user's check fails, if it does. `calls` may be the reason why they are not known, which matters
 * only to a check that reads them.
 */
export async function runCheck(
  { name, run }: Check,
  result: AgentResult,
  calls: EndedToolCall[] | Error,
  seconds: number,
  interrupt: AbortSignal,
): Promise<string | undefined> {
  let unknowable: CliError | undefined;
  // A copy, so that one check cannot change what the next sees.
  const given = {
    ...structuredClone(result),
    get toolCalls(): EndedToolCall[] {
      if (Array.isArray(calls)) return structuredClone(calls);
      throw (unknowable = new CliError(
        `The check ${name} reads the tool calls, which cannot be seen. ${calls.message}`,
      ));
    },
  };
  async function verdict(): Promise<string | undefined> {
    try {
      const returned = await run(given);
      if (returned === true || returned === undefined) return undefined;
      // Any other value may be meant either way, as `{ pass: false }` or a reason is.
      const advice = returned === false ? '' : ' Return true or false, or nothing and throw.';
      return `The check ${name} returned ${inspect(returned, { breakLength: Infinity })}.${advice}`;
    } catch (error) {
      return `The check ${name} failed: ${messageOf(error).trim()}`;
    }
  }
  const failure = await within(seconds, `The check ${name}`, interrupt, (signal) =>
    unlessAborted(verdict(), signal),
  );
  if (unknowable) throw unknowable;
  return failure;
}
