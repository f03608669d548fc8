// Makes each tool call a step. The step is the tool alone: the user's hooks and middleware stay around it.
import {
  type Agent,
  ExecuteToolStage,
  type Tool,
  type ToolContext,
  type ToolResultBlock,
  type ToolStreamEvent,
} from '@strands-agents/sdk';
import type { ToolSpec, Turn } from 'a2a-cdk/runtime';
import { setupError } from '../shared/warn.ts';
import { applyChanges, type Changes, changesBetween } from './app-state.ts';
import { STRUCTURED_OUTPUT } from './internals.ts';
import { withInterrupts } from './interrupts.ts';
import { relay } from './relay.ts';
import { currentRun, type Run, withRun } from './run.ts';
import { inWords, type SavedContent, split, toResultBlock } from './tool-results.ts';

type Emit = (event: ToolStreamEvent) => void;

interface Call {
  tool: Tool;
  context: ToolContext;
  /** Whether all that the tool does is journaled, so that it may start again. */
  isResumable: boolean;
}

interface Details {
  content?: SavedContent;
  /** What the call took over from other turns' `appState`. */
  news: Changes;
  /** What the call changed in it. */
  changes: Changes;
}

const kitTools = new WeakSet<Tool>();

async function resultOf(tool: Tool, context: ToolContext, emit: Emit): Promise<ToolResultBlock> {
  const stream = tool.stream(context);
  let next = await stream.next();
  for (; !next.done; next = await stream.next()) emit(next.value);
  if (!next.value) throw new Error(`Tool '${tool.name}' did not return a result`);
  return next.value;
}

async function callTool(
  run: Run,
  { tool, context, isResumable }: Call,
  emit: Emit,
): Promise<ToolResultBlock> {
  const { toolUseId: id, input } = context.toolUse;
  const { appState } = context.agent;
  // Strands resets the state of an agent that serves as a tool.
  const state = context.agent === run.agent ? run.state : undefined;
  const live: { details?: Details; error?: Error } = {};

  const work = async (turn: Turn): Promise<unknown> => {
    const news = state?.news() ?? [];
    state?.adopt(news);
    const before = appState.getAll();
    const changes = (): Changes => changesBetween(before, appState.getAll());
    // Strands' signal also aborts when a call beside this one pauses, and this one must then finish.
    const cancel = new AbortController();
    const onCancel = (): unknown => run.bridge.signal.aborted || cancel.abort(context.cancelSignal.reason);
    context.cancelSignal.addEventListener('abort', onCancel);
    const cancelSignal = AbortSignal.any([turn.signal, cancel.signal]);
    const result = await withInterrupts(turn, context, async (interrupt) => {
      try {
        const block = await withRun(run, () => resultOf(tool, { ...context, cancelSignal, interrupt }, emit));
        if (block.status === 'success') return block;
        live.error = block.error;
        throw new Error(inWords(block.content), { cause: block.error });
      } catch (error) {
        // Only a success has details.
        if (!turn.signal.aborted) await state?.write(changes());
        throw error;
      } finally {
        context.cancelSignal.removeEventListener('abort', onCancel);
      }
    });
    const { value, files, content } = split(result);
    for (const file of files) turn.show(file);
    live.details = { content, news, changes: changes() };
    return value;
  };

  await state?.save(`before ${id}`);
  // The agent's hooks run in here too, and may call a model where no step is allowed.
  const result = await withRun(undefined, () =>
    run.bridge.callTool({
      name: tool.name,
      id,
      input,
      run: work,
      details: () => live.details,
      ...(isResumable && { idempotent: true }),
    }),
  );
  const saved = result.details as Details | undefined;
  if (saved && !live.details) {
    state?.adopt(saved.news);
    applyChanges(appState, saved.changes);
  }
  await state?.save(`after ${id}`, (saved ?? live.details)?.changes ?? []);
  return toResultBlock(id, result, { content: saved?.content, error: live.error });
}

/** `isResumable` is asked before each call. */
export function journalToolCalls(agent: Agent, isResumable: (tool: Tool) => boolean): void {
  agent.addMiddleware(ExecuteToolStage, async function* (stage, next) {
    const run = currentRun();
    const { tool } = stage;
    // Structured output only checks its input.
    if (!run || !tool || kitTools.has(tool) || tool.name === STRUCTURED_OUTPUT) return yield* next(stage);
    const { name, description, toolSpec } = tool;
    const stream: Tool['stream'] = (context) =>
      relay((emit: Emit) => callTool(run, { tool, context, isResumable: isResumable(tool) }, emit));
    return yield* next({ ...stage, tool: { name, description, toolSpec, stream } });
  });
}

/** Offers the tools of `defineAgent` to the model. */
export function addKitTools({ agent, bridge, state }: Run, specs: ToolSpec[]): void {
  const plain = (name: string): string => name.replaceAll('-', '_');
  const taken = new Set(agent.tools.map(({ name }) => plain(name)));
  for (const { name, description: given, inputSchema } of specs) {
    if (taken.has(plain(name)))
      throw setupError(`The agent and fromStrands both have a tool named ${name}. Rename one of the two.`);
    const description = given.trim() || name;
    const stream: Tool['stream'] = ({ toolUse: { toolUseId: id, input } }) =>
      relay(async () => {
        await state.save(`before ${id}`);
        return toResultBlock(id, await withRun(undefined, () => bridge.callTool({ name, id, input })));
      });
    const tool: Tool = { name, description, toolSpec: { name, description, inputSchema }, stream };
    kitTools.add(tool);
    agent.toolRegistry.add(tool);
  }
}
