// `invoke` and `stream`: an agent's turns with no server, or inside another agent's turn. They run on the same
// `TurnRunner` as a task's, but with no log, lock or queue, since the caller's process or lease already orders them.
// As a task, a sub-agent's shortest turn would take 13 store calls where it takes 4, which invoke.test.ts counts.
// On in-memory stores, the shortest `invoke` would take 1.4 ms of CPU where it takes 0.6.
import { randomUUID } from 'node:crypto';
import { EventEmitter, on } from 'node:events';
import { onAbort } from '../../core/clock.ts';
import { checkParts, type Content, encodePart, textOf } from '../../core/content.ts';
import {
  type AgentEvent,
  type AgentResult,
  checkInvokeOptions,
  type InvokeOptions,
} from '../../core/contracts/invokable.ts';
import { TurnStopped, willResume } from '../../core/errors.ts';
import { inOrder } from '../../core/in-order.ts';
import { contextKeyOf, idOf, keyOf, nestedSessionKey } from '../../core/keys.ts';
import { MAX_NESTING } from '../../core/limits.ts';
import { type TaskState, wireState } from '../../core/task-state.ts';
import { narrowPolicy } from '../../outbound/outbound.ts';
import { setTaskState } from '../../telemetry/spans.ts';
import { inAgentSpan } from '../../turn/agent-span.ts';
import { internalsOf } from '../../turn/turn-internals.ts';
import type { TurnChannel, TurnRequest, TurnRun } from '../../turn/turn-run.ts';
import type { TurnEnvironment, TurnRunner } from '../../turn/turn-runner.ts';
import type { AgentOptions } from '../options.ts';
import { InvokeResult } from './invoke-result.ts';

const LOCAL_CALLER = { id: 'local', claims: {} };

/** By parent and session, why a turn was left for the parent's next run. A new turn would replace its checkpoint. */
const leftUnfinished = new WeakMap<TurnRun, Map<string, unknown>>();

async function unlessLeftUnfinished<Result>(
  nested: TurnEnvironment['nested'],
  work: () => Promise<Result>,
): Promise<Result> {
  if (!nested) return work();
  const reasons = leftUnfinished.get(nested.parent) ?? new Map<string, unknown>();
  leftUnfinished.set(nested.parent, reasons);
  if (reasons.has(nested.sessionKey)) throw reasons.get(nested.sessionKey);
  try {
    return await work();
  } catch (error) {
    if (willResume(error)) reasons.set(nested.sessionKey, error);
    throw error;
  }
}

export class Invoker {
  readonly #options: AgentOptions;
  readonly #runner: TurnRunner;
  readonly #standalone: () => TurnEnvironment;
  readonly #contextsOfPausedTasks = new Map<string, string>();

  constructor(options: AgentOptions, runner: TurnRunner, standalone: () => TurnEnvironment) {
    this.#options = options;
    this.#runner = runner;
    this.#standalone = standalone;
  }

  async *stream(input: Content, options: InvokeOptions = {}): AsyncGenerator<AgentEvent> {
    checkInvokeOptions(options);
    const stop = new AbortController();
    const cancel = (): void => stop.abort(new TurnStopped('canceled'));
    const { parent } = options;
    const unlisten = [
      onAbort(parent?.signal, (reason) => stop.abort(reason)),
      // A tool's own signal falls silent when the tool returns, and it may leave this call running.
      onAbort(parent && internalsOf(parent).run.signal, (reason) => stop.abort(reason)),
      onAbort(options.signal, (reason) => (reason instanceof TurnStopped ? stop.abort(reason) : cancel())),
    ];
    const source = new EventEmitter();
    const events = on(source, 'event', { close: ['end'] }) as AsyncIterable<[AgentEvent]>;
    const call = this.#call(input, options, stop.signal, (event) => source.emit('event', event));
    void Promise.allSettled([call]).then(() => source.emit('end'));
    try {
      for await (const [event] of events) yield event;
      const result = await call.catch((error: unknown) => {
        throw options.signal?.aborted ? options.signal.reason : error;
      });
      yield { type: 'result', result };
    } finally {
      for (const stopListening of unlisten) stopListening();
      // The reader may have left early.
      cancel();
    }
  }

