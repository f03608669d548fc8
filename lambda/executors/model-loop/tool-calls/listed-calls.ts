// The tool calls that the result of `invoke` lists.
import { shorten } from '../../../core/text.ts';
import { keptInput } from '../../../turn/pauses.ts';
import type { Call, CallResult, ListedCall } from '../../../turn/session/session-data.ts';
import type { TurnRun } from '../../../turn/turn-run.ts';
import { loopToolNames } from '../loop-tool-names.ts';

const MAX_LISTED_CALLS = 1000;
const MAX_LISTED_CHARACTERS = 2000;

/** Those of `turn.callTool` stay out of the session's saves, since a rerun comes to each again. */
const innerCalls = new WeakMap<TurnRun, ListedCall[]>();

function put(
  list: ListedCall[],
  call: Pick<Call, 'id' | 'name' | 'input'>,
  { outcome, content }: CallResult,
): void {
  const found = list.findLastIndex(({ id }) => id === call.id);
  const index = found < 0 ? list.length : found;
  const text = shorten(content[0]?.type === 'text' ? content[0].text : '', MAX_LISTED_CHARACTERS);
  if (index < MAX_LISTED_CALLS) list[index] = { ...call, outcome, text };
}

/** For each change of a result, so that the loop's calls are in the order in which they began. */
export function listCall({ channel, checkpoint, instance }: TurnRun, call: Call, result: CallResult): void {
  if (!channel.listsToolCalls || call.result || loopToolNames(instance.behavior).includes(call.name)) return;
  put((checkpoint.toolCalls ??= []), { id: call.id, name: call.name, input: keptInput(call) }, result);
}

export function listInnerCall(
  run: TurnRun,
  call: Pick<Call, 'id' | 'name' | 'input'>,
  result: CallResult,
): void {
  if (!run.channel.listsToolCalls) return;
  if (!innerCalls.has(run)) innerCalls.set(run, []);
  put(innerCalls.get(run)!, call, result);
}

export function endedCalls(run: TurnRun): ListedCall[] {
  const listed = [...(run.checkpoint.toolCalls ?? []), ...(innerCalls.get(run) ?? [])];
  return listed.filter(({ outcome }) => outcome).slice(0, MAX_LISTED_CALLS);
}
