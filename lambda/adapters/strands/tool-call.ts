// One tool call as a step, with what it did to `appState`.
import type { Tool, ToolContext, ToolResultBlock, ToolStreamEvent } from '@strands-agents/sdk';
import type { Turn } from 'a2a-cdk/runtime';
import { applyChanges, type Changes, changesBetween } from './app-state.ts';
import { withInterrupts } from './interrupts.ts';
import { currentRun, withRun } from './run.ts';
import { inWords, orUnreadable, type SavedContent, split, toResultBlock } from './tool-results.ts';

export type Emit = (event: ToolStreamEvent) => void;
export type ToolUse = ToolContext['toolUse'];

interface Call {
  agent: ToolContext['agent'];
  toolUse: ToolUse;
  result: (turn: Turn) => Promise<ToolResultBlock>;
  /** By default, as the adapter's options say. */
  idempotent?: boolean;
  /** Why the call does not run. */
  refusal?: ToolResultBlock;
}

interface Details {
  content?: SavedContent;
  /** What the call took over from other turns' `appState`. */
  news: Changes;
  /** What the call changed in it. */
  changes: Changes;
}

async function call({ agent, toolUse, result, idempotent, refusal }: Call): Promise<ToolResultBlock> {
  const run = currentRun()!;
  const { name, toolUseId: id, input } = toolUse;
  const { appState } = agent;
  // Strands resets the state of an agent that serves as a tool.
  const state = agent === run.agent ? run.state : undefined;
  const live: { details?: Details; error?: Error } = {};
  const fail = ({ content, error }: ToolResultBlock): never => {
    live.error = error;
    throw new Error(inWords(content), { cause: error });
  };

  const work = async (turn: Turn): Promise<unknown> => {
    const news = state?.news() ?? [];
    state?.adopt(news);
    const before = appState.getAll();
    const changes = (): Changes => changesBetween(before, appState.getAll());
    try {
      const block = orUnreadable(await withRun(run, () => result(turn)));
      const { value, files, content } = block.status === 'success' ? split(block) : fail(block);
      for (const file of files) turn.show(file);
      live.details = { content, news, changes: changes() };
      return value;
    } catch (error) {
      // Only a success has details.
      if (!turn.signal.aborted) await state?.write(changes());
      throw error;
    }
  };

  await state?.save(`before ${id}`);
  // The agent's hooks run in here too, and may call a model where no step is allowed.
  const ended = await withRun(undefined, () =>
    run.bridge.callTool({
      name,
      id,
      input,
      idempotent,
      run: work,
      details: () => live.details,
      needsApproval: refusal && (() => fail(refusal)),
    }),
  );
  const saved = ended.details as Details | undefined;
  if (saved && !live.details) {
    state?.adopt(saved.news);
    applyChanges(appState, saved.changes);
  }
  await state?.save(`after ${id}`, (saved ?? live.details)?.changes ?? []);
  return toResultBlock(id, ended, { content: saved?.content, error: live.error });
}

export async function resultOf(tool: Tool, context: ToolContext, emit: Emit): Promise<ToolResultBlock> {
  const stream = tool.stream(context);
  let next = await stream.next();
  for (; !next.done; next = await stream.next()) emit(next.value);
  if (!next.value) throw new Error(`Tool '${tool.name}' did not return a result`);
  return next.value;
}

export function callTool(
  tool: Tool,
  context: ToolContext,
  emit: Emit,
  idempotent?: boolean,
): Promise<ToolResultBlock> {
  const { agent, toolUse, cancelSignal: theirs } = context;
  const { signal } = currentRun()!.bridge;
  const result = async (turn: Turn): Promise<ToolResultBlock> => {
    // Strands' signal also aborts when a call beside this one pauses, and this one must then finish.
    const cancel = new AbortController();
    const onCancel = (): unknown => signal.aborted || cancel.abort(theirs.reason);
    theirs.addEventListener('abort', onCancel);
    const cancelSignal = AbortSignal.any([turn.signal, cancel.signal]);
    try {
      return await withInterrupts(turn, context, (interrupt) =>
        resultOf(tool, { ...context, cancelSignal, interrupt }, emit),
      );
    } finally {
      theirs.removeEventListener('abort', onCancel);
    }
  };
  return call({ agent, toolUse, result, idempotent });
}

/** Saves `block` as the call's outcome, unless an earlier run gave it one. Resolves to the one that holds. */
export function callWithoutTool(
  agent: Call['agent'],
  toolUse: ToolUse,
  block: ToolResultBlock,
): Promise<ToolResultBlock> {
  const refusal = block.status === 'error' ? block : undefined;
  return call({ agent, toolUse, result: () => Promise.resolve(block), idempotent: false, refusal });
}
