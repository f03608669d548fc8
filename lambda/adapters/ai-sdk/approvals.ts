// The SDK's approvals. That of a tool which runs here becomes part of its saved call, so that no later run can decide
// otherwise. Any other ends the SDK's loop, which goes on with the caller's answer.
import type { ModelMessage, StepResult, ToolApprovalConfiguration, ToolApprovalStatus, ToolSet } from 'ai';
import type { Turn } from 'a2a-cdk/runtime';

type Rules = ToolApprovalConfiguration<ToolSet, Record<string, unknown>>;
type Rule = Extract<Rules, (...given: never[]) => unknown>;
type Asked = Parameters<Rule>[0];
type Status = Exclude<ToolApprovalStatus, string | undefined>;

const call = (rule: unknown, ...given: unknown[]): unknown =>
  typeof rule === 'function' ? rule(...given) : rule;

/** In the SDK's order: a rule for all tools, then one for this tool, then the tool's own. */
async function statusOf(rules: Rules | undefined, asked: Asked, context: unknown): Promise<Status> {
  const { toolCall, tools, messages, runtimeContext } = asked;
  const { toolCallId, toolName, input } = toolCall;
  const own: unknown =
    typeof rules === 'object' && Object.hasOwn(rules, toolName) ? rules[toolName] : undefined;
  let status: unknown;
  if (typeof rules === 'function') status = await rules(asked);
  else if (own)
    status = await call(own, input, { toolCallId, messages, toolContext: context, runtimeContext });
  else if (await call(tools?.[toolName]?.needsApproval, input, { toolCallId, messages, context }))
    status = 'user-approval';
  return (typeof status === 'object' ? status : { type: status ?? 'not-applicable' }) as Status;
}

export class Approvals {
  readonly #rules: Rules | undefined;
  readonly #putOff = new Map<string, Asked>();

  constructor(rules: Rules | undefined) {
    this.#rules = rules;
  }

  /** The SDK's `toolApproval`. */
  readonly forSdk: Rule = (asked) => {
    const { toolCallId, toolName, providerExecuted } = asked.toolCall;
    if (providerExecuted || !asked.tools?.[toolName]?.execute)
      return statusOf(this.#rules, asked, (asked.toolsContext as Record<string, unknown>)[toolName]);
    this.#putOff.set(toolCallId, asked);
    return undefined;
  };

  /** Throws the reason if a rule denies the call. */
  async isNeeded(toolCallId: string, context: unknown): Promise<boolean> {
    const asked = this.#putOff.get(toolCallId);
    const status = asked && (await statusOf(this.#rules, asked, context));
    if (status?.type === 'denied')
      throw new Error(`Not run: ${status.reason ?? 'this call is not allowed.'}`);
    return status?.type === 'user-approval';
  }
}

/** Asks the caller about each call on which the SDK's loop stopped. Undefined if there is none. */
export async function decide(
  turn: Turn,
  { content }: StepResult<ToolSet>,
): Promise<ModelMessage | undefined> {
  const responses = [];
  for (const part of content) {
    if (part.type !== 'tool-approval-request' || part.isAutomatic) continue;
    const { approvalId, toolCall } = part;
    const { toolName, providerExecuted } = toolCall;
    const approved = await turn.approve(toolName, toolCall.input);
    responses.push({ type: 'tool-approval-response' as const, approvalId, approved, providerExecuted });
  }
  return responses.length > 0 ? { role: 'tool', content: responses } : undefined;
}
