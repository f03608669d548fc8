// What must hold once a simulated world has gone quiet.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { idOf } from '../../lambda/core/keys.ts';
import type { StreamResponse } from '../../lambda/core/wire.ts';
import { eventsOf } from '../../lambda/tasks/log/events.ts';
import { presentTask } from '../../lambda/tasks/log/present.ts';
import { TaskView } from '../../lambda/tasks/log/task-view.ts';
import { checkDecisions } from './access/approval-checks.ts';
import type { Approvers } from './access/approvers.ts';
import { isTerminal } from './access/ledger.ts';
import { checkLimits } from './access/limit-checks.ts';
import type { Observed } from './agent.ts';
import type { Clients, Sent } from './clients.ts';
import { checkEvents } from './events/event-checks.ts';
import { checkJournals, dueAt, REDELIVERY_MS } from './journal-checks.ts';
import { checkUsage } from './usage-checks.ts';
import type { World } from './world.ts';

export interface Recorded {
  /** Every entry of a task that the store accepted, by task key. */
  logs: Map<string, any[]>;
  pushes: { taskId: string; event: string }[];
  deferredTurns: Set<string>;
  /** When a post was stored, by callback key. */
  posted: Map<string, number>;
  /** When each wake-up was sent, by task key. */
  wakeUps: Map<string, number[]>;
  approvers: Approvers;
}

export interface TurnRecord {
  sent: Sent;
  key: string;
  taskId: string;
  entries: any[];
  startedAt?: number;
  end?: any;
}

export const startsRun = ({ type }: any) => type === 'working' || type === 'woken';
const freesContext = ({ type }: any) => type === 'waiting' || type === 'settled';

const logOf = (logs: Recorded['logs'], id: string) => [...logs].find(([, log]) => log[0].task.id === id)!;

function turnsOf(logs: Recorded['logs'], clients: Clients) {
  const turns: TurnRecord[] = [];
  for (const [key, log] of logs) {
    const end = log.findIndex(isTerminal);
    const amendsCancel = ({ amends, state }: any) =>
      amends && state === 'canceled' && log[end].state === state;
    assert.ok(end < 0 || log.slice(end + 1).every(amendsCancel), 'a terminal state changed');
    let turn!: TurnRecord;
    for (const [position, entry] of log.entries()) {
      assert.equal(entry.position, position, 'the log has a gap or a repeat');
      if (entry.type === 'message') {
        assert.ok(position === 0 || turn.end, 'a running task took a message');
        const sent = clients.sent.find(({ name }) => name === entry.message.messageId)!;
        if (sent.pauseId)
          assert.equal(
            sent.pauseId,
            idOf(turn.taskId, turn.end.position),
            `${sent.name} answered a later pause`,
          );
        turns.push((turn = { sent, key, taskId: log[0].task.id, entries: [] }));
      }
      assert.ok(!turn.end || entry.state === 'canceled', 'a settled turn went on');
      turn.entries.push(entry);
      if (entry.type === 'working') turn.startedAt ??= entry.storedAt;
      if (entry.type === 'settled') turn.end ??= entry;
    }
  }
  return turns;
}

/** Outages, restarts and hand-overs use up no try. */
function checkFailure(world: World, clients: Clients, sent: Sent, entries: any[]) {
  const failure = entries.find(({ state }) => state === 'failed');
  const reason = failure.message[0].text;
  if (reason.includes('storage kept failing')) {
    const runs = entries.filter(startsRun).length;
    return assert.ok(runs >= 30, `${sent.name} was given up after ${runs} runs`);
  }
  assert.match(reason, /cut short 3 times/);
  const tooLong = clients.sent.some(({ toolMs }) => toolMs > world.faults.timeoutMs);
  const stillHanging = world.hangs.filter(
    ({ from, until }) => from < failure.storedAt && until > failure.storedAt - 1000,
  );
  const lostRuns =
    world.crashes.length +
    world.freezes +
    world.silenced +
    world.slowed +
    new Set(stillHanging.map(({ instance }) => instance)).size;
  assert.ok(tooLong || lostRuns >= 3 || !world.clocksAgree, `${sent.name} failed for no reason`);
}

