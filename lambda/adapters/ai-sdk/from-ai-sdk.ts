import {
  type ModelMessage,
  type Output,
  RetryError,
  type StepResult,
  type streamText,
  ToolLoopAgent,
  type ToolSet,
} from 'ai';
import type { Awaitable, Content, Json, Part, ToolSpec, Turn } from 'a2a-cdk/runtime';
import { Bridge } from '../shared/bridge.ts';
import { type AdapterOptions, checkOptions } from '../shared/options.ts';
import { setupError, warnOnce } from '../shared/warn.ts';
import { journaledModel, type ModelJournal } from './journaled-model.ts';
import { journaledRule, journaledTools } from './journaled-tools.ts';
import { toPrompt } from './model-prompt.ts';

/** The options of `streamText`, without those that the turn supplies. */
export type AiSdkSettings<Tools extends ToolSet = ToolSet> = Omit<
  Parameters<typeof streamText<Tools>>[0],
  'prompt' | 'messages' | 'abortSignal'
>;

/** What `fromAiSdk` runs: the options of `streamText`, or a `ToolLoopAgent`. */
export type AiSdkAgent<Tools extends ToolSet = ToolSet> =
  | AiSdkSettings<Tools>
  | Pick<ToolLoopAgent<never, Tools>, 'version' | 'tools'>;

type Settings = ToolLoopAgent<never, ToolSet, Record<string, unknown>, Output.Output>['settings'] &
  Pick<AiSdkSettings, 'experimental_transform'>;

function settingsOf(given: object): Settings {
  const isAgent = 'stream' in Object(given);
  // `streamText` would stop after its first tool call. Here `limits.steps` ends the loop.
  const settings = isAgent
    ? (given as { settings?: Settings }).settings
    : { stopWhen: () => false, ...given };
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
function journaledAgent(
  settings: Settings,
  journal: ModelJournal,
  specs: ToolSpec[],
): ToolLoopAgent<never, ToolSet, Record<string, unknown>, Output.Output> {
  const { bridge } = journal;
  return new ToolLoopAgent({
    // The default prints the whole request, with the caller's words.
    onError: () => {},
    ...settings,
    async prepareCall(given) {
      const call = ((await settings.prepareCall?.(given)) ?? given) as unknown as Settings;
      const { model, tools = {}, toolApproval, prepareStep, activeTools } = call;
      const rules = Object.entries(toolApproval ?? {}).map(([name, rule]) => [
        name,
        journaledRule(bridge, rule),
      ]);
      if (call.output && call.output.name !== 'text') journal.streams = false;
      return {
        ...call,
        model: journaledModel(model, journal),
        tools: journaledTools(journal, tools, specs),
        activeTools: activeTools && [...activeTools, ...specs.map(({ name }) => name)],
        toolApproval:
          typeof toolApproval === 'object' ? Object.fromEntries(rules) : journaledRule(bridge, toolApproval),
        prepareStep:
          prepareStep &&
          (async (step: Parameters<typeof prepareStep>[0]) => {
            const changes = await prepareStep({ ...step, model });
            return changes?.model ? { ...changes, model: journaledModel(changes.model, journal) } : changes;
          }),
      } as never;
    },
  });
}

async function converse(bridge: Bridge, settings: Settings): Promise<Content | void> {
  const { turn } = bridge;
  const [history, content, specs] = [
    await bridge.history(),
    await turn.modelContent(),
    await turn.listTools(),
  ];
  const { experimental_transform } = settings;
  // A transform may hold text back, so the caller gets only what has passed it.
  const journal: ModelJournal = { bridge, streams: !experimental_transform, shown: new Map() };
  const agent = journaledAgent(settings, journal, specs);
  const messages: ModelMessage[] = toPrompt([...history, { role: 'user', content }]);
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
    texts.push(...steps.map(({ text }) => text).filter(Boolean));
    for (const { mediaType, uint8Array: raw } of steps.flatMap(({ files }) => files))
      await turn.publish({ parts: [{ raw, mediaType }] });

    const decisions = await decide(turn, last);
    if (decisions) {
      messages.push(...(await result.responseMessages), decisions);
      continue;
    }
    if (!journal.streams && !experimental_transform) return [dataPart(await result.output)];
    // A tool with no `execute` ends the loop, and its input is how such an agent answers.
    const answered = new Set(
      last.content.flatMap((part) => (/^tool-(result|error|approval)/.test(part.type) ? callIdOf(part) : [])),
    );
    const open = last.toolCalls.filter((call) => !call.providerExecuted && !answered.has(call.toolCallId));
    if (open.length > 0 && last.finishReason === 'tool-calls')
      return open.map(({ input }) => dataPart(input));
    return journal.streams ? undefined : texts.join('\n\n');
  }
}

function callIdOf(part: object): string[] {
  const { toolCallId, toolCall } = part as { toolCallId?: string; toolCall?: { toolCallId: string } };
  return [toolCallId ?? toolCall?.toolCallId ?? ''];
}

function dataPart(value: unknown): Part {
  return { data: JSON.parse(JSON.stringify(value) ?? 'null') as Json, mediaType: 'application/json' };
}

/** Asks the caller about each call that waits for approval. Undefined if none does. */
async function decide(turn: Turn, { content }: StepResult<ToolSet>): Promise<ModelMessage | undefined> {
  const responses = [];
  for (const part of content) {
    if (part.type !== 'tool-approval-request' || part.isAutomatic) continue;
    const { approvalId, toolCall } = part;
    const approved = await turn.approve(toolCall.toolName, toolCall.input);
    const reason = approved ? undefined : 'Not run: the caller declined this call.';
    const { providerExecuted } = toolCall;
    responses.push({
      type: 'tool-approval-response' as const,
      approvalId,
      approved,
      reason,
      providerExecuted,
    });
  }
  return responses.length > 0 ? { role: 'tool', content: responses } : undefined;
}
