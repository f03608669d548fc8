// What happened in this process, for the console. None of it is stored or exported.
import { randomBytes } from 'node:crypto';
import { trace } from '@opentelemetry/api';
import type { InspectedToolCall } from '../../../lambda/core/operators/replies.ts';
import { ambientIds } from '../../../lambda/telemetry/ambient-ids.ts';
import type { FinishedSpan } from '../../../lambda/telemetry/finished-span.ts';
import { collectSpans } from '../../../lambda/telemetry/lifecycle.ts';
import type { Observation, ObservedContent } from '../../../lambda/telemetry/observations.ts';
import { formatFields } from '../../../lambda/telemetry/readable-line.ts';
import type { Problem } from '../replies.ts';
import { currentScope, type DevScope } from './dev-scope.ts';
import { excerptOf } from './excerpt.ts';
import { faultOf } from './fault.ts';
import { asReply } from './model-reply.ts';
import { asNodeWrites } from './node-writes.ts';
import { SpanTrees } from './span-trees.ts';

const MAX_TASKS = 1000;
const MAX_PROBLEMS = 20;
const MAX_TOOL_CALLS = 1000;
export const CALL_ID = 'gen_ai.tool.call.id';

interface TaskRecord {
  problems: Map<string, Problem>;
  toolCalls: Map<string, InspectedToolCall>;
  /** The latest span of each call that has yet to end. */
  spansOfCalls: Map<unknown, string>;
}

const activeSpanId = (): string | undefined => trace.getActiveSpan()?.spanContext().spanId;

/** Sets a key as the map's latest, and drops its earliest beyond the limit. */
function keep<Key, Value>(map: Map<Key, Value>, key: Key, value: Value, limit: number): Value {
  map.delete(key);
  map.set(key, value);
  if (map.size > limit) map.delete(map.keys().next().value!);
  return value;
}

export class Recorder {
  readonly since = new Date().toISOString();
  readonly trees = new SpanTrees();
  /** By task id, which no two callers or agents share. */
  readonly tasks = new Map<string, TaskRecord>();
  /** By caller. */
  readonly requestProblems = new Map<string, Problem>();
  #collecting: Promise<() => void> | undefined;

  async start(): Promise<void> {
    const listener = Object.assign((span: FinishedSpan) => this.trees.end(span), {
      onStart: (span: FinishedSpan) => this.#startSpan(span),
    });
    await (this.#collecting ??= collectSpans(listener));
  }

  async stop(): Promise<void> {
    (await this.#collecting)?.();
  }

  note({ input, result, error }: ObservedContent, spanId = activeSpanId()): void {
    const recorded = this.trees.find(spanId);
    if (!recorded) return;
    const isModelCall = recorded.shown.attributes['gen_ai.operation.name'] === 'chat';
    this.trees.describe(recorded, {
      ...(input !== undefined && { input: excerptOf(input, isModelCall) }),
      ...(result !== undefined && {
        result: excerptOf(isModelCall ? asReply(result) : asNodeWrites(result)),
      }),
      ...(error !== undefined && { fault: faultOf(error) }),
    });
  }

  observe(seen: Observation, content: ObservedContent = {}): void {
    const task = this.#currentTask();
    if (!task || !('callId' in seen)) return;
    const { callId: id, tool, agent } = seen;
    const now = new Date().toISOString();
    const call = task.toolCalls.get(id) ?? { id, tool, agent, input: excerptOf(content.input) };
    if (!task.toolCalls.has(id)) keep(task.toolCalls, id, call, MAX_TOOL_CALLS);
    if (seen.kind === 'tool-started') return void (call.startedAt ??= now);

    Object.assign(call, { endedAt: now, outcome: seen.outcome, result: excerptOf(content.result) });
    this.note(content, task.spansOfCalls.get(id) ?? this.#spanOfCallNotRun(call));
    task.spansOfCalls.delete(id);
  }

  log(scope: DevScope, level: string, text: string, { error, ...fields }: Record<string, unknown>): void {
    if (level !== 'warn' && level !== 'error') return;
    const particulars = formatFields(fields).trim();
    const problem: Problem = {
      agent: this.#activeAgent() ?? scope.agent.name,
      isError: level === 'error',
      message: particulars ? `${text} (${particulars})` : text,
      fault: error === undefined ? undefined : faultOf(error),
      times: 1,
      at: Date.now(),
    };
    const task = this.#currentTask();
    if (task) {
      const key = JSON.stringify([problem.message, problem.fault?.message]);
      problem.times += task.problems.get(key)?.times ?? 0;
      keep(task.problems, key, problem, MAX_PROBLEMS);
    } else if (scope.caller && problem.isError)
      keep(this.requestProblems, scope.caller.id, problem, MAX_TASKS);
  }

  /** Names a local sub-agent whose turn fails, which need not fail the task. */
  #activeAgent(): string | undefined {
    const span = this.trees.find(activeSpanId())?.shown;
    return span?.attributes['gen_ai.agent.name'] as string | undefined;
  }

  #startSpan(span: FinishedSpan): void {
    const scope = currentScope();
    if (scope?.recorder !== this) return;
    this.trees.start(span, scope, ambientIds().taskId);
    const task = this.#currentTask();
    if (task && span.attributes[CALL_ID])
      keep(task.spansOfCalls, span.attributes[CALL_ID], span.spanId, MAX_TOOL_CALLS);
  }

  /** A call that was declined, or whose input was refused, has no span of its own, and yet is part of the story. */
  #spanOfCallNotRun({ tool, outcome }: InspectedToolCall): string {
    const spanId = randomBytes(8).toString('hex');
    const parent = this.trees.find(activeSpanId())?.shown;
    if (!parent) return spanId;
    const span: FinishedSpan = {
      traceId: parent.traceId,
      spanId,
      parentSpanId: parent.spanId,
      name: `execute_tool ${tool} (${outcome?.replace('-', ' ')})`,
      kind: 'internal',
      service: parent.service,
      startMs: performance.timeOrigin + performance.now(),
      durationMs: 0,
      failed: false,
      attributes: {},
    };
    this.#startSpan(span);
    this.trees.end(span);
    return spanId;
  }

  #currentTask(): TaskRecord | undefined {
    const { taskId } = ambientIds();
    if (!taskId) return undefined;
    const record = this.tasks.get(taskId) ?? {
      problems: new Map(),
      toolCalls: new Map(),
      spansOfCalls: new Map(),
    };
    return keep(this.tasks, taskId, record, MAX_TASKS);
  }
}
