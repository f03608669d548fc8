// The task protocol, as one request to an endpoint uses it. Every key holds the caller, so no other's task is found.
import { onAbort } from '../../core/clock.ts';
import type { Metadata } from '../../core/content.ts';
import { fromStore } from '../../core/errors.ts';
import { contextKeyOf, idOf, keyOf } from '../../core/keys.ts';
import type { WireArtifact, WireMessage, WirePart, WireTask } from '../../core/wire.ts';
import { modeProblem } from '../../http/bindings/media-modes.ts';
import type { Exchange } from '../../http/bindings/operations.ts';
import { activeExtensions, checkRequiredExtensions } from '../../http/requests/negotiation.ts';
import { cancelTask } from '../../tasks/cancel/cancel-task.ts';
import type { Entry, StoredPart } from '../../tasks/log/entries.ts';
import { ownerKeyOf, taskKeyOf } from '../../tasks/log/ownership.ts';
import { withUrls } from '../../tasks/log/stored-parts.ts';
import { STATUS_ONLY } from '../../tasks/log/task-reader.ts';
import type { TaskView } from '../../tasks/log/task-view.ts';
import type { OperationCall } from '../../tasks/operations.ts';
import { follow } from '../../tasks/read/follow.ts';
import { skipUnreadable } from '../../tasks/read/list-tasks.ts';
import { Refusal } from '../../tasks/refusal.ts';
import type { TaskEngine } from '../../tasks/scheduling/task-engine.ts';
import { seedOf } from '../../tasks/send/message-digest.ts';
import { hasStopped, take } from '../../tasks/send/send.ts';
import type { Pause, Said } from './pause.ts';

const EXTENSIONS_HEADER = 'A2A-Extensions';
const PARALLEL_READS = 10;

/** A task, or the agent's direct reply. */
type Taken = { view: TaskView } | { message: WireMessage };

export interface NewMessage extends Said {
  messageId: string;
  contextId: string | undefined;
  metadata?: Metadata;
}

interface Listed {
  id: string;
  createdAt: number;
  terminal: boolean;
}

export type Answer = Omit<NewMessage, 'messageId' | 'contextId'>;

const answerDigest = (pauseId: string): string => keyOf('answer', pauseId);

/** The turn that an answer to this pause began, if it came through an endpoint. */
export function turnAfter(view: TaskView, pauseId: string): number | undefined {
  return view.turnsByDigest.get(answerDigest(pauseId));
}

export class CallerTasks {
  readonly #exchange: Exchange;
  readonly #engine: TaskEngine;
  readonly #call: OperationCall;

  constructor(exchange: Exchange) {
    const { request, agent, tasks, call } = exchange;
    const extensions = activeExtensions(request, EXTENSIONS_HEADER, agent);
    checkRequiredExtensions(extensions, EXTENSIONS_HEADER, agent);
    this.#exchange = exchange;
    this.#call = { ...call, extensions };
    this.#engine = tasks.engineFor(call);
  }

  /** Any later message with the same `digest` gives the same task. */
  start(message: NewMessage, digest?: string): Promise<Taken> {
    return this.#send(message, undefined, { digest });
  }

  /** The first answer to a pause wins, and none reaches a later pause. */
  async answer(
    { header }: TaskView,
    { id: pauseId }: Pause,
    content: Answer,
    messageId = idOf('answer', pauseId),
  ): Promise<TaskView> {
    const message = { ...content, messageId, contextId: header.contextId };
    const taken = await this.#send(message, header.id, { pauseId, digest: answerDigest(pauseId) });
    return (taken as { view: TaskView }).view;
  }

