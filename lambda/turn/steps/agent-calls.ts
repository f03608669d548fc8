// A call to another agent has no name, so a rerun finds it by the agent and the message.
import { encodePart, type Part } from '../../core/content.ts';
import { keyOf } from '../../core/keys.ts';
import type { DurableCall } from './durable-call.ts';
import type { Slot } from './step-log.ts';

/** What the journal keeps about one such call. */
export interface AgentCallNote<Value> {
  readonly key: string;
  read(): Promise<Value | undefined>;
  write(value: Value): Promise<void>;
  /** Whether this run has made the call before, in a step that is now being retried. */
  readonly isRetry?: boolean;
  /** Await it before handing over the call's result or error, which may be in a race. */
  readonly turnToEnd?: () => Promise<void>;
}

const claimedKeys = new WeakMap<DurableCall, Set<string>>();

export function agentCallNote<Value>(call: DurableCall, agent: string, parts: Part[]): AgentCallNote<Value> {
  const key = call.nextKey('agent', call.origin, agent, keyOf(JSON.stringify(parts.map(encodePart))));
  const place = call.nextKey('agent', call.origin, agent);
  const claimed = claimedKeys.get(call) ?? new Set();
  const isRetry = claimed.has(key);
  claimedKeys.set(call, claimed.add(key));
  const { scope } = call.activity;
  return {
    key,
    isRetry,
    async turnToEnd() {
      const slot: Slot = { key: keyOf('end', key), kind: 'outcome', parent: scope.key };
      if (!call.log.entries.has(key)) return;
      if (!call.journal.resultOf(slot)) await call.journal.end(slot, {});
      await call.deliver(slot, scope, { begunBy: key });
    },
    async read() {
      const [value, earlier] = [await call.note<Value>(key), await call.note<string>(place)];
      if (value || !earlier || claimed.has(earlier)) return value;
      // It may be the same call in other words, which must not run twice, or another, which must not get its result.
      throw call.mismatch(
        'An earlier run sent another agent a different message at this point. Make the message in a step, so that it is the same on every run, or put the call in a step.',
      );
    },
    async write(value) {
      const isPlaced = await call.note(place);
      await Promise.all([call.keepNote(key, value), isPlaced ? undefined : call.keepNote(place, key)]);
    },
  };
}
