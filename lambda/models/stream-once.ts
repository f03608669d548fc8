import { ModelError, type ModelReply, type ModelRequest } from '../core/contracts/model.ts';
import { devHooks } from '../telemetry/dev-hooks.ts';
import { reportUsage, withModelSpan } from '../telemetry/model-span.ts';
import type { TurnRun } from '../turn/turn-run.ts';

/** One attempt at a model call, in its span, and counted against the turn's tokens. */
export async function streamOnce(
  run: TurnRun,
  request: ModelRequest,
  onText: (text: string) => void,
): Promise<ModelReply> {
  const { clock, host, instance } = run;
  const startedAt = clock.now();
  const observe = (reply?: ModelReply, error?: unknown): void => {
    const { usage, stopReason, content } = reply ?? {};
    const milliseconds = clock.now() - startedAt;
    const call = { kind: 'model-call', model: instance.model.id, milliseconds, usage, stopReason } as const;
    void host.observe?.(call, { result: content?.filter(({ type }) => type !== 'reasoning'), error });
  };
  try {
    const reply = await streamInSpan(run, request, onText);
    observe(reply);
    return reply;
  } catch (error) {
    observe(undefined, error);
    throw error;
  }
}

function streamInSpan(
  run: TurnRun,
  request: ModelRequest,
  onText: (text: string) => void,
): Promise<ModelReply> {
  const { model } = run.instance;
  const attributes = { 'gen_ai.request.stream': true, 'gen_ai.conversation.id': run.request.contextId };
  return withModelSpan(model, attributes, async (span) => {
    const { systemPrompt: system, messages, tools } = request;
    devHooks()?.note({ input: { system, messages, tools: tools.map(({ name }) => name) } });
    let reply: ModelReply | undefined;
    let firstChunkMs: number | undefined;
    const startedAt = run.clock.now();
    let streamed = 0;
    for await (const event of model.stream(request)) {
      // A reply has been paid for, also if it comes just after a cancel.
      if (event.type !== 'reply') run.signal.throwIfAborted();
      firstChunkMs ??= run.clock.now() - startedAt;
      if (event.type === 'reply') reply = event.reply;
      else if (event.text) {
        streamed += event.text.length;
        run.noteUnreported(event.text.length);
        onText(event.text);
      }
    }
    if (!reply) throw new ModelError('transient', "The model's reply ended early.");
    devHooks()?.note({ result: reply.content });
    run.budget.spend(reply.usage);
    run.noteUnreported(-streamed);
    reportUsage(span, reply.usage);
    run.signal.throwIfAborted();
    span.setAttributes({
      'gen_ai.response.time_to_first_chunk': (firstChunkMs ?? 0) / 1000,
      'gen_ai.response.finish_reasons': [reply.stopReason],
    });
    if (reply.stopReason === 'context-full')
      throw new ModelError('too-long', "The conversation fills the model's window.");
    return reply;
  });
}
