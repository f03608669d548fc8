import assert from 'node:assert/strict';
import { DAY_MS } from '../../lambda/core/clock.ts';
import type { Backend } from '../../lambda/tasks/ports.ts';
import { checkNothingListed } from './access/approval-checks.ts';
import { Approvers } from './access/approvers.ts';
import { countAccess } from './access/count-access.ts';
import { memoryCounters } from './access/counters.ts';
import { Ledger } from './access/ledger.ts';
import { checkSlotsAreFree } from './access/limit-checks.ts';
import type { Access } from './access/people.ts';
import { type Observed, isValidHistory, simulatedAgent } from './agent.ts';
import { check, type Recorded } from './checks.ts';
import { Clients } from './clients.ts';
import { drawSetting } from './draw.ts';
import { countEvents } from './events/event-checks.ts';
import { Listeners, type Listening } from './events/listeners.ts';
import { HOP_MS, watchWait } from './journal-checks.ts';
import { countErasures, ErasureWatch } from './operators/erasure-checks.ts';
import { Erasures } from './operators/erasures.ts';
import { forgetErased } from './operators/forget-erased.ts';
import { lagIndex } from './operators/lagging-index.ts';
import type { Operator, Operators } from './operators/operator.ts';
import { Journaled, type Op, TIMED_OUT, UNKNOWN } from './programs.ts';
import { Scheduler } from './scheduler.ts';
import { type Faults, World } from './world.ts';

/** A world's faults and agent, and what its callers do. */
export interface Setting {
  faults: Faults;
  runs: Observed['runs'];
  toolSeconds?: number;
  /** Whether callers draw plans with steps, sleeps and callbacks. */
  journals?: boolean;
  /** Users' code reads the history, and calls tools. */
  callsTools?: boolean;
  /** Messages come as from MCP and AG-UI, whose answers name their pause, and the log keeps tool calls to show. */
  hasEndpoints?: boolean;
  access?: Access;
  listening?: Listening;
  operators?: Operators;
  /** It is given an operator only with `operators`. */
  story(clients: Clients, world: World, operator?: Operator): unknown;
}

const runsOf = ({ entries }: { entries: any[] }) => entries.filter(({ type }) => type === 'working').length;

function countJournaled({ values, senders, toolCalls }: Journaled, turns: { entries: any[] }[]) {
  const ended = [...values.values()];
  const count = (...kinds: Op['kind'][]) => ended.filter(({ kind }) => kinds.includes(kind)).length;
  const waits = turns.flatMap(({ entries }) =>
    entries.flatMap((entry, index) => (entry.type === 'waiting' ? { entry, next: entries[index + 1] } : [])),
  );
  const statuses = [...senders.values()].flatMap(({ attempts }) => attempts.map(({ status }) => status));
  return {
    steps: count('once', 'idempotent', 'flaky', 'nested'),
    unknownOutcomes: ended.filter(({ value }) => value === UNKNOWN).length,
    answers: count('ask', 'approve'),
    sleeps: count('sleep'),
    callbacks: count('callback'),
    callbackTimeouts: ended.filter(({ value }) => value === TIMED_OUT).length,
    refusedPosts: statuses.filter((status) => status === 404).length,
    toolCallsOfOwnCode: toolCalls.size,
    subAgents: count('agent'),
    waits: waits.length,
    waitsOver15Minutes: waits.filter(({ entry, next }) => next.storedAt - entry.storedAt > 900_000).length,
    canceledWaits: waits.filter(({ next }) => next.state === 'canceled').length,
  };
}

