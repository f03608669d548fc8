// How far an agent has come in this run. Its counts are the same on every run, so saved decisions are found by them.
import type { JSONValue, ToolResultBlock } from '@strands-agents/sdk';
import { currentTurn, type Turn } from 'a2a-cdk/runtime';
import { currentRun } from './run.ts';

/** A call has one pass through its hooks, and another for each retry. Middleware may attempt it several times in each. */
interface CallProgress {
  passes: number;
  /** In the current pass. */
  attempts: ToolResultBlock[];
}

export class Progress {
  /** How many replies the model has given. The rest is about the latest, since some servers repeat their ids. */
  replies = 0;
  /** By the interrupt's id. */
  readonly responses = new Map<string, Promise<JSONValue>>();
  /** The interrupts whose asker is still there to act on the response. */
  readonly heeded = new Set<string>();
  readonly #calls = new Map<string, CallProgress>();

  nextReply(): void {
    this.replies++;
    for (const each of [this.responses, this.heeded, this.#calls]) each.clear();
  }

  of(toolUseId: string): CallProgress {
    if (!this.#calls.has(toolUseId)) this.#calls.set(toolUseId, { passes: 0, attempts: [] });
    return this.#calls.get(toolUseId)!;
  }
}

/** An agent that serves as a tool has a turn for each call, and other turns may share it. */
const progresses = new WeakMap<object, WeakMap<Turn, Progress>>();

export function progressOf(agent: object): Progress {
  const byTurn = progresses.get(agent) ?? new WeakMap<Turn, Progress>();
  const progress = byTurn.get(currentTurn()) ?? new Progress();
  progresses.set(agent, byTurn.set(currentTurn(), progress));
  return progress;
}

/** A hook that acts only inside `fromStrands`, and not on the events that a delegate passes up. */
export function ownHook<Event extends { agent: object }>(
  agent: object,
  hook: (event: Event, progress: Progress) => void | Promise<void>,
): (event: Event) => void | Promise<void> {
  return (event) =>
    event.agent === agent && currentRun() && !currentTurn().signal.aborted
      ? hook(event, progressOf(agent))
      : undefined;
}

export const FIRST = { order: -Infinity };
export const LAST = { order: Infinity };
