// A message enters the log and the context's waiting list. A retry repeats all of it.
import { randomUUID } from 'node:crypto';
import { describeAwaited } from '../../core/access/awaited-approvals.ts';
import type { Caller } from '../../core/contracts/turn.ts';
import { StoreUnavailable } from '../../core/errors.ts';
import { contextKeyOf, idOf } from '../../core/keys.ts';
import type { SendRequest } from '../../core/wire.ts';
import { currentTraceparent } from '../../telemetry/spans.ts';
import { MAX_TASK_BYTES, MAX_TASK_RECORDS } from '../limits.ts';
import type { MessageEntry, TaskHeader } from '../log/entries.ts';
import { findTask, ownerKeyOf, taskKeyOf } from '../log/ownership.ts';
import { saveHiddenSummary, trySaveSummary } from '../log/summaries.ts';
import { TaskView } from '../log/task-view.ts';
import { openTurn } from '../open-turn.ts';
import type { OperationCall } from '../operations.ts';
import { saveWebhook } from '../push/push-configs.ts';
import { Refusal } from '../refusal.ts';
import { noLock, type SeenLock } from '../scheduling/context-locks.ts';
import { join, rejectIfLeftOut } from '../scheduling/join.ts';
import { Lease, wakeFirst } from '../scheduling/lease.ts';
import { workUnderLease } from '../scheduling/lease-holder.ts';
import { type TaskEngine, workingFor } from '../scheduling/task-engine.ts';
import type { Admitted } from './admit.ts';
import { seedOf } from './message-digest.ts';

const MAX_ATTEMPTS = 5;

interface Logged {
  view: TaskView;
  /** The message's position, which is not the latest turn's if this is a late retry. */
  turn: number;
  /** This request logged it. */
  isNew: boolean;
  lock: SeenLock;
  wakeAt: number;
}

/** How a message is known again, and its place among its caller's active tasks. */
type Marks = Pick<MessageEntry, 'digest' | 'slot'>;

function messageEntry(
  { message, metadata, configuration }: SendRequest,
  call: OperationCall,
  { id, contextId }: TaskHeader,
  marks: Marks,
): MessageEntry {
  return {
    type: 'message',
    message: { ...message, taskId: id, contextId },
    ...marks,
    caller: call.caller,
    metadata,
    acceptedOutputModes: configuration?.acceptedOutputModes,
    extensions: call.extensions,
    traceparent: currentTraceparent(),
    ownUrl: call.ownUrl,
  };
}

/** The three calls are independent, so they share one round trip. With operators, the message waits for its admission. */
async function write(
  engine: TaskEngine,
  view: TaskView,
  entry: MessageEntry | undefined,
  caller: Caller,
  isNewContext = false,
): Promise<[unknown, SeenLock, number]> {
  const { operated, log, locks, wakeUps, leaseMs } = engine;
  const append = async (): Promise<unknown> => {
    if (operated) await Promise.all([operated.admit(view.header, caller), waking]);
    if (operated && entry?.task) await saveHiddenSummary(engine, view);
    return entry && log.append(view, entry);
  };
  const waking = wakeUps.send(view.key, leaseMs + 1000);
  const appending = engine.during(append());
  try {
    const readLock = (): Promise<SeenLock> => locks.read(view.header.contextKey);
    // A context that this message creates has no lock. Should it have one after all, joining finds that out.
    const lock = isNewContext ? appending.then((written) => (written ? noLock() : readLock())) : readLock();
    return await Promise.all([appending, lock, waking]);
  } catch (error) {
    // Without its wake-up, nothing would list a task whose message is in the log, and no erasure would find it.
    engine.background(
      appending.then(
        (written) => written && trySaveSummary(engine, view),
        () => {},
      ),
    );
    throw error;
  }
}

async function startTask(
  engine: TaskEngine,
  request: SendRequest,
  call: OperationCall,
  marks: Marks,
): Promise<Logged> {
  const { caller } = call;
  // A message sent again after its task has expired, but before that is deleted, moves on to the next id.
  for (let generation = 0; generation < 100; generation++) {
    const seed = seedOf(engine, caller, marks.digest, generation);
    const contextId = request.message.contextId ?? idOf('context', seed);
    const task = {
      id: idOf('task', seed),
      contextId,
      contextKey: contextKeyOf(engine.serverId, caller, contextId),
      owner: ownerKeyOf(engine, caller),
      expiresAt: engine.clock.now() + engine.environment.retentionMs,
    };
    const fresh = new TaskView(taskKeyOf(engine, caller, task.id), task);
    const [written, lock, wakeAt] = await write(
      engine,
      fresh,
      {
        ...messageEntry(request, call, task, marks),
        task,
      },
      caller,
      request.message.contextId === undefined,
    );
    const view = written ? fresh : await engine.reader.load(fresh.key);
    if (view) return { view, turn: 0, isNew: Boolean(written), lock, wakeAt };
  }
  throw new Refusal(
    'INVALID_PARAMS',
    'This message has been used too often. Give it a new messageId.',
    'message.messageId',
  );
}