  async #call(
    input: Content,
    options: InvokeOptions,
    signal: AbortSignal,
    emit: (event: AgentEvent) => void,
  ): Promise<AgentResult> {
    const request = this.#requestOf(input, options);
    const { contextId, taskId } = request;
    const direct = options.taskId ? undefined : await this.#options.directReply?.(request);
    if (direct !== undefined) {
      const parts = checkParts(direct);
      return { state: 'completed', text: textOf(parts), parts, artifacts: [], contextId };
    }
    const environment = this.#environmentOf(request, options);
    const key = environment.nested?.sessionKey ?? request.contextKey;
    const result = await inOrder(`turns/${key}`, signal, () =>
      inAgentSpan(this.#options.name, request, async (span) => {
        const finished = await unlessLeftUnfinished(environment.nested, () =>
          this.#run(request, environment, options, signal, emit),
        );
        setTaskState(span, wireState(finished.state));
        return finished;
      }),
    );
    if (result.state.endsWith('-required') && !options.parent)
      this.#contextsOfPausedTasks.set(taskId, contextId);
    else this.#contextsOfPausedTasks.delete(taskId);
    return result;
  }

  async #run(
    request: TurnRequest,
    environment: TurnEnvironment,
    options: InvokeOptions,
    signal: AbortSignal,
    emit: (event: AgentEvent) => void,
  ): Promise<AgentResult> {
    const { taskId, contextId } = request;
    const status = (state: TaskState, text: string): void =>
      emit({ type: 'status', state, text, taskId, contextId });
    const internals = options.parent && internalsOf(options.parent);
    const resumedBy = options.messageId && internals?.resumable ? internals.run.channel : undefined;
    // Only a call that names its message can be repeated, or resumed after a hand-over.
    const result = await InvokeResult.open(request, options.messageId ? environment : undefined);
    if (!result.outcome) {
      const turn = await this.#runner.open(request, environment);
      const channel: TurnChannel = {
        signal,
        text: (text) => emit({ type: 'text', text, replace: false }),
        replaceText: (text) => emit({ type: 'text', text, replace: true }),
        progress: async (parts) => status('working', textOf(parts)),
        async artifact(artifact, chunk) {
          await result.addArtifact(artifact, chunk);
          emit({ type: 'artifact', artifact, append: chunk.append });
        },
        timeIsShort: () => resumedBy?.timeIsShort() ?? false,
        fitsBetterLater: (ms) => resumedBy?.fitsBetterLater(ms) ?? false,
        onAdvance: resumedBy && internals?.run.noteAdvance,
      };
      try {
        status('working', '');
        if (turn.savedAnswer) channel.text(turn.savedAnswer);
        await result.finish(await turn.run(channel));
        channel.onAdvance?.();
      } finally {
        await turn.release();
      }
    }
    const finished = result.toResult();
    status(finished.state, finished.state === 'completed' ? (finished.note ?? '') : finished.text);
    return finished;
  }

  #requestOf(input: Content, options: InvokeOptions): TurnRequest {
    const { parent, taskId, messageId = randomUUID() } = options;
    const parts = checkParts(input);
    const contextId =
      options.contextId ?? (taskId ? this.#contextsOfPausedTasks.get(taskId) : idOf('context', messageId));
    if (!contextId) throw new Error(`No task ${taskId} is paused in this process. Give its contextId too.`);
    const caller = parent?.caller ?? options.caller ?? LOCAL_CALLER;
    const id = keyOf(contextId, taskId ?? '', messageId, JSON.stringify(parts.map(encodePart)));
    return {
      id,
      messageId,
      text: textOf(parts),
      parts,
      metadata: { ...parent?.metadata, ...options.metadata },
      contextId,
      contextKey: parent?.contextKey ?? contextKeyOf(this.#options.name, caller.id, contextId),
      taskId: taskId ?? idOf('task', id),
      caller,
      acceptedOutputModes: [],
      extensions: [],
      referencedTasks: [],
    };
  }

  #environmentOf({ contextId, contextKey }: TurnRequest, { parent }: InvokeOptions): TurnEnvironment {
    if (!parent) return this.#standalone();
    const { run } = internalsOf(parent);
    if (run.depth >= MAX_NESTING)
      throw new Error(`Local agents may call each other ${MAX_NESTING} deep, and no deeper.`);
    const { store, key, retentionMs, clock } = run.session.place;
    const sessionKey = nestedSessionKey(contextKey, key, this.#options.name, contextId);
    return {
      sessions: store,
      workspaces: undefined,
      retentionMs,
      clock,
      outbound: narrowPolicy(run.outbound, this.#options.outbound),
      nested: { parent: run, sessionKey },
    };
  }
}