function watch(world: World, recorded: Recorded, { ledger, endedCalls }: Observed) {
  const { logs, pushes, deferredTurns, posted, wakeUps, approvers } = recorded;
  const { stores, time, problems } = world;
  const [tasks, sessions, queue] = [{ ...stores.tasks }, { ...stores.sessions }, { ...stores.queue }];
  stores.tasks.appendEntry = async (task, record, deleteAfter) => {
    const storedAt = time.now;
    if (!(await tasks.appendEntry(task, record, deleteAfter))) return false;
    const entry = { ...JSON.parse(record.body), position: record.position, storedAt };
    // It is stored as an empty chunk, for the sake of 0.1.0.
    if (entry.observation) entry.type = 'observed';
    // Journals, callbacks and approvals are logs too. Only a task's entries have a type, and only a post or a decision has a body.
    if (entry.body && !posted.has(task)) posted.set(task, storedAt);
    const asked = ledger.note(task, entry, logs);
    if (asked) approvers.onAsked(asked);
    if (entry.body?.decidedBy) approvers.onDecided(entry.body);
    if (!entry.type) return true;
    const log = logs.get(task) ?? [];
    logs.set(task, log);
    log.push(entry);
    if (entry.type !== 'waiting') return true;
    void watchWait(world, task, log, recorded);
    const waitMs = entry.until - storedAt;
    // An approval with no deadline is decided long before its wait would end.
    for (const ms of new Set([Math.min(HOP_MS, waitMs), waitMs]))
      if (ms < 2 * DAY_MS) world.relapse(ms - 1000);
    return true;
  };
  stores.queue.send = (message, seconds) => {
    const { task } = JSON.parse(message);
    wakeUps.set(task, [...(wakeUps.get(task) ?? []), time.now]);
    return queue.send(message, seconds);
  };
  stores.sessions.write = (key, body, expected) => {
    // A sub-agent's result is stored here too, and has no history.
    const { messages = [], turn } = JSON.parse(Buffer.from(body).toString());
    if (!isValidHistory(messages)) problems.push('an invalid history was saved');
    const log = turn && [...logs.values()].find(([first]) => turn.id === `${first.task?.id}/0`);
    if (log && !log.some(({ type }) => type === 'working'))
      problems.push('a session was saved before its turn was fenced');
    const hasEnded = turn && (turn.outcome || turn.calls.some(({ status }) => status === 'done'));
    const own = hasEnded && [...logs.values()].find(([first]) => first.task?.id === turn.taskId);
    if (own && own.at(-1).state === 'canceled') endedCalls.add(turn.taskId);
    if (turn?.deferredStep) deferredTurns.add(turn.id);
    return sessions.write(key, body, expected);
  };
  let refusals = 0;
  stores.pushSender = {
    async send({ taskId }, event) {
      if (time.chance(0.15) && refusals++ < 3) throw new Error('503');
      pushes.push({ taskId, event: JSON.stringify(event) });
    },
  };
}

/** A day after all else, looks for what has been left behind. */
async function checkAftermath(
  world: World,
  clients: Clients,
  { access, ledger }: Observed,
  recorded: Recorded,
  erasing: ErasureWatch | undefined,
) {
  world.calm();
  const looking = world.time.sleep(DAY_MS + 200_000).then(async () => {
    await erasing?.checkExport();
    if (ledger.approvals.size > 0) await checkNothingListed(world, recorded.approvers);
    if (access?.limits) await checkSlotsAreFree(world, access, clients, recorded);
  });
  const [isQuiet] = await Promise.all([world.time.run(40 * DAY_MS), looking]);
  assert.ok(isQuiet, 'wake-ups went on for ever');
}

