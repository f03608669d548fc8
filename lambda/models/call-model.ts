import { ModelError, type ModelReply, type ModelRequest, type ToolSpec } from '../core/contracts/model.ts';
import { log } from '../telemetry/log.ts';
import { tellOfLeftOut } from '../turn/notes.ts';
import type { TurnRun } from '../turn/turn-run.ts';
import { type Conversation, plainerForms, shorterForms, withoutUnchecked } from './fallbacks.ts';
import { repair } from './history.ts';
import { loadMedia } from './load-media.ts';
import { ModelRetries } from './retries.ts';
import { streamOnce } from './stream-once.ts';
import { forgetSummary, keepForSummary, summaryMessages } from './summary.ts';

export interface ModelCallHooks {
  beforeModel(request: ModelRequest): Promise<ModelRequest>;
  afterModel(reply: ModelReply): Promise<void>;
  /** A reply that `afterModel` has yet to let through. It stands in for the call. */
  readonly heldReply: ModelReply | undefined;
}

interface ModelStep {
  hooks: ModelCallHooks;
  /** Asked before each attempt, since the model may refuse a tool. */
  toolSpecs(): ToolSpec[];
  onText(text: string): void;
  /** The text so far is withdrawn. */
  onRetry(): void;
}

/** One step's model call, with retries. A reduced history is kept only if the model then accepts it. */
export async function callModel(run: TurnRun, step: ModelStep): Promise<ModelReply> {
  const { session, checkpoint, signal } = run;
  const { systemPrompt } = run.instance.behavior;
  const { hooks } = step;
  const { heldReply } = hooks;
  if (heldReply) return hooks.afterModel(heldReply).then(() => heldReply);
  const { messages } = session.data;
  let conversation: Conversation = {
    earlier: messages.slice(0, checkpoint.firstMessage),
    current: messages.slice(checkpoint.firstMessage),
  };
  const fallbacks = { 'too-long': shorterForms(conversation), 'invalid-content': plainerForms(conversation) };
  const refused = new Set<string>();
  const textOf = ({ earlier, current }: Conversation): string => JSON.stringify([earlier, current]);
  const retries = new ModelRetries(run);
  let wasTooLong = false;
  let summary = (session.data.isSummaryNew ? 'suspect' : 'cleared') as 'suspect' | 'left-out' | 'cleared';
  /** After a refusal, whether to try once without a summary that the model has never accepted. */
  const doubtSummary = (): boolean =>
    (summary = summary === 'suspect' ? 'left-out' : 'cleared') === 'left-out';

  for (;;) {
    run.budget.checkTokens();
    const whole = [...conversation.earlier, ...conversation.current];
    const proposed = {
      systemPrompt,
      messages: await loadMedia(
        session,
        repair([...(summary === 'left-out' ? [] : summaryMessages(session.data)), ...whole]),
      ),
      tools: step.toolSpecs(),
      signal,
    };
    const request = await hooks.beforeModel(proposed);
    signal.throwIfAborted();
    try {
      const reply = await streamOnce(run, request, (text) => step.onText(text));
      const isFiltered = reply.stopReason === 'filtered';
      const checked = isFiltered && (doubtSummary() ? conversation : withoutUnchecked(conversation));
      if (checked) {
        step.onRetry();
        conversation = checked;
        continue;
      }
      await hooks.afterModel(reply);
      signal.throwIfAborted();
      if (wasTooLong)
        keepForSummary(run, messages.slice(0, checkpoint.firstMessage - conversation.earlier.length));
      if (summary === 'left-out') forgetSummary(session.data);
      if (!isFiltered) delete session.data.isSummaryNew;
      session.data.messages = whole;
      checkpoint.firstMessage = conversation.earlier.length;
      delete checkpoint.throttledMs;
      tellOfLeftOut(checkpoint, conversation.leftOut ?? []);
      return reply;
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof ModelError)) throw error;
      step.onRetry();
      if (error.tool && run.instance.leaveOut(error.tool, error)) continue;
      if (error.kind === 'fatal') throw error;
      if (error.kind === 'transient' || error.kind === 'throttled') {
        await retries.waitAfter(error);
      } else if (error.kind === 'too-long' || !doubtSummary()) {
        wasTooLong = error.kind === 'too-long';
        do {
          refused.add(textOf(conversation));
          const next = fallbacks[error.kind].next();
          if (next.done) throw error;
          conversation = next.value;
        } while (refused.has(textOf(conversation)));
      }
      log.warn('Calling the model again', { reason: error.kind, error });
    }
  }
}
