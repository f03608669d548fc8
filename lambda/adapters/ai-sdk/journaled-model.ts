// A model whose every call is a step. The SDK gets the stream as it comes, up to the first tool call. The rest waits
// until the reply is saved, so that no tool runs for a reply that a crash could lose.
import { type LanguageModel, type LanguageModelMiddleware, gateway, wrapLanguageModel } from 'ai';
import type { Usage } from 'a2a-cdk/runtime';
import { inputOf } from './model-input.ts';
import { endedEarly } from './model-reply.ts';
import { toUsage } from './model-usage.ts';
import { type Run, withSavedResults } from './tool-results.ts';

type WrapStream = NonNullable<LanguageModelMiddleware['wrapStream']>;
type StreamResult = Awaited<ReturnType<WrapStream>>;
type StreamPart = StreamResult['stream'] extends ReadableStream<infer Part> ? Part : never;

/** Adds the part in the form that is saved: as JSON, with the pieces of one text joined. */
function keep(parts: StreamPart[], part: StreamPart): void {
  if (part.type === 'raw' || part.type === 'ping') return;
  const last = parts.at(-1);
  const continues = last?.type === part.type && 'delta' in last && 'delta' in part && last.id === part.id;
  if (continues && !last.providerMetadata && !part.providerMetadata) last.delta += part.delta;
  else if (
    'mediaType' in part &&
    'data' in part &&
    part.data.type === 'data' &&
    typeof part.data.data !== 'string'
  )
    parts.push({ ...part, data: { type: 'data', data: Buffer.from(part.data.data).toString('base64') } });
  else parts.push({ ...part });
}

function revived(part: StreamPart): StreamPart {
  if (part.type === 'response-metadata' && part.timestamp)
    return { ...part, timestamp: new Date(part.timestamp) };
  if ((part.type === 'file' || part.type === 'reasoning-file') && part.data.type === 'url')
    return { ...part, data: { type: 'url', url: new URL(part.data.url) } };
  return part;
}

function journaledStream(
  { bridge, streams, callIds, unexecuted }: Run,
  { doStream, model, params }: Parameters<WrapStream>[0],
): Promise<StreamResult> {
  const opened = Promise.withResolvers<StreamResult>();
  const { readable, writable } = new TransformStream<StreamPart, StreamPart>();
  const writer = writable.getWriter();
  // The SDK stops reading when it is aborted.
  const send = (part: StreamPart): void => void writer.write(part).catch(() => {});
  let held: StreamPart[] | undefined;

  const run = async (
    write: (text: string) => void,
  ): Promise<{ reply: StreamPart[]; usage: Usage | undefined }> => {
    const result = await doStream();
    held = [];
    opened.resolve({ ...result, stream: readable });
    const reply: StreamPart[] = [];
    for await (const part of result.stream) {
      if (part.type === 'error') throw part.error;
      if (part.type === 'text-delta' && streams) write(part.delta);
      if (held.length > 0 || part.type === 'tool-call' || part.type === 'finish') held.push(part);
      else send(part);
      keep(reply, part);
    }
    const finish = reply.findLast((part) => part.type === 'finish');
    if (!finish || endedEarly(finish.finishReason)) throw new Error("The model's reply ended early.");
    const { inputTokens, outputTokens } = finish.usage;
    const isCounted = (inputTokens.total ?? outputTokens.total) !== undefined;
    return { reply, usage: isCounted ? toUsage(finish.usage) : undefined };
  };

  void bridge
    .callModel({ model: { id: model.modelId, provider: model.provider }, input: () => inputOf(params), run })
    .then(
      (reply) => {
        opened.resolve({ stream: readable });
        for (const part of held ?? reply.map(revived)) {
          if (part.type === 'tool-call' && !part.providerExecuted) {
            const toolCallId = callIds.claim(part.toolCallId, true);
            unexecuted.set(toolCallId, part.input);
            send({ ...part, toolCallId });
          } else send(part);
        }
      },
      (error: unknown) => (held ? send({ type: 'error', error }) : opened.reject(error)),
    )
    .then(() => writer.close())
    .catch(() => {});
  return opened.promise;
}

const journaled = new WeakSet<object>();

export function journaledModel(given: LanguageModel, run: Run): LanguageModel {
  const model =
    typeof given === 'string' ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(given) : given;
  if (journaled.has(model)) return model;
  const wrapped = wrapLanguageModel({
    model,
    middleware: {
      transformParams: async ({ params }) => ({
        ...params,
        prompt: await withSavedResults(run, params.prompt),
      }),
      wrapStream: (options) => journaledStream(run, options),
    },
  });
  journaled.add(wrapped);
  return wrapped;
}
