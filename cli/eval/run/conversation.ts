// The A2A side of one run of a case: which task and context each turn goes to, and what it used.
import type { A2AAgent } from '../../../lambda/client/a2a-agent.ts';
import { A2AClientError } from '../../../lambda/client/errors.ts';
import type { RemoteTask } from '../../../lambda/client/options.ts';
import { awaitsApproval } from '../../../lambda/client/tasks/awaited.ts';
import type { Part } from '../../../lambda/core/content.ts';
import { type AgentResult, resultOf } from '../../../lambda/core/contracts/invokable.ts';
import type { Usage } from '../../../lambda/core/contracts/model.ts';
import type { Caller } from '../../../lambda/core/contracts/turn.ts';
import type { TaskState } from '../../../lambda/core/task-state.ts';
import { totalOf } from '../../../lambda/core/usage.ts';
import { approvalsIn } from '../../listed-approvals.ts';
import type { CaseTurn } from '../cases/case.ts';
import type { Inspector } from './inspector.ts';

export interface AgentUnderTest {
  agent: A2AAgent;
  inspector: Inspector;
  /** The end user of --on-behalf-of. */
  caller: Caller | undefined;
}

/** The agent did not do what the case needs, so the turn has no result to compare. */
export class TurnFailed extends Error {
  override readonly name = 'TurnFailed';
}

/** For the requests that wind a run down, which Ctrl-C must not stop. */
const WIND_DOWN_MS = 10_000;

export class Conversation {
  contextId: string | undefined;
  /** The latest turn's task, as soon as the agent names it. */
  taskId: string | undefined;
  /** Which turn of that task it is. The first is 1. */
  turnOfTask = 0;
  readonly #target: AgentUnderTest;
  readonly #tasks = new Map<string, TaskState>();
  /** By task, since each reports its total so far. */
  readonly #usage: Record<string, Usage> = {};
  readonly #downstreamUsage: Record<string, Usage> = {};
  #last: AgentResult | undefined;
  #turns = 0;

  constructor(target: AgentUnderTest) {
    this.#target = target;
  }

  get usage(): { usage?: Usage; downstreamUsage?: Usage } {
    return { usage: totalOf(this.#usage), downstreamUsage: totalOf(this.#downstreamUsage) };
  }

  async take(
    turn: CaseTurn,
    seconds: number,
    interrupt: AbortSignal,
  ): Promise<{ sent: Part[]; result: AgentResult }> {
    const { agent, caller } = this.#target;
    const paused = !turn.newTask && this.#last?.state.endsWith('-required') ? this.#last : undefined;
    if (paused && awaitsApproval(paused))
      throw new TurnFailed(
        "The task waits for someone else's approval, and takes no message. End the case there, or go on with newTask: true.",
      );
    const sent = turn.send ?? decisionsOn(paused, turn.approve);
    this.taskId = paused?.taskId;
    this.turnOfTask = paused ? this.turnOfTask + 1 : 1;
    this.#turns++;

    const clock = new AbortController();
    let awaited: string | undefined;
    const timer = setTimeout(() => {
      // Asked first, since a canceled task no longer says that it waited.
      void this.#wait().then((seen) => {
        awaited = seen;
        clock.abort();
      });
    }, seconds * 1000);
    try {
      // On an abort, the client cancels the task.
      const signal = AbortSignal.any([interrupt, clock.signal]);
      const events = agent.stream(sent, { contextId: this.contextId, taskId: this.taskId, signal, caller });
      const result = await resultOf(this.#noting(events));
      this.#note((this.#last = result));
      return { sent, result };
    } catch (error) {
      if (error instanceof A2AClientError) this.taskId ??= error.taskId;
      if (this.taskId) this.#tasks.set(this.taskId, 'working');
      interrupt.throwIfAborted();
      if (!clock.signal.aborted && !(error instanceof A2AClientError && error.code === 'timeout'))
        throw error;
      throw new TurnFailed(await this.#describeTimeout(seconds, awaited));
    } finally {
      clearTimeout(timer);
    }
  }

  /** Cancels what is left open, which would count against the caller's limits and stay on approvers' lists. */
  async end(): Promise<void> {
    const open = [...this.#tasks].filter(([, state]) => state === 'working' || state.endsWith('-required'));
    await Promise.all(open.map(([id]) => this.#cancel(id)));
  }

  async *#noting(events: ReturnType<A2AAgent['stream']>): ReturnType<A2AAgent['stream']> {
    for await (const event of events) {
      if (event.type === 'status') {
        this.taskId ||= event.taskId;
        this.contextId ||= event.contextId;
      }
      yield event;
    }
  }

  #note({ taskId, contextId, state, usage, downstreamUsage }: AgentResult | RemoteTask): void {
    this.contextId ||= contextId || undefined;
    if (taskId) this.#tasks.set(taskId, state);
    const key = taskId ? `task ${taskId}` : `turn ${this.#turns}`;
    if (usage) this.#usage[key] = usage;
    if (downstreamUsage) this.#downstreamUsage[key] = downstreamUsage;
  }

  /** Resolves to the task's state, if that can be learned. */
  async #cancel(id: string): Promise<string | undefined> {
    const { agent, caller } = this.#target;
    const options = { caller, signal: AbortSignal.timeout(WIND_DOWN_MS) };
    const task = await agent
      .cancelTask(id, options)
      .catch(() => agent.getTask(id, options))
      .catch(() => undefined);
    if (task) this.#note(task);
    return task?.state;
  }

  async #wait(): Promise<string | undefined> {
    return this.taskId && this.#target.inspector.waitOf(this.taskId, AbortSignal.timeout(WIND_DOWN_MS));
  }

  async #describeTimeout(seconds: number, awaited: string | undefined): Promise<string> {
    const late = `The turn took over ${seconds} s`;
    const fix = 'Allow longer with --timeout, or the case\'s "timeout".';
    if (!this.taskId) return `${late}, and the agent named no task. ${fix}`;
    const isCanceled = (await this.#cancel(this.taskId)) === 'canceled';
    const fate = isCanceled ? 'so its task was canceled' : 'and its task could not be canceled';
    const wait = awaited
      ? `It was waiting for ${awaited}.`
      : 'Any sleep, or wait for a callback, counts as part of the turn.';
    return `${late}, ${fate}. ${wait}${awaited ? '' : ` ${fix}`}`;
  }
}

function decisionsOn(paused: AgentResult | undefined, approve: CaseTurn['approve']): Part[] {
  const pending = approvalsIn(...(paused?.parts ?? []));
  if (pending.length === 0)
    throw new TurnFailed(
      paused
        ? 'The turn before asked a question, and listed no approval. Answer it with "send", as in send: yes.'
        : 'The turn before asked for no approval, so there is none to decide.',
    );
  const decisions = Array.isArray(approve) ? approve : pending.map(() => approve ?? null);
  if (decisions.length !== pending.length) {
    const tools = pending.map(({ tool }) => tool).join(', ');
    throw new TurnFailed(
      `"approve" lists ${decisions.length}, and the pending approvals are ${pending.length}: ${tools}.`,
    );
  }
  const approvals = decisions.flatMap((approved, index) =>
    approved === null ? [] : { id: pending[index]!.id, approved },
  );
  return [{ data: { approvals }, mediaType: 'application/json' }];
}
