import { describe, expect, it } from 'vitest';
import { inDevScope } from '../../cli/console/record/dev-scope.ts';
import { Recorder } from '../../cli/console/record/recorder.ts';
import { keyOf } from '../../lambda/core/keys.ts';
import type { Backend } from '../../lambda/tasks/ports.ts';
import { BROKEN } from './access/sabotage.ts';
import { drawSetting } from './draw.ts';
import { BROKEN_EVENTS } from './events/sabotage.ts';
import { BROKEN_ERASURES } from './operators/sabotage.ts';
import { Scheduler } from './scheduler.ts';
import { type Setting, simulate, simulateMany } from './simulate.ts';

const SEEDS = 380;
const SEEDS_UNDER_DEV = 40;

type Sabotage = (stores: Backend) => void;

/** Plays the worlds that suit until one fails as wanted. Another check may be the first to fail. */
async function complaintOf(sabotage: Sabotage, suits: (setting: Setting) => unknown, wanted = /./) {
  let message = '';
  for (let seed = 0, played = 0; played < SEEDS && !wanted.test(message); seed++) {
    if (!suits(drawSetting(new Scheduler(seed)))) continue;
    played++;
    await simulate(seed, sabotage).catch((error) => (message = error.message));
  }
  return message;
}

it('keeps every guarantee through crashes, pauses, lost replies, odd wake-ups, retries and cancels', async () => {
  const totals = await simulateMany(0, SEEDS);
  // A world in which nothing happens would pass too.
  expect(Object.entries(totals).filter(([, count]) => count < 5)).toEqual([]);
});

it('keeps them under dev, where every turn is observed and every sleep also waits for a skip', async () => {
  const recorder = new Recorder();
  const scope = { agent: { name: 'simulated' } as any, recorder, model: undefined, connections: () => ({}) };
  const totals = await inDevScope(scope, () => simulateMany(0, SEEDS_UNDER_DEV));
  expect(totals.sleeps).toBeGreaterThan(5);
  expect([...recorder.tasks.values()].some(({ toolCalls }) => toolCalls.size > 0)).toBe(true);
});

describe('notices a broken rule', () => {
  const sabotages: Record<string, Sabotage> = {
    'sessions that ignore If-Match'({ sessions }) {
      const real = { ...sessions };
      sessions.write = async (key, body) => real.write(key, body, (await real.read(key))?.version);
    },
    'a lock without compare-and-swap'({ tasks }) {
      const real = { ...tasks };
      tasks.writeLock = async (context, record, _, expiry) =>
        real.writeLock(context, record, (await real.readLock(context))?.version, expiry);
    },
    'a log that accepts a taken position'({ tasks }) {
      const real = { ...tasks };
      tasks.appendEntry = async (...args) => (await real.appendEntry(...args)) || true;
    },
    'a queue that drops delayed wake-ups'({ queue }) {
      const real = { ...queue };
      queue.send = async (message, seconds) => (seconds > 0 ? undefined : real.send(message, 0));
    },
    'a queue that drops the retries of a cancel'({ queue }) {
      const real = { ...queue };
      queue.send = async (message, seconds) =>
        JSON.parse(message).retries ? undefined : real.send(message, seconds);
    },
    'summaries that are never updated'({ tasks }) {
      const real = { ...tasks };
      tasks.putSummary = (summary, expiry) => real.putSummary({ ...summary, position: 0 }, expiry);
    },
  };

  it.each(Object.keys(sabotages))('%s', async (name) => {
    // It takes a frozen runner to show some of the faults.
    const freezes = ({ journals, faults }: Setting) => !journals && faults.pause > 0;
    expect(await complaintOf(sabotages[name]!, freezes)).toMatch(/^Seed \d+/);
  });
});