function checkContinuable(view: TaskView, { pauseId }: OperationCall): void {
  if (view.terminal) {
    throw new Refusal(
      'UNSUPPORTED_OPERATION',
      `The task is ${view.state} and takes no more messages. Send its contextId alone to start another.`,
    );
  }
  if (view.wait?.approvals) {
    throw new Refusal(
      'UNSUPPORTED_OPERATION',
      `${describeAwaited(view.wait.approvals)} No message can decide that. Wait for it, cancel the task, or send its contextId alone to start another.`,
    );
  }
  if (!view.paused) {
    throw new Refusal(
      'UNSUPPORTED_OPERATION',
      'The task is still running. Wait for it, or send its contextId alone to queue another.',
    );
  }
  if (pauseId && pauseId !== view.status.message?.messageId)
    throw new Refusal(
      'UNSUPPORTED_OPERATION',
      'That question has been answered, and the task now asks another.',
    );
  if (view.bytes >= MAX_TASK_BYTES || view.kept.length >= MAX_TASK_RECORDS) {
    throw new Refusal(
      'UNSUPPORTED_OPERATION',
      `The task is full (${MAX_TASK_BYTES} bytes or ${MAX_TASK_RECORDS} records). Send its contextId alone to start another.`,
    );
  }
}

async function continueTask(
  engine: TaskEngine,
  request: SendRequest,
  call: OperationCall,
  marks: Marks,
  taskId: string,
): Promise<Logged> {
  const { digest } = marks;
  const view = await findTask(engine, call.caller, taskId);
  const { contextId = view.header.contextId } = request.message;
  if (contextId !== view.header.contextId)
    throw new Refusal('INVALID_PARAMS', 'The task belongs to a different context.', 'message.contextId');
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const isRetry = view.turnsByDigest.has(digest);
    if (!isRetry) checkContinuable(view, call);
    const [written, lock, wakeAt] = await write(
      engine,
      view,
      isRetry ? undefined : messageEntry(request, call, view.header, marks),
      call.caller,
    );
    const turn = view.turnsByDigest.get(digest);
    if (turn !== undefined) return { view, turn, isNew: Boolean(written), lock, wakeAt };
    await engine.log.catchUp(view);
  }
  throw new StoreUnavailable('Too many requests are changing this task at once.');
}

/** Resolves, once the message cannot be lost, to the task as it stood. With `runHere`, the turn may start in this process. */
export async function accept(
  callers: TaskEngine,
  request: SendRequest,
  call: OperationCall,
  { digest, admission }: Admitted,
  runHere: boolean,
): Promise<TaskView> {
  const { message, configuration } = request;
  const marks = { digest, slot: admission?.slot };
  const { view, turn, isNew, lock, wakeAt } = await (message.taskId
    ? continueTask(callers, request, call, marks, message.taskId)
    : startTask(callers, request, call, marks));
  const engine = workingFor(callers, view.header.owner, view.header.contextKey);
  admission?.logged(isNew);
  const webhook = configuration?.taskPushNotificationConfig;
  if (webhook) await saveWebhook(engine, view, webhook, turn);
  if (view.settled || view.ticket !== turn) {
    // The first attempt may have died before its webhook, and the turn's wake-ups may all have passed.
    if (webhook) await engine.wakeUps.send(view.key);
    return view;
  }

  const owner = randomUUID();
  const taker =
    runHere && !engine.closing.aborted ? { owner, onlyIfFirst: true, invocation: call } : undefined;
  // The lock was idle when read. If our write is the next one, no turn ran since, and this session is current.
  const early =
    taker && lock.waiting.length === 0 && !lock.lease
      ? openTurn(engine, view).catch(() => undefined)
      : undefined;
  let running: Promise<void> | undefined;
  try {
    const joined = await join(engine, { view, lock, sent: [{ task: view.key, turn, wakeAt }], taker });
    if (joined.lease?.owner !== owner) {
      await rejectIfLeftOut(engine, view, joined);
      // A turn further back is woken by the one before it.
      const isFirst = joined.waiting[0]?.task === view.key;
      await Promise.all([isFirst && wakeFirst(engine, joined), trySaveSummary(engine, view)]);
      return view;
    }
    const snapshot = view.clone();
    const isCurrent = joined.follows === (lock.version ?? '');
    const lease = new Lease(engine, view.header.contextKey, owner, joined);
    // After a lost reply the lease may be ours with another turn first.
    const alreadyRead =
      lease.turn?.task === view.key && lease.turn.turn === turn
        ? { view, isNew, opening: isCurrent ? early : undefined }
        : undefined;
    running = workUnderLease(engine, lease, call, alreadyRead);
    engine.background(running);
    return snapshot;
  } finally {
    // The run may never come to use it.
    if (early) engine.background(Promise.allSettled([running]).then(async () => (await early)?.release()));
  }
}
