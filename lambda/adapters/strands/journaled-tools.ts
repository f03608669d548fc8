// Makes each tool call a step. The step is the tool alone: the user's hooks and middleware stay around it.
import { type Agent, ExecuteToolStage, type Tool } from '@strands-agents/sdk';
import type { ToolSpec } from 'a2a-cdk/runtime';
import { setupError } from '../shared/warn.ts';
import { attempt } from './decisions.ts';
import { STRUCTURED_OUTPUT } from './internals.ts';
import { relay } from './relay.ts';
import { currentRun, type Run, withRun } from './run.ts';
import { callTool, type Emit, resultOf } from './tool-call.ts';
import { toResultBlock } from './tool-results.ts';

/** Their calls are steps already. */
const kitTools = new WeakSet<Tool>();

/** `isResumable` is asked before each call, and says whether all that the tool does is journaled. */
export function journalToolCalls(agent: Agent, isResumable: (tool: Tool) => boolean): void {
  agent.addMiddleware(ExecuteToolStage, async function* (stage, next) {
    const { tool, toolUse } = stage;
    // Structured output only checks its input.
    if (!currentRun() || !tool || tool.name === STRUCTURED_OUTPUT) return yield* next(stage);
    const { name, description, toolSpec } = tool;
    // A call is saved under the name that was called. A tool that a hook put in its place is not the one that is listed.
    const unlessSwapped = name === toolUse.name ? undefined : false;
    const stream: Tool['stream'] = (context) =>
      relay((emit: Emit) =>
        attempt(agent, toolUse, () =>
          kitTools.has(tool)
            ? resultOf(tool, context, emit)
            : callTool(tool, context, emit, isResumable(tool) || unlessSwapped),
        ),
      );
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
        const result = await withRun(undefined, () => bridge.callTool({ name, id, input }));
        // As in the kit's own loop, the model gets the text, whose length is limited.
        return toResultBlock(id, { ...result, value: undefined });
      });
    const tool: Tool = { name, description, toolSpec: { name, description, inputSchema }, stream };
    kitTools.add(tool);
    agent.toolRegistry.add(tool);
  }
}