/** Whatever entries a read skipped, it gave the task as the whole log up to some entry has it. */
async function checkReads({ reads }: Clients, logs: Recorded['logs']) {
  for (const { task, historyLength } of reads) {
    const [key, log] = logOf(logs, task.id);
    const view = new TaskView(key, log[0].task);
    const given = JSON.parse(JSON.stringify(task));
    let isTrue = false;
    for (const { recap: _, ...entry } of log) {
      view.apply(entry);
      if (isTrue || view.status.timestamp !== task.status.timestamp) continue;
      const whole = await presentTask({ backend: {} } as any, view, { historyLength });
      isTrue = isDeepStrictEqual(JSON.parse(JSON.stringify(whole)), given);
    }
    assert.ok(isTrue, 'a read gave a task that never was');
  }
}

function checkMessages(world: World, clients: Clients, { runs }: Observed, turns: TurnRecord[]) {
  for (const sent of clients.sent) {
    const own = turns.filter((turn) => turn.sent === sent);
    assert.ok(own.length <= 1 && sent.taskIds.size <= 1, `${sent.name} was accepted twice`);
    if (sent.acknowledgedAt !== undefined)
      assert.ok(own[0]?.end, `${sent.name} was acknowledged and never settled`);
  }
  for (const { sent, end, entries } of turns) {
    let streamed = '';
    for (const { type, text, replace, answer, shownAt } of entries) {
      if (shownAt !== undefined)
        assert.equal(shownAt, streamed.length, `${sent.name} shows a call out of place`);
      if (type === 'text') streamed = replace ? text : streamed + text;
      if (type === 'working') streamed = answer ?? streamed;
      assert.doesNotMatch(streamed, /(m\d+\.\da)[^]*\1/, `${sent.name} streamed text twice`);
    }
    if (end?.state === 'failed') checkFailure(world, clients, sent, entries);
    // A program's text may span several turns, and is checked with its journal.
    if (end?.state !== 'completed' || (runs === 'execute' && sent.programs)) continue;
    assert.ok(!sent.steps.includes('crash'), `${sent.name} cannot have completed`);
    const steps = Array.from(
      { length: sent.steps.length + 1 },
      (_, index) => `${sent.name}.${index}a ${sent.name}.${index}b`,
    );
    assert.equal(
      end.answer[0].text.split(' saw ')[0],
      steps.join('\n\n'),
      `${sent.name} has lost or doubled text`,
    );
    assert.ok(entries.some((entry) => entry.type === 'working'));
  }
}

function checkCalls(world: World, { nonces, toolSeconds }: Observed, turns: TurnRecord[]) {
  for (const given of nonces.values())
    assert.equal(new Set(given).size, 1, 'a call ran again with other input');
  const approvals = turns.flatMap(({ end }) => end?.message?.at(-1).data?.approvals ?? []);
  for (const { id, input } of approvals)
    assert.equal(nonces.get(id)?.[0] ?? input.nonce, input.nonce, 'what ran is not what was approved');
  if (!toolSeconds || world.crashes.length + world.troubles > 0) return;
  assert.ok(
    !turns.some(({ end }) => end?.state === 'failed'),
    'a call was started without the time that it may take',
  );
}

/** From its start or its waking until its wait or its end, a turn has its context to itself. */
function checkTakingTurns(turns: TurnRecord[]) {
  const spans = turns.flatMap(({ sent, entries }) =>
    entries.flatMap((entry, index) => {
      const until = entries.slice(index).find(freesContext)?.storedAt ?? Infinity;
      return startsRun(entry) ? { sent, from: entry.storedAt, until } : [];
    }),
  );
  for (const { sent, from } of spans) {
    const rivals = spans.filter((span) => span.sent !== sent && span.sent.contextId === sent.contextId);
    assert.ok(
      !rivals.some((span) => span.from <= from && from < span.until),
      `${sent.name} ran while another turn had its context`,
    );
  }
}