  #send(
    { parts, added = [], metadata, ...ids }: NewMessage,
    taskId: string | undefined,
    marks: Pick<OperationCall, 'digest' | 'pauseId'>,
  ): Promise<Taken> {
    for (const part of parts) {
      const problem = this.modeProblem(part);
      if (problem)
        throw new Refusal(
          'CONTENT_TYPE_NOT_SUPPORTED',
          `A part of the message cannot be used: its ${problem}`,
        );
    }
    const message: WireMessage = { ...ids, taskId, role: 'ROLE_USER', parts: [...parts, ...added] };
    return this.#engine.during(take(this.#engine, { message, metadata }, { ...this.#call, ...marks }, true));
  }

  /** Why the agent's input modes rule the part out, if they do. */
  modeProblem(part: WirePart): string | undefined {
    return modeProblem(part, this.#exchange.agent)?.replace(/^/, 'type ');
  }

  /** The id that `start` gives a task. */
  idFor(digest: string): string {
    return idOf('task', seedOf(this.#engine, this.#call.caller, digest, 0));
  }

  /** For a request that repeats a message. Its first attempt may have failed before it could schedule the turn. */
  async retry(view: TaskView): Promise<TaskView> {
    if (view.state !== 'submitted') return view;
    const { id, contextId } = view.header;
    const taken = await this.#send({ messageId: id, contextId, parts: [] }, id, {
      digest: view.request.digest,
    });
    return (taken as { view: TaskView }).view;
  }

  find(taskId: string): Promise<TaskView | undefined> {
    return this.#engine.reader.load(taskKeyOf(this.#engine, this.#call.caller, taskId));
  }

  /**
   * Of the context's tasks that changed last, those that began at or after `since`, in the order in which they began.
   * The list may lag behind a new task.
   */
  async listIn(contextId: string, limit: number, since = 0): Promise<Listed[]> {
    const { backend, reader, serverId, clock } = this.#engine;
    const { caller } = this.#call;
    const [owner, context] = [ownerKeyOf(this.#engine, caller), contextKeyOf(serverId, caller, contextId)];
    const filter = { owner, context, updatedSince: since || undefined, now: clock.now() };
    const summaries = await fromStore('list tasks', () => backend.tasks.listSummaries(filter, limit));
    const found: Listed[] = [];
    for (let from = 0; from < summaries.length; from += PARALLEL_READS) {
      const reads = summaries
        .slice(from, from + PARALLEL_READS)
        .map(({ task }) => reader.read(task, STATUS_ONLY).catch(skipUnreadable));
      for (const task of await Promise.all(reads))
        if (task) found.unshift({ id: task.header.id, createdAt: task.createdAt, terminal: task.terminal });
    }
    return found.filter(({ createdAt }) => createdAt >= since).sort((a, b) => a.createdAt - b.createdAt);
  }

  /** Without their messages and artifacts. */
  async latest(pageSize: number): Promise<WireTask[]> {
    return (await this.#exchange.tasks.listTasks({ pageSize, historyLength: 0 }, this.#call)).tasks;
  }

  /** The latest running tasks, each with the message that began its turn. */
  async running(): Promise<WireTask[]> {
    const found: WireTask[] = [];
    // In this order, so that a task which starts between the two reads is in one of them.
    for (const status of ['TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING'] as const) {
      const page = await this.#exchange.tasks.listTasks({ status, historyLength: 1 }, this.#call);
      found.push(...page.tasks);
    }
    return found;
  }

  /**
   * Applies and yields each later entry, until the task stops, a time limit, or the client leaves. A task that already
   * waits for an approver is followed until that is decided.
   */
  follow(view: TaskView, timeLimit?: AbortSignal): AsyncGenerator<Entry> {
    const signal = AbortSignal.any([this.#call.signal ?? [], timeLimit ?? []].flat());
    const knownWait = view.awaitsApproval && view.status;
    const isDone = (): boolean => hasStopped(view) && view.status !== knownWait;
    return follow(this.#engine, view, { ...this.#call, signal }, isDone);
  }

  /** The tool calls that the view has passed, which its fold leaves out. */
  async observedIn(view: TaskView, fromPosition: number): Promise<Entry[]> {
    if (view.position <= fromPosition) return [];
    const stored = await this.#engine.log.entriesFrom(view.key, fromPosition);
    const passed = stored.filter(({ type, position }) => type === 'observed' && position <= view.position);
    return Promise.all(passed.map((entry) => entry.whole()));
  }

  /** The turns that answered a question or an approval, and not a request for credentials. */
  async answeringTurns(view: TaskView, turns: number[]): Promise<Set<number>> {
    const positions = turns.flatMap((turn) => (turn > 0 ? turn - 1 : []));
    const stored = await this.#engine.log.entriesAt(view.key, positions);
    const pauses = await Promise.all(stored.map((entry) => entry.outline()));
    const questions = pauses.filter((pause) => pause.type === 'settled' && pause.state === 'input-required');
    return new Set(questions.map(({ position }) => position + 1));
  }

  withUrls(artifact: WireArtifact<StoredPart>): Promise<WireArtifact> {
    return withUrls(this.#engine.backend.files, artifact);
  }

  /** A task that has ended meanwhile stays as it is. */
  async cancel(view: TaskView): Promise<void> {
    await this.#engine.during(cancelTask(this.#engine, view)).catch((error: unknown) => {
      if (!(error instanceof Refusal && error.reason === 'TASK_NOT_CANCELABLE')) throw error;
    });
  }

  /** Cancels the task if the client leaves while it runs. Returns a function that stops listening. */
  cancelOnDisconnect(view: TaskView): () => void {
    return onAbort(this.#call.signal, () => {
      if (!hasStopped(view)) this.#engine.background(this.cancel(view.clone()));
    });
  }
}
