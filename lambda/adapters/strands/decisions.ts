// Hooks and middleware run again on a rerun, and may then decide otherwise. A call that they had stopped would run
// behind the model's back, or a finished one would look undone. So every call gets a saved outcome, also one that
// never reached its tool, and retries are saved too.
import {
  AfterModelCallEvent,
  AfterToolCallEvent,
  type Agent,
  MessageAddedEvent,
  ModelMessageEvent,
  TextBlock,
  ToolResultBlock,
} from '@strands-agents/sdk';
import { currentTurn } from 'a2a-cdk/runtime';
import { STRUCTURED_OUTPUT } from './internals.ts';
import { isUnapproved } from './interrupts.ts';
import { FIRST, LAST, ownHook, type Progress, progressOf } from './progress.ts';
import { readStored, writeStored } from './stored.ts';
import { callWithoutTool, type ToolUse } from './tool-call.ts';
import { RAN } from './tool-results.ts';

/** Saved only for a pass with a failure or a retry, which spares the usual call a write. */
interface Pass {
  attempts: number;
  /** Undefined until the pass has ended. */
  retry?: boolean;
}

const UNAPPROVED = 'Not run: the caller did not approve this call.';

const keyOf = (progress: Progress, id: string): string =>
  `pass ${progress.replies} ${progress.of(id).passes} ${id}`;
const savedPass = (progress: Progress, id: string): Pass | undefined =>
  readStored(currentTurn().checkpoint, keyOf(progress, id));
const savePass = (progress: Progress, id: string, pass: Pass): Promise<void> =>
  writeStored(currentTurn().checkpoint, keyOf(progress, id), pass);
const saying = (toolUseId: string, status: ToolResultBlock['status'], text: string): ToolResultBlock =>
  new ToolResultBlock({ toolUseId, status, content: [new TextBlock(text)] });

/** For a call that has passed its hooks and middleware. `call` makes it, unless an earlier decision stands against that. */
export async function attempt(
  agent: Agent,
  toolUse: ToolUse,
  call: () => Promise<ToolResultBlock>,
): Promise<ToolResultBlock> {
  const { toolUseId: id } = toolUse;
  const progress = progressOf(agent);
  const { attempts } = progress.of(id);
  const saved = savedPass(progress, id);
  if (attempts.length >= (saved?.attempts ?? 1)) {
    if (saved?.retry !== undefined) return attempts.at(-1)!;
    await savePass(progress, id, { attempts: attempts.length + 1 });
  }
  const result = (await isUnapproved(progress, id))
    ? await callWithoutTool(agent, toolUse, saying(id, 'error', UNAPPROVED))
    : await call();
  attempts.push(result);
  return result;
}

export function keepDecisions(agent: Agent): void {
  const countReply = ownHook<ModelMessageEvent>(agent, (_, progress) => progress.nextReply());
  agent.addHook(ModelMessageEvent, countReply, FIRST);

  const keepDiscarded = ownHook<AfterModelCallEvent>(agent, async (event, { replies }) => {
    const [{ checkpoint }, name] = [currentTurn(), `discarded ${replies}`];
    if (!event.stopData) return;
    if (readStored(checkpoint, name)) event.retry = true;
    else if (event.retry) await writeStored(checkpoint, name, true);
  });
  agent.addHook(AfterModelCallEvent, keepDiscarded, LAST);

  // Ahead of the user's hooks, which then treat a saved result as they did the first time.
  const catchUp = ownHook<AfterToolCallEvent>(agent, async (event, progress) => {
    const { toolUse, result } = event;
    if (toolUse.name === STRUCTURED_OUTPUT) return;
    const { attempts } = progress.of(toolUse.toolUseId);
    const count = savedPass(progress, toolUse.toolUseId)?.attempts ?? 1;
    while (attempts.length < count)
      attempts.push((event.result = await callWithoutTool(agent, toolUse, result)));
  });
  agent.addHook(AfterToolCallEvent, catchUp, FIRST);

  const endPass = ownHook<AfterToolCallEvent>(agent, async (event, progress) => {
    const { toolUseId: id } = event.toolUse;
    const call = progress.of(id);
    const { length: attempts } = call.attempts;
    const earlier = savedPass(progress, id)?.retry;
    if (earlier !== undefined) event.retry = earlier;
    else if (event.retry || attempts > 1 || call.attempts[0]?.status === 'error')
      await savePass(progress, id, { attempts, retry: Boolean(event.retry) });
    Object.assign(call, { passes: call.passes + 1, attempts: [] });
  });
  agent.addHook(AfterToolCallEvent, endPass, LAST);

  // A batch that was canceled, and middleware that threw, end their calls with no AfterToolCallEvent.
  const settleRest = ownHook<MessageAddedEvent>(agent, async ({ message: { content } }, progress) => {
    // A direct call through `agent.tool` adds such a message too.
    if (progress.replies === 0) return;
    for (const [index, block] of content.entries()) {
      if (block.type !== 'toolResultBlock') continue;
      const { toolUseId: id } = block;
      const toolUse = agent.messages
        .at(-2)
        ?.content.find((each) => each.type === 'toolUseBlock' && each.toolUseId === id) as
        | ToolUse
        | undefined;
      const { passes, attempts } = progress.of(id);
      if (!toolUse || toolUse.name === STRUCTURED_OUTPUT || passes > 0) continue;
      const result = attempts.at(-1) ?? (await callWithoutTool(agent, toolUse, block));
      // The output has not passed the user's hooks, which may be there to redact it.
      content[index] =
        result.status === 'error' ? result : saying(id, 'success', `${RAN} Its output is withheld.`);
    }
  });
  agent.addHook(MessageAddedEvent, settleRest, FIRST);
}
