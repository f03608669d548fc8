// Makes each model call a step. Middleware sees only an agent's own calls, and not those of a summarizer, a router's
// classifier or an agent that a tool builds. All of them pass through `Model.streamAggregated`, so that is the seam.
import { createHash } from 'node:crypto';
import {
  type Agent,
  BedrockModel,
  InvokeModelStage,
  type Message,
  Model,
  type ModelStreamEvent,
  type StreamOptions,
} from '@strands-agents/sdk';
import { currentTurn } from 'a2a-cdk/runtime';
import type { ModelInput } from '../shared/bridge.ts';
import { setupError, warnOnce } from '../shared/warn.ts';
import { STRUCTURED_OUTPUT } from './internals.ts';
import { sendable } from './messages.ts';
import { endedEarly, keep, mended, revived, textIn, usageIn } from './model-events.ts';
import { relay } from './relay.ts';
import { currentRun, type Run, withRun } from './run.ts';

/** A call from an agent's loop. */
interface LoopCall {
  /** Whether its text is the answer as it stands. */
  streams: boolean;
  isJournaled?: boolean;
}

/** By the request's list of tools, which is all that reaches the model from middleware as the same object. */
const loopCalls = new WeakMap<object, LoopCall>();
let isWrapped = false;

/** Calls outside a loop may come in another order on a rerun, or not at all. */
function keyOf(messages: Message[]): string {
  const json = JSON.stringify(messages.map(({ content }) => content));
  return createHash('sha256').update(json).digest('hex').slice(0, 16);
}

function inputOf(messages: Message[], { systemPrompt, toolSpecs }: StreamOptions): ModelInput {
  return {
    system: Array.isArray(systemPrompt)
      ? systemPrompt.flatMap((block) => (block.type === 'textBlock' ? block.text : [])).join('\n\n')
      : systemPrompt,
    messages: messages.map(({ role, content }) => ({ role, content })),
    tools: toolSpecs?.map(({ name }) => name),
  };
}

async function* journaledStream(
  { bridge, written }: Run,
  model: Model,
  messages: Message[],
  options: StreamOptions = {},
): AsyncGenerator<ModelStreamEvent> {
  const call = options.toolSpecs && loopCalls.get(options.toolSpecs);
  if (call) call.isJournaled = true;
  const cancelSignal = AbortSignal.any([currentTurn().signal, options.cancelSignal ?? bridge.signal]);
  let isLive = false;
  const reply = yield* relay((emit: (event: ModelStreamEvent) => void) =>
    bridge.callModel({
      model: {
        id: model.modelId ?? 'unknown',
        ...(model instanceof BedrockModel && { provider: 'aws.bedrock' }),
      },
      input: () => inputOf(messages, options),
      key: call ? '' : keyOf(messages),
      // A model that calls another is one call.
      run: (write) =>
        withRun(undefined, async () => {
          isLive = true;
          const events: ModelStreamEvent[] = [];
          const stream = model.stream(sendable(messages), { ...options, cancelSignal });
          for await (const event of mended(stream)) {
            if (call?.streams) write(textIn(event));
            keep(events, event);
            emit(event);
          }
          if (endedEarly(events)) throw new Error("The model's reply ended early.");
          return { reply: events, usage: usageIn(events, model) };
        }),
    }),
  );
  if (call?.streams) written.push(reply.map(textIn).join(''));
  if (!isLive) yield* reply.map(revived);
}

/** Changes nothing for a model that is called outside `fromStrands`. */
export function wrapModels(): void {
  if (isWrapped) return;
  isWrapped = true;
  const aggregate = Reflect.get(Model.prototype, 'streamAggregated');
  Model.prototype.streamAggregated = function (this: Model, ...request) {
    const run = currentRun();
    if (!run) return aggregate.apply(this, request);
    const stream: Model['stream'] = (...given) => journaledStream(run, this, ...given);
    return aggregate.apply(Object.create(this, { stream: { value: stream } }) as Model, request);
  };
}

export function journalModelCalls(agent: Agent): void {
  agent.addMiddleware(InvokeModelStage, async function* (context, next) {
    const run = currentRun();
    if (!run) return yield* next(context);
    const { modelId } = context.model;
    if (!(context.model instanceof Model)) {
      throw run.bridge.stopWith(
        setupError(
          `fromStrands cannot journal the model ${modelId}: it does not extend the Model of this copy of ` +
            '@strands-agents/sdk. Run `npm dedupe`, so that there is one copy.',
        ),
      );
    }
    const toolSpecs = [...context.toolSpecs];
    const streams = agent === run.agent && !toolSpecs.some(({ name }) => name === STRUCTURED_OUTPUT);
    const call: LoopCall = { streams };
    loopCalls.set(toolSpecs, call);
    const result = yield* next({ ...context, toolSpecs });
    if (!call.isJournaled) {
      warnOnce(
        `The model ${modelId} replaces streamAggregated, so fromStrands neither journals nor counts its calls. ` +
          'After a crash or a pause its tools may run again. Implement stream instead.',
      );
    }
    return result;
  });
}
