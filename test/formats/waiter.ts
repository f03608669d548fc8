// An agent that leaves one record of each kind that steps, questions, sleeps and callbacks store.
import { defineAgent, serve, tool, type Turn } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import * as z from 'zod';
import { Caller } from '../rig/caller.ts';
import { LONG_TEXT, type Recording } from './keeper.ts';

export const SLEEP_SECONDS = 3600;

export interface WaitsRecording extends Recording {
  /** What each step was given or made, by its name. */
  seen: Record<string, string>;
}

/** Each context's id names its code. Where `crashes`, the steps of `crashed` never end. */
export async function startWaiter(dataDir: string, crashes = false) {
  const seen: WaitsRecording['seen'] = {};
  const note = (turn: Turn, name: string, value = name) => turn.step(name, () => (seen[name] = value));
  const hang = (turn: Turn, name: string, idempotent: boolean) =>
    turn.step(
      name,
      ({ idempotencyKey }) => {
        seen[name] = idempotencyKey;
        return crashes ? new Promise<string>(() => {}) : 'ran again';
      },
      { idempotent },
    );
  const code: Record<string, (turn: Turn) => Promise<unknown>> = {
    async sleeping(turn) {
      const long = await turn.step('long', () => ((seen.long = 'long'), LONG_TEXT));
      const failure = await turn
        .step('fail', () => Promise.reject(new RangeError((seen.fail = 'Too far.'))))
        .catch(({ name, message }) => `${name}: ${message}`);
      await turn.sleep('short', { seconds: 0.2 });
      await note(turn, 'woken');
      // The sleep is inside a step, which so stays open.
      await turn.step('outer', () => turn.sleep('long', { seconds: SLEEP_SECONDS }));
      return [turn.text, long === LONG_TEXT, failure];
    },
    async posted(turn) {
      const job = await turn.callback('job');
      await note(turn, 'posted', job.url);
      await turn.sleep('long', { seconds: SLEEP_SECONDS });
      return job.wait();
    },
    async asking(turn) {
      const day = await turn.ask('day', 'Which day?');
      return [turn.text, day.text, await turn.approve('ship', { day: day.text })];
    },
    crashed: (turn) =>
      Promise.all([hang(turn, 'charge', false).catch(({ name }) => name), hang(turn, 'read', true)]),
  };
  const order = tool({
    name: 'order',
    description: 'Orders, and waits for the label.',
    input: z.object({}),
    async run(_, turn) {
      const job = await turn.callback('label');
      await note(turn, 'open', job.url);
      return job.wait();
    },
  });
  const model = scriptedModel(({ lastText }) =>
    lastText === 'order' ? { tool: 'order', input: {} } : lastText,
  );
  const agent = defineAgent({
    name: 'waiter',
    description: 'Waits.',
    factory: ({ contextId }) =>
      contextId === 'tool'
        ? { model, tools: [order] }
        : {
            execute: async (turn) =>
              turn.text === 'ping' ? 'pong' : JSON.stringify(await code[contextId](turn)),
          },
  });
  const server = await serve(agent, { port: 0, dataDir, handleSignals: false });
  return {
    server,
    seen,
    caller: new Caller(server.url),
    /** To this server, whatever port the address names. */
    post: (address: string, body: unknown) =>
      fetch(new URL(new URL(address).pathname, server.url), { method: 'POST', body: JSON.stringify(body) }),
  };
}