/** Runs one world to its end, and throws if a guarantee broke. `sabotage` breaks a store on purpose. */
export async function play(time: Scheduler, setting: Setting, sabotage?: (stores: Backend) => void) {
  const { faults, runs, toolSeconds, access, listening, operators, journals = false } = setting;
  const logs: Recorded['logs'] = new Map();
  const observed: Observed = {
    runs,
    toolSeconds,
    plans: new Map(),
    journaled: new Journaled(),
    access,
    ledger: new Ledger(),
    listeners: listening && new Listeners(listening),
    operators,
    hasEndpoints: setting.hasEndpoints,
    erasures: new Erasures(logs),
    replies: [],
    starts: new Map(),
    saved: new Map(),
    nonces: new Map(),
    requests: [],
    histories: new Map(),
    cancels: new Map(),
    endedCalls: new Set(),
    activity: [],
  };
  observed.journaled.callsTools = setting.callsTools ?? false;
  const world: World = new World(time, faults, (instance) => ({
    agent: { options: simulatedAgent(world, instance, observed) },
    eventBus: observed.listeners?.on(world, instance, 'bus'),
  }));
  const recorded: Recorded = {
    logs,
    pushes: [],
    deferredTurns: new Set(),
    posted: new Map(),
    wakeUps: new Map(),
    approvers: new Approvers(world, observed.ledger),
  };
  if (access?.hasCounters) world.stores.tasks.changeCounters = memoryCounters();
  const clients = new Clients(world, observed);
  clients.journals = journals;
  const erasing = operators && new ErasureWatch(world, observed.erasures, logs, clients);
  if (operators?.lagMs) lagIndex(world, operators.lagMs);
  sabotage?.(world.stores);
  watch(world, recorded, observed);

  setting.story(clients, world, erasing?.operator);
  try {
    assert.ok(await time.run((journals ? 240 : 12) * 3_600_000), 'wake-ups went on for ever');
    const erasureCounts = countErasures(observed.erasures, clients);
    if (erasing) {
      await erasing.check(observed);
      forgetErased(clients, observed, recorded);
    }
    const turns = await check(world, clients, observed, recorded);
    const totals = {
      turns: turns.length,
      crashes: world.crashes.length,
      pausesAndStoreFaults: world.troubles,
      restarts: world.restarted,
      wakeUps: world.wakeUps,
      heldWakeUps: world.holds,
      resumed: turns.filter((turn) => runsOf(turn) > 1).length,
      completedAfterThreeRuns: turns.filter((turn) => runsOf(turn) > 3 && turn.end?.state === 'completed')
        .length,
      recaps: turns.flatMap(({ entries }) => entries.filter(({ recap }) => recap)).length,
      movedBeforeACall: recorded.deferredTurns.size,
      canceled: turns.filter(({ end }) => end?.state === 'canceled').length,
      failed: turns.filter(({ end }) => end?.state === 'failed').length,
      followUps: turns.filter(({ entries }) => entries[0].position > 0).length,
      answersToANamedPause: turns.filter(({ sent }) => sent.pauseId).length,
      shownCalls: turns.flatMap(({ entries }) => entries.filter(({ shownAt }) => shownAt > 0)).length,
      pushes: recorded.pushes.length,
      amendedCancels: turns.filter(({ entries }) => entries.at(-1).amends).length,
      retriedCancels: observed.cancels.size,
      ...countJournaled(observed.journaled, turns),
      ...countAccess(observed.ledger, recorded.approvers, clients),
      ...countEvents(observed.listeners),
      ...erasureCounts,
    };
    if (access || erasing) await checkAftermath(world, clients, observed, recorded, erasing);
    return totals;
  } catch (cause) {
    const story = {
      faults,
      access,
      listening,
      operators,
      erasures: observed.erasures.all,
      events: observed.listeners?.taken,
      ledger: [...observed.ledger.approvals.values()].map(({ log: _, ...asked }) => asked),
      crashes: world.crashes,
      sent: clients.sent,
      journaled: observed.journaled,
      logs: [...new Map([...observed.erasures.erased, ...logs]).values()],
    };
    throw Object.assign(cause as Error, { story: () => story });
  }
}

export async function simulate(seed: number, sabotage?: (stores: Backend) => void) {
  const time = new Scheduler(seed);
  const setting = { ...drawSetting(time), callsTools: seed % 2 === 1, hasEndpoints: seed % 3 === 2 };
  return play(time, setting, sabotage).catch((cause) => {
    const error = new Error(`Seed ${seed} (npm run simulate -- 1 ${seed}): ${cause.message}`, { cause });
    throw Object.assign(error, { story: cause.story });
  });
}

export async function simulateMany(first: number, count: number) {
  const totals: Record<string, number> = {};
  for (let seed = first; seed < first + count; seed++) {
    for (const [name, value] of Object.entries(await simulate(seed)))
      totals[name] = (totals[name] ?? 0) + value;
  }
  return totals;
}
