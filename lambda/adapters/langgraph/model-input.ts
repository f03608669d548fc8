import {
  type AIMessage,
  type BaseMessageLike,
  coerceMessageLikeToMessage,
  type ToolMessage,
} from '@langchain/core/messages';
import type { ModelInput } from '../shared/bridge.ts';

/** Each provider's class binds tools in the form of its own API. */
interface BoundTool {
  name?: string;
  type?: string;
  function?: { name?: string };
  toolSpec?: { name?: string };
  functionDeclarations?: BoundTool[];
}

/** A call as the console shows it. A message's metadata is left out, since it can hold a response's headers. */
export function inputOf(prompts: BaseMessageLike[][], options: object): ModelInput {
  const all = prompts.flat().map(coerceMessageLikeToMessage);
  const system = all.filter(({ type }) => type === 'system').map(({ text }) => text);
  const { tools } = options as { tools?: unknown };
  return {
    system: system.join('\n\n') || undefined,
    messages: all
      .filter(({ type }) => type !== 'system')
      .map((message) => {
        const { tool_calls } = message as AIMessage;
        return {
          role: ROLES[message.type] ?? message.type,
          content: message.content,
          tool_calls: tool_calls?.length ? tool_calls : undefined,
          tool_call_id: (message as ToolMessage).tool_call_id,
        };
      }),
    tools: Array.isArray(tools) ? tools.flatMap(namesIn) : undefined,
  };
}

const ROLES: Record<string, string | undefined> = { human: 'user', ai: 'assistant' };

function namesIn(tool: BoundTool | undefined): string[] {
  if (tool?.functionDeclarations) return tool.functionDeclarations.flatMap(namesIn);
  const name = tool?.function?.name ?? tool?.toolSpec?.name ?? tool?.name ?? tool?.type;
  return name ? [name] : [];
}