describe('notices a broken journal or wait', () => {
  /** Rewrites the records of journals and callbacks as they are read. */
  const onRead =
    (change: (record: any) => void): Sabotage =>
    ({ tasks }) => {
      const real = { ...tasks };
      tasks.entriesFrom = async (...args) =>
        (await real.entriesFrom(...args)).map((stored) => {
          const record = JSON.parse(stored.body);
          if (!record.type) change(record);
          return { ...stored, body: JSON.stringify(record) };
        });
    };
  const onEntries = (change: (entry: any) => void) => onRead(({ entries = [] }) => entries.forEach(change));

  const sabotages: Record<string, [RegExp, Sabotage]> = {
    'a journal that loses its steps': [
      /took effect twice/,
      onEntries((entry) => entry.kind === 'step' && (entry.key = 'lost')),
    ],
    "a journal that changes a step's value": [
      /gave another value/,
      onEntries((entry) => typeof entry.result?.value === 'number' && (entry.result.value = 0)),
    ],
    "a journal that loses a step's text": [
      /lost or doubled text/,
      onEntries((entry) => entry.name === 'idempotent' && delete entry.result?.written),
    ],
    "a journal that loses a step's usage": [
      /lost or doubled usage/,
      onEntries((entry) => delete entry.result?.used),
    ],
    'a journal that forgets what was published': [
      /lost or doubled a chunk/,
      ({ tasks }) => {
        const real = { ...tasks };
        tasks.appendEntry = (key, { position, body }, expiry) =>
          real.appendEntry(key, { position, body: body.replace(/"(published|once)":/, '"lost":') }, expiry);
      },
    ],
    'a journal that shortens a sleep': [
      /ended its wait early/,
      ({ tasks }) => {
        const real = { ...tasks };
        const shorten = (body: string) =>
          body.replace(/(?<="(progress|until)":)\d{13}/g, (at) => `${+at - 3000}`);
        tasks.appendEntry = (key, { position, body }, expiry) =>
          real.appendEntry(key, { position, body: shorten(body) }, expiry);
      },
    ],
    'a callback that drops its post': [/lost an acknowledged post/, onRead((record) => delete record.body)],
    'a callback that takes a second post': [
      /acknowledged two posts/,
      ({ tasks }) => {
        const real = { ...tasks };
        tasks.appendEntry = async (key, record, expiry) =>
          (await real.appendEntry(key, record, expiry)) || 'body' in JSON.parse(record.body);
      },
    ],
    'a queue that drops the longest delays': [
      /waits for ever|never settled/,
      ({ queue }) => {
        const real = { ...queue };
        queue.send = async (message, seconds) => (seconds < 800 ? real.send(message, seconds) : undefined);
      },
    ],
    'alarms that are never stored': [
      /multiplied/,
      ({ tasks }) => {
        const real = { ...tasks };
        tasks.writeLock = async (key, record, ...rest) =>
          key === keyOf('alarm', JSON.parse(record.body).waiting[0]?.task ?? '') ||
          real.writeLock(key, record, ...rest);
      },
    ],
    'a lock that loses its release': [
      /kept its place or its lease/,
      ({ tasks }) => {
        const real = { ...tasks };
        const released = new Set<string>();
        tasks.writeLock = async (key, record, ...rest) => {
          const isFirstRelease = !released.has(key) && JSON.parse(record.body).waiting.length === 0;
          return isFirstRelease ? Boolean(released.add(key)) : real.writeLock(key, record, ...rest);
        };
      },
    ],
  };

  it.each(Object.entries(sabotages))('%s', async (_, [complaint, sabotage]) => {
    const suits = ({ journals, access }: Setting) => journals && !access?.guards;
    expect(await complaintOf(sabotage, suits, complaint)).toMatch(complaint);
  });
});

describe.each([
  ['approval, once key, limit or usage', BROKEN],
  ['event', BROKEN_EVENTS],
  ['erasure or export', BROKEN_ERASURES],
])('notices a broken %s', (_, broken) => {
  it.each(Object.entries(broken))('%s', async (_, { complaint, suits, sabotage }) => {
    expect(await complaintOf(sabotage, suits, complaint)).toMatch(complaint);
  });
});
