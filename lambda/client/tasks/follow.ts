import type { Connection, Connections } from '../connect.ts';
import { type A2AClientError, asClientError, lacksCall } from '../errors.ts';
import { backOff, type Patience } from '../transport/retry.ts';
import type { TaskView } from './task-view.ts';

export interface Exchange extends Connection, Patience {
  /** The message was sent, and nothing says that the server did not take it. */
  wentUnanswered?: boolean;
  connections: Connections;
  /** Makes one of those this call's own. */
  own: (shared: Connection) => Promise<Connection>;
  view: TaskView;
  /** The failure that is being waited out, to explain a timeout. */
  trouble?: A2AClientError;
}

/** Follows a task until it settles, by a subscription or else by polling. Only the signal ends an outage. */
export async function follow(exchange: Exchange, id: string): Promise<void> {
  const { client, view, signal } = exchange;
  let subscribable = exchange.streaming;
  let refusal: A2AClientError | undefined;
  for (let attempt = 1; !view.settled; attempt++) {
    const started = Date.now();
    let subscribing = false;
    try {
      view.applySnapshot(await client.getTask({ tenant: '', id, historyLength: 1 }, { signal }));
      exchange.trouble = undefined;
      if (refusal && !view.settled) throw refusal;
      subscribing = subscribable && !view.settled;
      if (subscribing) subscribable = await subscribe(exchange, id);
    } catch (thrown) {
      signal.throwIfAborted();
      const error = asClientError(thrown);
      if (error.retryable) exchange.trouble = error;
      // The task may just have ended, or an event may be too large for a stream. Reading it tells.
      else if (subscribing) subscribable = false;
      else throw error;
      if (subscribing && exchange.mustStream && lacksCall(error)) refusal = error;
    }
    if (Date.now() - started > 5000) attempt = 1;
    if (!view.settled) await backOff(attempt, exchange, exchange.trouble);
  }
}

/** Resolves to false if the stream does not open with the task, as in v0.3: text could have been missed. */
async function subscribe({ client, view, signal }: Exchange, id: string): Promise<boolean> {
  let first = true;
  for await (const event of client.resubscribeTask({ tenant: '', id }, { signal })) {
    if (first && event.payload?.$case !== 'task') return false;
    first = false;
    view.apply(event);
    if (view.settled) break;
  }
  return true;
}
