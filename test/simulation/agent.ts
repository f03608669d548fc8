// The real agent loop, or a checkpointed `execute`, following each message's plan and reporting what happens to it.
import type { AgentOptions } from '../../lambda/agent/options.ts';
import { sleep } from '../../lambda/core/clock.ts';
import type { Model, ModelMessage, ReplyBlock } from '../../lambda/core/contracts/model.ts';
import type { Schema, Tool } from '../../lambda/core/contracts/tool.ts';
import type { Turn } from '../../lambda/core/contracts/turn.ts';
import type { Instance, World } from './world.ts';

export type Step = 'once' | 'idempotent' | 'both' | 'ask' | 'approval' | 'crash';

export interface Plan {
  name: string;
  contextId: string;
  steps: Step[];
  toolMs: number;
}

export interface Observed {
  runs: 'model' | 'execute';
  plans: Map<string, Plan>;
  starts: Map<string, number>;
  /** How many steps `execute` has been told are saved, by message. */
  saved: Map<string, number>;
  /** What each run of a tool was given by its schema, by call. */
  nonces: Map<string, number[]>;
  /** Below an invocation's length, this makes turns move before a call that might not fit. */
  toolSeconds?: number;
  /** The messages in each model request's history. The last is the one being answered. */
  requests: string[][];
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

export function unansweredCalls(messages: ModelMessage<any>[]) {
  return messages.flatMap(({ content }, index) =>
    content.filter(
      (block) =>
        block.type === 'tool-call' &&
        !messages[index + 1]?.content.some((next) => next.type === 'tool-result' && next.id === block.id),
    ),
  );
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

export function simulatedAgent(
  world: World,
  instance: Instance,
  { runs, plans, starts, saved, nonces, toolSeconds, requests, activity }: Observed,
): AgentOptions {
  const work = async (name: string, ms: number, signal: AbortSignal) => {
    signal.throwIfAborted();
    world.tempt(instance);
    await sleep(instance.clock, ms, signal);
    activity.push({ name, at: world.time.now, excused: instance.troubled });
    signal.throwIfAborted();
  };

  const model: Model = {
    id: 'simulated',
    async *stream({ messages, signal }) {
      if (
        unansweredCalls(messages).length > 0 ||
        messages.some(({ role }, index) => (role === 'user') === (index % 2 === 1))
      ) {
        world.problems.push('the model was sent an invalid history');
      }
      const seen = messages.flatMap(namesIn);
      requests.push(seen);
      const plan = plans.get(seen.at(-1)!)!;
      const { name } = plan;
      const index =
        (messages.length - 1 - messages.findLastIndex((message) => namesIn(message).length > 0)) / 2;
      const step = plan.steps[index];
      const chunks = [`${name}.${index}a `, `${name}.${index}b`, ...(step ? [] : [` saw ${seen.join(',')}`])];
      for (const text of chunks) {
        await work(name, 150, signal);
        if (step === 'crash') world.crash(instance);
        yield { type: 'text', text };
      }
      const tools = {
        once: ['once'],
        idempotent: ['idempotent'],
        both: ['once', 'idempotent'],
        ask: ['ask_caller'],
        approval: ['approved'],
        crash: [],
      };
      const calls = (step ? tools[step] : []).map((tool): ReplyBlock => ({
        type: 'tool-call',
        id: `${name}-${index}-${tool}`,
        name: tool,
        input: { name, index, question: 'When?' },
      }));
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

  const toolNamed = (tool: string, options: Partial<Tool>): Tool<any> => ({
    name: tool,
    description: tool,
    input: withNonce,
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

  async function execute(turn: Turn) {
    const { name, steps, toolMs } = plans.get(turn.messageId)!;
    const seen = [...new Set([...(turn.state.get<string[]>('seen') ?? []), name])];
    requests.push(seen);
    const savedBefore = saved.get(name) ?? 0;
    await turn.state.set('seen', seen);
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

  if (runs === 'execute')
    return { name: 'simulated', description: 'simulated', execute, limits: { streamSeconds: 20 } };
  return {
    name: 'simulated',
    description: 'simulated',
    model,
    tools: [
      toolNamed('once', {}),
      toolNamed('idempotent', { idempotent: true }),
      toolNamed('approved', { needsApproval: true }),
    ],
    limits: { streamSeconds: 20, toolSeconds },
  };
}
