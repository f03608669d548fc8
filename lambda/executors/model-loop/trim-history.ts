// Keeps a conversation within `limits.historyTokens`.
import {
  estimateTokens,
  newestExchanges,
  startsExchange,
  textFilesIn,
  tokensIn,
  withoutFiles,
  withShortResults,
} from '../../models/history.ts';
import { keepForSummary } from '../../models/summary.ts';
import { log } from '../../telemetry/log.ts';
import { tellOfLeftOut } from '../../turn/notes.ts';
import type { SavedMedia, SavedMessage } from '../../turn/session/session-data.ts';
import type { TurnRun } from '../../turn/turn-run.ts';

/** Of a text file or a tool's result that is cut. */
export const KEPT_CHARACTERS = 2000;
/** Cutting well below the limit keeps the prompt's start, and so its cache, the same for many turns. */
export const KEPT_SHARE = 0.6;

/** Gives up old text files first, then old turns, and last the bulk of the latest turn. */
export function trimHistory(run: TurnRun): void {
  const { checkpoint, instance } = run;
  const { data } = run.session;
  const { historyTokens } = instance.limits;
  const before = data.messages.length;
  if (estimateTokens(data.messages) <= historyTokens) return;
  const room = historyTokens * KEPT_SHARE;
  const latestStart = Math.max(0, data.messages.findLastIndex(startsExchange));

  /** Cuts these files, in order, until the messages fit. */
  const shrink = (messages: SavedMessage[], files: SavedMedia[]): SavedMessage[] => {
    let excess = estimateTokens(messages) - room;
    const cut = files.filter(({ size }) => {
      if (excess <= 0 || size <= KEPT_CHARACTERS) return false;
      excess -= tokensIn(size - KEPT_CHARACTERS);
      return true;
    });
    const smaller = withoutFiles(messages, cut, 'it is too long to stay in the conversation');
    tellOfLeftOut(checkpoint, smaller.leftOut);
    return smaller.messages;
  };

  let messages = shrink(data.messages, textFilesIn(data.messages.slice(0, latestStart)));
  const isLatestTooLong = (): boolean => estimateTokens(messages.slice(latestStart)) > room;
  if (isLatestTooLong()) messages = withShortResults(messages, KEPT_CHARACTERS);
  if (isLatestTooLong())
    messages = shrink(
      messages,
      textFilesIn(messages).sort((a, b) => b.size - a.size),
    );
  data.messages = newestExchanges(messages, room);
  keepForSummary(run, messages.slice(0, before - data.messages.length));
  log.info('The history was trimmed to limits.historyTokens', {
    droppedMessages: before - data.messages.length,
  });
}
