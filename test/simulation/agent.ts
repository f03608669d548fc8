// The real agent loop, or a checkpointed or journaled `execute`, following each message's plan and reporting what happens to it.
import { agUi } from '../../lambda/endpoints/index.ts';
import type { AgentOptions } from '../../lambda/agent/options.ts';
import { sleep } from '../../lambda/core/clock.ts';
import type { Model, ModelMessage, ReplyBlock } from '../../lambda/core/contracts/model.ts';
import type { Schema, Tool } from '../../lambda/core/contracts/tool.ts';
import type { Turn } from '../../lambda/core/contracts/turn.ts';
import { UNKNOWN_OUTCOME } from '../../lambda/models/history.ts';
import { GUARDED_TOOLS, type GuardedCall, Guards } from './access/guards.ts';
import type { Ledger } from './access/ledger.ts';
import { type Access, accessOptions, CALLERS } from './access/people.ts';
import type { Listeners } from './events/listeners.ts';
import type { Erasures } from './operators/erasures.ts';
import type { Operators } from './operators/operator.ts';
import { Interpreter, type Journaled, type Op } from './programs.ts';
import type { Instance, World } from './world.ts';

/** The tools that the model calls at each kind of step. */
const TOOLS = {
  once: ['once'],
  idempotent: ['idempotent'],
  both: ['once', 'idempotent'],
  ask: ['ask_caller'],
  approval: ['approved'],
  crash: [],
  guarded: [],
  program: ['program'],
  'program once': ['program_once'],
  'program and once': ['program', 'once'],
};

const PACES = ['prompt', 'prompt', 'unstreamed', 'slow'];

export type Step = keyof typeof TOOLS;

export interface Plan {
  name: string;
  contextId: string;
  steps: Step[];
  toolMs: number;
  /** By step, what a `program` tool runs. An `execute` runs the first in the place of all steps. */
  programs?: Op[][];
  /** By step, what the model calls besides that step's own tools. */
  guarded?: GuardedCall[][];
}

export interface Observed {
  runs: 'model' | 'execute';
  plans: Map<string, Plan>;
  journaled: Journaled;
  access?: Access;
  ledger: Ledger;
  listeners?: Listeners;
  operators?: Operators;
  hasEndpoints?: boolean;
  erasures: Erasures;
  /** The message that each reply of the model was for. A reply costs one token each way. */
  replies: string[];
  starts: Map<string, number>;
  /** How many steps `execute` has been told are saved, by message. */
  saved: Map<string, number>;
  /** What each run of a tool was given by its schema, by call. */
  nonces: Map<string, number[]>;
  /** Below an invocation's length, this makes turns move before a call that might not fit. */
  toolSeconds?: number;
  /** The messages in each model request's history. The last is the one being answered. */
  requests: string[][];
  /** By message, what each `turn.history()` named, and the messages that had run by then. */
  histories: Map<string, { names: string[]; seen: string[] }[]>;
  /** By task, when `onCancel` first found another agent down, and whether that has heard of the cancel since. */
  cancels: Map<string, { since: number; isHeard: boolean }>;
  /** The tasks with a call that ended after their cancel, and so needs no `onCancel` any more. */
  endedCalls: Set<string>;
  /** Moments at which a model or tool was at work with its signal clear. */
  activity: { name: string; at: number; excused: boolean }[];
}

let lastNonce = 0;

/** Fills in a value that differs each time, as a default id does. */
const withNonce: Schema<any> = {
  '~standard': {
    version: 1,
    vendor: 'simulation',
    validate: (value: any) => ({ value: { ...value, nonce: ++lastNonce } }),
    jsonSchema: { input: () => ({ type: 'object' }), output: () => ({ type: 'object' }) },
  },
};

function unansweredCalls(messages: ModelMessage<any>[]) {
  return messages.flatMap(({ content }, index) =>
    content.filter(
      (block) =>
        block.type === 'tool-call' &&
        !messages[index + 1]?.content.some((next) => next.type === 'tool-result' && next.id === block.id),
    ),
  );
}

export function isValidHistory(messages: ModelMessage<any>[]) {
  const idsOf = (type: string) =>
    messages.flatMap(({ content }) => content.flatMap((block: any) => (block.type === type ? block.id : [])));
  const calls = idsOf('tool-call');
  return (
    unansweredCalls(messages).length === 0 &&
    new Set(calls).size === calls.length &&
    idsOf('tool-result').length === calls.length
  );
}

