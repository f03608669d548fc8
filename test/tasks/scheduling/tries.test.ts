// What counts against a turn. test/simulation/pinned-worlds.test.ts has the outages, restarts and time limits themselves.
import { defineAgent, type Turn } from 'a2a-cdk/runtime';
import { expect, it } from 'vitest';
import { StoreUnavailable } from '../../../lambda/core/errors.ts';
import { DAY, virtualServer } from '../virtual-server.ts';

const INVOCATION_MS = 900_000;
const untilStopped = ({ signal }: Turn) =>
  new Promise<void>((resolve) => signal.addEventListener('abort', () => resolve()));

/** Resolves to the task's last words, and how often it ran. */
async function outcomeOf(execute: (turn: Turn, run: number) => Promise<any>, turnSeconds?: number) {
  let runs = 0;
  let words: string | undefined;
  const server = virtualServer(
    { execute: (turn) => execute(turn, ++runs), limits: { turnSeconds } },
    {},
    INVOCATION_MS,
  );
  await server.play(async () => {
    const { id } = await server.send('go', {}, { returnImmediately: true });
    await server.time.sleep(DAY / 2);
    const { status, artifacts } = await server.get(id);
    words = (status.message ?? artifacts![0]).parts[0].text;
  });
  return [words, runs];
}

it('does not take saving the same value again for progress', async () => {
  const outcome = await outcomeOf((turn) => turn.checkpoint.set('stage', 1).then(() => untilStopped(turn)));
  expect(outcome).toEqual([expect.stringContaining('cut short 3 times'), 4]);
});

it("ends a turn that advances for ever at the turn's time limit", async () => {
  const outcome = await outcomeOf(
    (turn, run) => turn.checkpoint.set('run', run).then(() => untilStopped(turn)),
    5000,
  );
  expect(outcome).toEqual([expect.stringContaining('limit of 5000 seconds'), 6]);
});

it("counts a sub-agent's progress for the turn above it", async () => {
  const inner = defineAgent({
    name: 'inner',
    description: 'Gets one step further in each run.',
    limits: { turnSeconds: 9000 },
    async execute(turn) {
      const done = (turn.checkpoint.get<number>('done') ?? 0) + 1;
      await turn.checkpoint.set('done', done);
      return done < 6 ? untilStopped(turn) : 'done';
    },
  });
  const outcome = await outcomeOf(
    async (parent) => (await inner.invoke('go', { parent, messageId: 'm' })).text,
    9000,
  );
  expect(outcome).toEqual(['done', 6]);
});

it('counts only the outages that left a run with nothing saved', async () => {
  const outcome = await outcomeOf(async (turn, run) => {
    if (run > 29) await turn.checkpoint.set('run', run);
    if (run < 80) throw new StoreUnavailable('Could not reach the workspace.');
    return 'done';
  });
  expect(outcome).toEqual(['done', 80]);
});

it('gives up on a turn that saves a counter and then always meets an outage', async () => {
  const outcome = await outcomeOf(async (turn, run) => {
    await turn.state.set('runs', run);
    throw new StoreUnavailable('Could not reach the workspace.');
  });
  expect(outcome).toEqual([expect.stringContaining('storage kept failing'), 100]);
});

it.each([
  ['counts the finished calls of a sub-agent that are saved', true, ['done', 6]],
  ['does not count those that the next run must repeat', false, [expect.stringContaining('cut short'), 3]],
])('%s', async (_, named, expected) => {
  const inner = defineAgent({
    name: 'inner',
    description: 'Saves a value and answers.',
    execute: (turn) => turn.checkpoint.set('seen', true).then(() => 'ok'),
  });
  const quiet = defineAgent({ name: 'quiet', description: 'Answers.', execute: () => 'ok' });
  const outcome = await outcomeOf(async (parent, run) => {
    await (named ? quiet.invoke('go', { parent, messageId: `m${run}` }) : inner.invoke('go', { parent }));
    return run < 6 ? untilStopped(parent) : 'done';
  }, 9000);
  expect(outcome).toEqual(expected);
});

it('pauses as long between outages with a long line behind the turn as with none', async () => {
  const runsAt: number[] = [];
  const server = virtualServer({
    execute({ text }) {
      if (text === '0' && runsAt.push(server.time.now))
        throw new StoreUnavailable('Could not reach the workspace.');
    },
  });
  await server.play(async () => {
    for (let n = 0; n < 40; n++) await server.send(`${n}`, { contextId: 'c' }, { returnImmediately: true });
  });
  expect(runsAt.at(-1)! - runsAt[0]).toBeGreaterThan(27 * 30_000);
});
