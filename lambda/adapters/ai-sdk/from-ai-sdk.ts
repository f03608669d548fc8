import { type ModelMessage, type Output, RetryError, type streamText, ToolLoopAgent, type ToolSet } from 'ai';
import type { Awaitable, Content, Json, Part, ToolSpec, Turn } from 'a2a-cdk/runtime';
import { Bridge } from '../shared/bridge.ts';
import { CallIds } from '../shared/call-ids.ts';
import { type AdapterOptions, checkOptions } from '../shared/options.ts';
import { setupError, warnOnce } from '../shared/warn.ts';
import { Approvals, decide } from './approvals.ts';
import { journaledModel } from './journaled-model.ts';
import { journaledTools } from './journaled-tools.ts';
import { toPrompt } from './model-prompt.ts';
import type { Run } from './tool-results.ts';

/** The options of `streamText`, without those that the turn supplies. */
export type AiSdkSettings<Tools extends ToolSet = ToolSet> = Omit<
  Parameters<typeof streamText<Tools>>[0],
  'prompt' | 'messages' | 'abortSignal'
>;

/** What `fromAiSdk` runs: the options of `streamText`, or a `ToolLoopAgent`. */
export type AiSdkAgent<Tools extends ToolSet = ToolSet> =
  | AiSdkSettings<Tools>
  | Pick<ToolLoopAgent<never, Tools>, 'version' | 'tools'>;

type Agent = ToolLoopAgent<never, ToolSet, Record<string, unknown>, Output.Output>;
type Settings = Agent['settings'] & Pick<AiSdkSettings, 'experimental_transform'>;

/** As in the kit's own loop. */
const MAX_PARALLEL_CALLS = 32;

/** `streamText` would stop at its first tool call. That is right only where the model cannot do anything else. */
function defaultStop({ toolChoice = 'auto' }: Partial<Settings> = {}): () => boolean {
  return () => toolChoice !== 'auto';
}

function settingsOf(given: object): Settings {
  const isAgent = 'stream' in Object(given);
  const settings = isAgent
    ? (given as { settings?: Settings }).settings
    : { stopWhen: defaultStop(given), ...given };
  if (!settings || !('model' in settings))
    throw setupError(
      "fromAiSdk takes streamText's options, with a model, or a ToolLoopAgent. It cannot journal another kind of agent.",
    );
  const supplied = ['prompt', 'messages', 'abortSignal'].find((name) => name in settings);
  if (supplied)
    throw setupError(
      `fromAiSdk supplies ${supplied} itself, so remove it. Standing text goes in instructions.`,
    );
  return settings as Settings;
}

/** Runs an agent written with the Vercel AI SDK as an `execute`. Give a function to build it for each turn. */
export function fromAiSdk<Tools extends ToolSet>(
  agent: AiSdkAgent<Tools> | ((turn: Turn) => Awaitable<AiSdkAgent<Tools>>),
  options: AdapterOptions = {},
): (turn: Turn) => Promise<Content | void> {
  checkOptions('fromAiSdk', options);
  if (typeof agent !== 'function') settingsOf(agent);
  return async (turn) => {
    const settings = settingsOf(typeof agent === 'function' ? await agent(turn) : agent);
    const unknown = options.idempotent?.find((name) => !Object.hasOwn(settings.tools ?? {}, name));
    if (unknown) warnOnce(`fromAiSdk's idempotent names ${unknown}, which is none of its tools.`);
    return Bridge.run(turn, options, (bridge) => converse(bridge, settings));
  };
}

/** Wraps what a call will really use, which `prepareCall` and `prepareStep` may choose. */
function journaledAgent(settings: Settings, run: Run, specs: ToolSpec[]): Agent {
  return new ToolLoopAgent({
    // The default prints the whole request, with the caller's words.
    onError: () => {},
    toolCallConcurrency: MAX_PARALLEL_CALLS,
    ...settings,
    async prepareCall(given) {
      const call = ((await settings.prepareCall?.(given)) ?? given) as unknown as Settings;
      const { model, tools = {}, prepareStep, activeTools } = call;
      const approvals = new Approvals(call.toolApproval);
      run.isStructured = call.output !== undefined && call.output.name !== 'text';
      run.streams &&= !run.isStructured;
      return {
        ...call,
        model: journaledModel(model, run),
        tools: journaledTools(run, approvals, tools, specs),
        activeTools: activeTools && [...activeTools, ...specs.map(({ name }) => name)],
        toolApproval: approvals.forSdk,
        prepareStep:
          prepareStep &&
          (async (step: Parameters<typeof prepareStep>[0]) => {
            const changes = await prepareStep({ ...step, model });
            return changes?.model ? { ...changes, model: journaledModel(changes.model, run) } : changes;
          }),
      } as never;
    },
  });
}

async function converse(bridge: Bridge, settings: Settings): Promise<Content | void> {
  const { turn, conversation } = bridge;
  const { experimental_transform, model } = settings;
  const history = await conversation.history();
  history.push({ role: 'user', content: await conversation.message() });
  const messages: ModelMessage[] = toPrompt(history, typeof model === 'string' ? model : model.modelId);
  // A transform may hold text back, so the caller gets only what has passed it.
  const streams = !experimental_transform;
  const run: Run = {
    bridge,
    streams,
    callIds: new CallIds(),
    unexecuted: new Map(),
    restored: new Map(),
    shown: new Map(),
  };
  const agent = journaledAgent(settings, run, await turn.listTools());
  const texts: string[] = [];

  for (;;) {
    const result = await agent.stream({ messages, abortSignal: bridge.signal, experimental_transform });
    for await (const part of result.fullStream) {
      if (part.type === 'error') throw RetryError.isInstance(part.error) ? part.error.lastError : part.error;
      if (part.type === 'abort')
        throw Object.assign(new Error('The AI SDK stopped the call.'), { name: 'TimeoutError' });
    }
    const steps = await result.steps;
    const last = steps.at(-1)!;
    if (last.finishReason === 'content-filter') turn.reject('A content filter stopped the answer.');
    if (last.finishReason === 'length')
      await turn.progress("The answer was cut off at the model's output limit.");
    texts.push(...steps.map(({ text }) => text).filter(Boolean));
    for (const { mediaType, uint8Array: raw } of steps.flatMap(({ files }) => files))
      await turn.publish({ parts: [{ raw, mediaType }] });

    const decisions = await decide(turn, last);
    if (decisions) {
      messages.push(...(await result.responseMessages), decisions);
      continue;
    }
    if (run.isStructured) return [dataPart(await result.output)];
    // A tool with no `execute` ends the loop, and its input is how such an agent answers.
    const open = last.toolCalls.filter((call) => !call.invalid && run.unexecuted.has(call.toolCallId));
    if (open.length > 0 && last.finishReason === 'tool-calls')
      return open.map(({ input }) => dataPart(input));
    return run.streams ? undefined : texts.join('\n\n');
  }
}

function dataPart(value: unknown): Part {
  return { data: JSON.parse(JSON.stringify(value) ?? 'null') as Json, mediaType: 'application/json' };
}