/** The message that the model is answering, and which step of its plan comes next. */
function placeIn(messages: ModelMessage<any>[]) {
  for (let at = messages.length - 1; ; at -= 2) {
    const stepsSince = (messages.length - 1 - at) / 2;
    const texts = messages[at]!.content.map((block) => (block.type === 'text' ? block.text : ''));
    const [, name, rejoins] = texts.map((text) => /\b(m\d+)(\])?$/.exec(text)).findLast(Boolean) ?? [];
    if (!name) continue;
    if (!rejoins) return { name, index: stepsSince };
    // A turn that has waited quotes its message and repeats its calls, which may be those of the turn that it answers.
    const { input } = messages[at + 1]!.content[0] as any;
    return { name, index: (input.name === name ? input.index : -1) + stepsSince };
  }
}

export function namesIn({ role, content }: ModelMessage<any>): string[] {
  return role === 'user'
    ? content.flatMap((block) => (block.type === 'text' ? (/\bm\d+$/.exec(block.text) ?? []) : []))
    : [];
}

/** Large enough for readers to be sent past the drafts before it. */
async function redraft(turn: Turn, text: string) {
  await turn.progress(text);
  await turn.publish({ artifactId: 'draft', parts: text.padEnd(5000) });
}

export function simulatedAgent(world: World, instance: Instance, observed: Observed): AgentOptions {
  const { runs, plans, journaled, starts, saved, nonces, toolSeconds } = observed;
  const { requests, histories, activity, replies, ledger, access, listeners, operators } = observed;
  const work = async (name: string, ms: number, signal: AbortSignal) => {
    signal.throwIfAborted();
    world.tempt(instance);
    await sleep(instance.clock, ms, signal);
    activity.push({ name, at: world.time.now, excused: instance.troubled });
    signal.throwIfAborted();
  };

  const guards = new Guards(world, ledger, work, journaled.toolRuns);
  const interpreter = new Interpreter(world, instance, journaled, work, guards);

  /** The model is asked again only once a program has ended, or a crash has cut short one that may not run again. */
  const noteResults = (messages: ModelMessage<any>[]) => {
    for (const call of messages.at(-2)?.content ?? []) {
      if (call.type !== 'tool-call') continue;
      const { name, index, guarded } = call.input as any;
      const result = JSON.stringify(messages.at(-1)!.content.find((block: any) => block.id === call.id));
      if (name === placeIn(messages).name) journaled.toolRuns.told.add(`${name}.${index}`);
      if (guarded !== undefined && name === placeIn(messages).name) {
        const plan = plans.get(name)!;
        guards.checkResult(call.id, name, CALLERS[plan.contextId]!, plan.guarded![index]![guarded]!, result);
      }
      if (!call.name.startsWith('program')) continue;
      if (result.includes('"done"')) journaled.returned.add(`${name}.${index}`);
      else if (call.name === 'program_once' && result.includes(UNKNOWN_OUTCOME)) continue;
      // Another task's call may still be waiting, or have been canceled.
      else if (name === placeIn(messages).name) world.problems.push(`${name}.${index} gave ${result}`);
    }
  };

  const model: Model = {
    id: 'simulated',
    async *stream({ messages, signal }) {
      if (
        !isValidHistory(messages) ||
        messages.some(({ role }, index) => (role === 'user') === (index % 2 === 1))
      ) {
        world.problems.push('the model was sent an invalid history');
      }
      noteResults(messages);
      const { name, index } = placeIn(messages);
      const seen = messages.flatMap(namesIn);
      seen.push(...seen.splice(seen.lastIndexOf(name), 1));
      requests.push(seen);
      const step = plans.get(name)!.steps[index];
      const chunks = [`${name}.${index}a `, `${name}.${index}b`, ...(step ? [] : [` saw ${seen.join(',')}`])];
      // A new task's WORKING goes with its first text, or before its first save, or alone after a second.
      const pace = index === 0 ? PACES[Number(name.slice(1)) % PACES.length] : 'prompt';
      if (pace === 'slow') await work(name, 1100, signal);
      for (const text of chunks) {
        await work(name, 150, signal);
        if (step === 'crash') world.crash(instance);
        if (pace !== 'unstreamed') yield { type: 'text', text };
      }
      const calls = (step ? TOOLS[step] : []).map((tool): ReplyBlock => ({
        type: 'tool-call',
        id: `${name}-${index}-${tool}`,
        name: tool,
        input: { name, index, question: 'When?' },
      }));
      for (const [guarded, { tool, input }] of (plans.get(name)!.guarded?.[index] ?? []).entries()) {
        const id = `${name}-${index}-${guarded}`;
        calls.push({ type: 'tool-call', id, name: tool, input: { name, index, guarded, ...input } });
      }
      replies.push(name);
      const content: ReplyBlock[] = [{ type: 'text', text: chunks.join('') }, ...calls];
      yield {
        type: 'reply',
        reply: {
          content,
          stopReason: step ? 'tool-calls' : 'end',
          usage: { inputTokens: 1, outputTokens: 1 },
        },
      };
    },
  };

  /** For half of the tasks, the agent behind is down for a minute. */
  const onCancel = (_: unknown, { taskId }: { taskId: string }) => {
    if (taskId < '8') return;
    const cancel = observed.cancels.get(taskId) ?? { since: world.time.now, isHeard: false };
    observed.cancels.set(taskId, cancel);
    if (world.time.now < cancel.since + 60_000) throw Object.assign(new Error('Down.'), { retryable: true });
    cancel.isHeard = true;
  };

  const toolNamed = (tool: string, options: Partial<Tool>): Tool<any> => ({
    name: tool,
    description: tool,
    input: withNonce,
    onCancel,
    async run({ name, index, nonce }, turn) {
      const key = `${tool} ${name}.${index}`;
      starts.set(key, (starts.get(key) ?? 0) + 1);
      nonces.set(turn.callId, [...(nonces.get(turn.callId) ?? []), nonce]);
      if (options.needsApproval && !turn.text.startsWith('yes'))
        world.problems.push(`${key} ran without approval`);
      await work(turn.messageId, plans.get(name)!.toolMs, turn.signal);
      await turn.publish({ name: key, parts: key });
      if (index % 2 === 1) await redraft(turn, key);
      return 'done';
    },
    ...options,
  });

  const runProgram: Tool<any>['run'] = async ({ name, index, nonce }, turn) => {
    nonces.set(turn.callId, [...(nonces.get(turn.callId) ?? []), nonce]);
    await interpreter.run(turn, `${name}.${index}`, plans.get(name)!.programs![index]!, 'tool');
    return 'done';
  };

  function checkHistory(history: ModelMessage[], name: string, seen: string[]) {
    const names = history.flatMap(namesIn);
    const alternates = history.every(({ role }, index) => (role === 'user') === (index % 2 === 0));
    if (!isValidHistory(history) || !alternates || history.length % 2 === 1)
      world.problems.push(`${name} got an invalid history`);
    if (new Set([...names, name]).size <= names.length) world.problems.push(`${name} got a message twice`);
    // A turn that failed before it called a tool is left out, and only the final checks know which did.
    histories.set(name, [...(histories.get(name) ?? []), { names, seen }]);
  }

  async function execute(turn: Turn) {
    const { name, steps, toolMs, programs } = plans.get(turn.messageId)!;
    const before = turn.state.get<string[]>('seen') ?? [];
    const seen = [...before.filter((other) => other !== name), name];
    requests.push(seen);
    if (journaled.callsTools) checkHistory(await turn.history(), name, seen);
    const savedBefore = saved.get(name) ?? 0;
    if (!programs || !before.includes(name)) await turn.state.set('seen', seen);
    if (programs) return interpreter.run(turn, `${name}.0`, programs[0]!, 'execute');
    const next = turn.checkpoint.get<number>(name) ?? 0;
    if (next < savedBefore) world.problems.push(`${name} lost its checkpoint`);
    for (const [index, step] of [...steps, undefined].entries()) {
      turn.write(`${index > 0 ? '\n\n' : ''}${name}.${index}a ${name}.${index}b`);
      if (!step || index < next) continue;
      if (step === 'crash') world.crash(instance);
      if (step === 'ask') turn.askForInput('When?');
      await work(name, toolMs, turn.signal);
      await redraft(turn, `${name}.${index}`);
      await turn.checkpoint.set(name, index + 1);
      saved.set(name, Math.max(index + 1, saved.get(name) ?? 0));
    }
  }

  const rules = access && accessOptions(access);
  const shared = {
    name: 'simulated',
    description: 'simulated',
    access: operators ? { ...rules, operators: () => true } : rules,
    endpoints: observed.hasEndpoints ? [agUi({ showToolCalls: true })] : undefined,
    hooks: listeners && { onEvent: listeners.on(world, instance, 'hook') },
  };
  if (runs === 'execute') return { ...shared, execute, onCancel, limits: { streamSeconds: 20 } };
  return {
    ...shared,
    model,
    tools: [
      toolNamed('once', {}),
      toolNamed('idempotent', { idempotent: true }),
      toolNamed('approved', { needsApproval: true }),
      toolNamed('program', { idempotent: true, run: runProgram }),
      toolNamed('program_once', { run: runProgram }),
      ...(access?.guards ? GUARDED_TOOLS.map((name) => guards.tool(name)) : []),
      // A guarded tool's schema keeps only its order.
    ].map((tool) =>
      journaled.toolRuns.watch(tool, ({ name, index }, id) => (name ? `${name}.${index}` : id)),
    ),
    limits: { streamSeconds: 20, toolSeconds },
  };
}