function checkOrder({ runs, requests }: Observed, turns: TurnRecord[]) {
  for (const later of turns) {
    if (later.startedAt === undefined) continue;
    const histories = requests.filter((names) => names.at(-1) === later.sent.name);
    assert.ok(
      histories.every((names) => new Set(names).size === names.length),
      `${later.sent.name} saw a message twice`,
    );
    for (const other of turns) {
      const names = `${other.sent.name} and ${later.sent.name}`;
      if (other === later) continue;
      if (other.sent.contextId !== later.sent.contextId) {
        assert.ok(!histories.flat().includes(other.sent.name), `${names} are in different contexts`);
        continue;
      }
      const ranFirst = other.startedAt !== undefined && other.startedAt <= later.startedAt;
      if (ranFirst || other.sent.acknowledgedAt! < later.sent.sentAt) {
        assert.ok(
          other.entries.find(freesContext)?.storedAt <= later.startedAt,
          `${names} overlapped or ran out of order`,
        );
      }
      // A program that is answered sees only its first message.
      const isHidden = runs === 'execute' && other.sent.programs && other.entries[0].position > 0;
      if (ranFirst && !isHidden && ['completed', 'input-required'].includes(other.end.state)) {
        assert.ok(
          histories.every((names) => names.includes(other.sent.name)),
          `of ${names}, the second did not see the first`,
        );
      }
    }
  }
}

function checkHistories({ histories }: Observed, turns: TurnRecord[]) {
  const turnOf = (name: string) => turns.find(({ sent }) => sent.name === name)!;
  const hasFailed = (name: string) =>
    turns.some(({ taskId, end }) => taskId === turnOf(name).taskId && end?.state === 'failed');
  for (const [name, reads] of histories) {
    for (const { names, seen } of reads) {
      const lost = seen.filter((other) => other !== name && !names.includes(other) && !hasFailed(other));
      assert.deepEqual(lost, [], `the history of ${name} lacks a turn`);
    }
  }
}

/** An erasure may give up sooner, and its tasks are not among the turns. */
function checkCancelsHeard({ cancels, endedCalls }: Observed, turns: TurnRecord[]) {
  for (const { taskId, sent } of turns.filter((turn) => !endedCalls.has(turn.taskId)))
    assert.ok(cancels.get(taskId)?.isHeard ?? true, `the cancel of ${sent.name} was not passed on`);
}

function checkTiming(world: World, { activity }: Observed, recorded: Recorded, turns: TurnRecord[]) {
  for (const { name, at, excused } of activity) {
    const end = turns.find(({ sent }) => sent.name === name)?.end;
    assert.ok(
      excused || end?.state !== 'canceled' || at <= end.storedAt + 2000,
      `${name} went on after its cancel`,
    );
  }
  const { oddWakeUp, shared, skewMs, timeoutMs } = world.faults;
  if (world.troubles + world.restarted > 0 || !world.clocksAgree) return;
  for (const { sent, entries } of world.crashes.length === 0 && timeoutMs > 600_000 ? turns : []) {
    const runs = entries.filter(({ type }) => type === 'working').length;
    assert.ok(runs <= 1, `${sent.name} was taken from a live runner`);
  }
  if (world.crashes.length > 1 || oddWakeUp > 0 || shared) return;
  for (const { sent, entries } of turns) {
    const context = turns.filter((turn) => turn.sent.contextId === sent.contextId);
    const signsOfLife = [
      ...context.flatMap((turn) => turn.entries.map((entry) => entry.storedAt)),
      ...activity.filter(({ name }) => context.some((turn) => turn.sent.name === name)).map(({ at }) => at),
      ...world.crashes,
    ];
    const limit = world.crashes.length > 0 ? 45_000 + skewMs : 3000;
    for (const [index, { type, storedAt }] of entries.entries()) {
      if (!startsRun({ type })) continue;
      const due = type === 'woken' ? dueAt(entries[index - 1], recorded) + skewMs : 0;
      const idle = storedAt - Math.max(due, ...signsOfLife.filter((at) => at < storedAt));
      // A wait has one chain of wake-ups. If the handler of one dies, only the queue brings it back.
      const redelivery = type === 'woken' ? world.redelivered * REDELIVERY_MS : 0;
      assert.ok(idle <= limit + redelivery, `${sent.name} waited ${idle} ms for a runner`);
    }
  }
}

