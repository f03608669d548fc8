// `turn.history`.
import type { HistoryOptions } from '../../core/contracts/agent-access.ts';
import type { ModelMessage } from '../../core/contracts/model.ts';
import { misuse } from '../../core/errors.ts';
import { type OptionNames, unknownOptionIn } from '../../core/known-options.ts';
import {
  mapBlocks,
  mediaIn,
  newestExchanges,
  repair,
  textBlock,
  textFilesIn,
  withoutFiles,
  withoutToolCalls,
} from '../../models/history.ts';
import { loadMedia } from '../../models/load-media.ts';
import { forgetSummary, keepForSummary, summarize, summaryMessages } from '../../models/summary.ts';
import type { SavedMedia, SavedMessage } from '../../turn/session/session-data.ts';
import type { DurableCall } from '../../turn/steps/durable-call.ts';
import { transcriptOf } from './transcript.ts';

const OPTIONS: OptionNames<HistoryOptions> = { maxTokens: true, without: true, keep: true };
const KINDS = ['documents', 'images', 'tools'];

function problemWith(call: DurableCall, options: HistoryOptions): string | undefined {
  const { maxTokens = 0, without = [], keep } = options;
  if (!(maxTokens >= 0)) return 'turn.history takes a number from 0 up as maxTokens.';
  if (!Array.isArray(without) || without.some((kind) => !KINDS.includes(kind)))
    return `turn.history takes a list of ${KINDS.join(', ')} as without.`;
  if (keep && !transcriptOf(call)) return 'Only execute may give turn.history the option keep.';
  return unknownOptionIn('turn.history', options, OPTIONS);
}

function plainer(messages: SavedMessage[], { without = [] }: HistoryOptions): SavedMessage[] {
  const texts = new Set(textFilesIn(messages));
  const files = mediaIn(messages).filter((file) => !texts.has(file) && without.includes(`${file.type}s`));
  const changed = withoutFiles(messages, files, 'the model could not read it').messages;
  return without.includes('tools') ? withoutToolCalls(changed) : changed;
}

export async function readHistory(call: DurableCall, options: HistoryOptions): Promise<ModelMessage[]> {
  const problem = problemWith(call, options);
  if (problem) throw misuse(new TypeError(problem));
  const { maxTokens = Infinity, keep } = options;
  const { run } = call;
  const { session, checkpoint } = run;
  const { data } = session;
  const transcript = transcriptOf(call);
  if (transcript) transcript.isRead = true;
  await summarize(run);

  const origin = checkpoint.calls[0]?.origin ?? run.request.id;
  const earlier = run.instance.behavior.execute
    ? data.messages.filter((message) => message.origin !== origin)
    : data.messages.slice(0, checkpoint.firstMessage);
  const wanted = plainer(newestExchanges(earlier, maxTokens), options);
  if (keep) {
    if (maxTokens === 0) forgetSummary(data);
    else keepForSummary(run, earlier.slice(0, earlier.length - wanted.length));
    data.messages = [...wanted, ...data.messages.filter((message) => message.origin === origin)];
    await session.save();
  }

  // Reasoning is signed for one model, which need not be the one that reads this.
  const messages = mapBlocks<SavedMedia>(
    [...(maxTokens > 0 ? summaryMessages(data) : []), ...wanted],
    (block) => (block.type === 'reasoning' ? [] : [block]),
  );
  if (messages.length === 0) return [];
  if (messages.at(-1)?.role === 'user')
    messages.push({ role: 'assistant', content: [textBlock('(no reply)')] });
  return loadMedia(session, repair(messages).slice(0, -1));
}
