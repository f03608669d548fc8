import type { ResultState } from '../../lambda/core/task-state.ts';
import type { StoredEntry } from '../../lambda/tasks/log/log-records.ts';
import { readTask, taskKeyOf } from '../../lambda/tasks/log/ownership.ts';
import { inspectTask } from '../../lambda/tasks/operators/inspect.ts';
import { clip } from '../clip.ts';
import { type ConsoleAgent, engineOf, type TaskPlace } from './console-agent.ts';
import { CALL_ID, type Recorder } from './record/recorder.ts';
import type { SpanTree } from './record/span-trees.ts';
import { withRelated } from './related-tasks.ts';
import type { Insights, Inspection, Problem, ShownSpan, SpanDetails, TaskLabel, Trace } from './replies.ts';
import { openWaits, skipSleep } from './waits.ts';

const TITLE_CHARACTERS = 120;

/** Empty for a task that the caller does not have. */
export async function labelOf({ agent, caller, taskId: id }: TaskPlace): Promise<TaskLabel[]> {
  const engine = await engineOf(agent, caller);
  const view = await engine.reader.read(taskKeyOf(engine, caller, id), { includeArtifacts: false });
  const labels = view?.history[0]?.parts.map(
    (part) => part.filename ?? part.text?.trim() ?? JSON.stringify(part.data),
  );
  return view
    ? [{ id, askedAt: view.createdAt, title: clip(labels?.find(Boolean) ?? id, TITLE_CHARACTERS) }]
    : [];
}

/** Strands traces its loop too. Those spans repeat the adapter's, and take a pause for a failure. */
function withoutRepeats(spans: ShownSpan[]): ShownSpan[] {
  const isRepeat = ({ attributes }: ShownSpan): boolean =>
    'agent_loop.cycle_id' in attributes ||
    (attributes['gen_ai.system'] ?? attributes['gen_ai.provider.name']) === 'strands-agents';
  const parents = new Map(spans.filter(isRepeat).map(({ spanId, parentSpanId }) => [spanId, parentSpanId]));
  const kept = (id: string | undefined): string | undefined =>
    id && parents.has(id) ? kept(parents.get(id)) : id;
  return spans.flatMap((span) => (isRepeat(span) ? [] : { ...span, parentSpanId: kept(span.parentSpanId) }));
}

/** A tool that waits starts again each time, which must not read as one more call. */
function withResumedMarked(spans: ShownSpan[]): ShownSpan[] {
  const unfinished = new Set<string>();
  return spans.map((span) => {
    const { name, service, attributes, preview } = span;
    if (!attributes[CALL_ID]) return span;
    const call = JSON.stringify([service, name, attributes[CALL_ID]]);
    const isResumed = unfinished.delete(call);
    if (preview.result === undefined && preview.fault === undefined) unfinished.add(call);
    return isResumed ? { ...span, name: `${name} (resumed)` } : span;
  });
}

async function statesIn(entries: StoredEntry[]): Promise<ResultState[]> {
  const states: ResultState[] = [];
  let turn = -1;
  for (const stored of entries.filter(({ type }) => type !== 'text')) {
    const entry = await stored.outline();
    if (entry.type === 'message') turn++;
    if (entry.type === 'settled') states[turn] ??= entry.state;
    if (entry.type === 'waiting' && entry.approvals) states[turn] ??= 'auth-required';
  }
  return states;
}

/** What `dev` knows of one caller's task, and of the tasks that it gave the other agents. */
export class TaskStory {
  readonly #place: TaskPlace;
  readonly #agents: ConsoleAgent[];
  readonly #recorder: Recorder;

  private constructor(place: TaskPlace, agents: ConsoleAgent[], recorder: Recorder) {
    this.#place = place;
    this.#agents = agents;
    this.#recorder = recorder;
  }

  /** Rejects unless the task is that caller's. */
  static async of(place: TaskPlace, agents: ConsoleAgent[], recorder: Recorder): Promise<TaskStory> {
    await readTask(await engineOf(place.agent, place.caller), place.caller, place.taskId);
    return new TaskStory(place, agents, recorder);
  }

  traces(): Trace[] {
    return this.#requests().map((trees) => ({
      id: trees[0]!.root.spanId,
      traceId: trees[0]!.root.traceId,
      spans: withResumedMarked(
        withoutRepeats(trees.flatMap(({ spans }) => [...spans.values()].map(({ shown }) => shown))),
      ),
      dropped: trees.reduce((sum, { dropped }) => sum + dropped, 0),
    }));
  }

  detailsOf(spanId: string): SpanDetails | undefined {
    return this.#requests()
      .flat()
      .find(({ spans }) => spans.has(spanId))
      ?.spans.get(spanId)?.details;
  }

  async insights(): Promise<Insights> {
    const places = await this.#places();
    // Another agent's task may have been erased, or that agent may not have started.
    const waits = await Promise.all(places.map((place) => openWaits(place).catch(() => [])));
    return {
      problems: this.#problemsIn(places),
      waits: waits.flat(),
      recordedSince: this.#recorder.since,
    };
  }

  /** Resolves to false if no such sleep is open. */
  async skip(sleep: string): Promise<boolean> {
    for (const place of await this.#places()) if (await skipSleep(place, sleep)) return true;
    return false;
  }

  async inspection(): Promise<Inspection> {
    const { agent, caller, taskId } = this.#place;
    const engine = await engineOf(agent, caller);
    const { task, entries } = await inspectTask(
      engine,
      await readTask(engine, caller, taskId),
      () => undefined,
    );
    const places = await this.#places();
    const toolCalls = places.flatMap((place) => [
      ...(this.#recorder.tasks.get(place.taskId)?.toolCalls.values() ?? []),
    ]);
    return {
      tries: task.tries,
      toolCalls: toolCalls.sort((a, b) => (a.startedAt ?? '').localeCompare(b.startedAt ?? '')),
      states: await statesIn(entries),
      errors: this.#problemsIn(places).flatMap(({ isError, fault }) => (isError && fault) || []),
      recordedSince: this.#recorder.since,
    };
  }

  #problemsIn(places: TaskPlace[]): Problem[] {
    return places
      .flatMap(({ taskId }) => [...(this.#recorder.tasks.get(taskId)?.problems.values() ?? [])])
      .sort((a, b) => a.at - b.at);
  }

  #requests(): SpanTree[][] {
    return this.#recorder.trees.ofTask(this.#place.taskId);
  }

  #places(): Promise<TaskPlace[]> {
    return withRelated(this.#place, this.#agents, this.#recorder.trees);
  }
}