function eventsOfLog(log: any[], textAs: 'artifact' | 'whole', from = 0) {
  let turn = 0;
  return log.flatMap((entry) => {
    if (entry.type === 'message') turn = entry.position;
    return entry.position < from
      ? []
      : eventsOf(entry, log[0].task, turn, textAs).map((event) => JSON.stringify(event));
  });
}

function checkStream([first, ...events]: StreamResponse[], logs: Recorded['logs']) {
  if (!first) return;
  assert.ok('task' in first, 'a stream did not open with its task');
  const [, log] = logOf(logs, first.task.id);
  assert.ok(
    eventsOfLog(log, 'artifact')
      .join('\n')
      .includes(events.map((event) => JSON.stringify(event)).join('\n')),
    'a stream has a gap or a repeat',
  );

  // Folded as a client would, the snapshot and the events give each finished answer exactly.
  const texts = new Map(first.task.artifacts?.map(({ artifactId, parts }) => [artifactId, parts[0]!.text!]));
  for (const event of events) {
    if (!('artifactUpdate' in event)) continue;
    const { artifact, append, lastChunk } = event.artifactUpdate;
    texts.set(artifact.artifactId, (append ? texts.get(artifact.artifactId) : '') + artifact.parts[0]!.text!);
    const end = log.find(
      (entry) => entry.type === 'settled' && `answer-${entry.turn}` === artifact.artifactId,
    );
    if (lastChunk && end)
      assert.equal(texts.get(artifact.artifactId), end.answer[0].text, 'a stream adds up to another answer');
  }
}

async function checkLeftovers(
  world: World,
  clients: Clients,
  { logs, pushes }: Recorded,
  turns: TurnRecord[],
) {
  for (const [key, log] of logs) {
    const [{ task }, last] = [log[0], log.at(-1)];
    const own = turns.filter(({ taskId }) => taskId === task.id);
    if (clients.canceled.has(task.id))
      assert.equal(last.state, 'canceled', 'an acknowledged cancel was lost');
    // A message that was never acknowledged, and whose caller gave up, waits for a reader.
    if (own.at(-1)!.sent.acknowledgedAt === undefined && last.type === 'message') continue;
    assert.equal(last.type, 'settled', 'a task was left running');
    const state = `TASK_STATE_${last.state.toUpperCase().replace('-', '_')}`;
    const summaries = await world.stores.tasks.listSummaries({ owner: task.owner, now: world.time.now }, 100);
    assert.equal(summaries.find((summary) => summary.task === key)?.state, state, 'a summary is stale');
    const lock = JSON.parse((await world.stores.tasks.readLock(task.contextKey))?.body ?? '{"waiting":[]}');
    if (world.crashes.length === 0 || world.troubles === 0)
      assert.deepEqual(lock.waiting, [], 'a turn was left on the waiting list');

    if (!own[0]!.sent.hasWebhook || own[0]!.sent.acknowledgedAt === undefined) continue;
    const delivered = new Set(pushes.filter(({ taskId }) => taskId === task.id).map(({ event }) => event));
    assert.deepEqual(
      [...delivered],
      [...new Set(eventsOfLog(log, 'whole', 1))],
      'pushes are missing or out of order',
    );
  }
}

export async function check(world: World, clients: Clients, observed: Observed, recorded: Recorded) {
  assert.deepEqual(world.problems, []);
  for (const [key, count] of observed.starts)
    assert.ok(count === 1 || key.startsWith('idempotent'), `${key} started twice`);
  const turns = turnsOf(recorded.logs, clients);
  checkDecisions(world, observed.ledger, recorded.approvers);
  if (observed.access?.limits) checkLimits(world, observed.access, clients, turns);
  checkMessages(world, clients, observed, turns);
  checkJournals(world, observed, recorded, turns);
  checkUsage(world, clients, observed, recorded);
  checkCancelsHeard(observed, turns);
  checkTakingTurns(turns);
  checkOrder(observed, turns);
  checkHistories(observed, turns);
  checkCalls(world, observed, turns);
  checkTiming(world, observed, recorded, turns);
  for (const stream of clients.streams) checkStream(stream, recorded.logs);
  await checkReads(clients, recorded.logs);
  await checkLeftovers(world, clients, recorded, turns);
  if (observed.listeners) checkEvents(observed.listeners, observed, recorded);
  return turns;
}
