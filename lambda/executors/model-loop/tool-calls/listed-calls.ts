// The tool calls that the result of `invoke` lists, in the order in which they began.
import { shorten } from '../../../core/text.ts';
import { keptInput } from '../../../turn/pauses.ts';
import type { Call, CallResult } from '../../../turn/session/session-data.ts';
import type { TurnRun } from '../../../turn/turn-run.ts';
import { loopToolNames } from '../loop-tool-names.ts';

// The list is in the session, and so in each of its saves.
const MAX_LISTED_CALLS = 1000;
const MAX_LISTED_CHARACTERS = 2000;

export function listCall({ channel, checkpoint, instance }: TurnRun, call: Call, result: CallResult): void {
  if (!channel.listsToolCalls || loopToolNames(instance.behavior).includes(call.name)) return;
  const listed = (checkpoint.toolCalls ??= []);
  const found = listed.findLastIndex(({ id }) => id === call.id);
  const index = found < 0 ? listed.length : found;
  if (index >= MAX_LISTED_CALLS) return;
  const [first] = result.content;
  const text = shorten(first?.type === 'text' ? first.text : '', MAX_LISTED_CHARACTERS);
  listed[index] = { id: call.id, name: call.name, input: keptInput(call), outcome: result.outcome, text };
}
