import { isFile } from '../../core/answer-parts.ts';
import type { Invokable } from '../../core/contracts/invokable.ts';
import { remoteTasksOf } from '../../core/contracts/remote-tasks.ts';
import type { Tool } from '../../core/contracts/tool.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { inOrder } from '../../core/in-order.ts';
import { idOf } from '../../core/keys.ts';
import { type OptionNames, refuseUnknownOptions } from '../../core/known-options.ts';
import type { Stamped } from '../../core/record-format.ts';
import { startOf } from '../../core/text.ts';
import { tool } from '../../core/tools/define-tool.ts';
import { oneTextField } from '../../core/tools/one-text-field.ts';
import { type CallRecord, delegate, isQuestion, passUp } from '../../executors/delegation/delegate.ts';
import { allProseOf, attachmentsOf, failureOf, forModel } from '../../executors/delegation/relay-result.ts';
import { cancelDelegated } from '../cancel/pass-cancel-on.ts';
import { noteSubAgent } from '../check-access.ts';
import { downstreamOf } from '../downstream.ts';
import { NAMED_BY_PATH } from './named-apart.ts';

/** The options of `asTool`. */
export interface AgentToolOptions {
  /**
   * The tool's name.
   * @default the agent's name, with `_` for what a tool's name cannot hold; and its path, where unnamed agents clash
   */
  name?: string;
  /** Tells the model when to call it. @default the agent's description, and a remote agent's skills */
  description?: string;
  /** Pauses the task until the message is approved. @default true with `approvedBy`, else false */
  needsApproval?: Tool<{ message: string }>['needsApproval'];
  /** The group of `access.approvers` that approves. @default the caller approves */
  approvedBy?: string;
  /** With `approvedBy`: how long until the call is declined. @default until a minute before the task expires */
  approvalTimeoutSeconds?: number;
  /** How long one call may run. @default a remote agent's `timeout`, else `limits.toolSeconds` */
  timeoutSeconds?: number;
}

const OPTIONS: OptionNames<AgentToolOptions> = {
  name: true,
  description: true,
  needsApproval: true,
  approvedBy: true,
  approvalTimeoutSeconds: true,
  timeoutSeconds: true,
};

interface Input {
  message: string;
}

/** Lets the client's own timeout, which names the cause, come first. */
const TIMEOUT_MARGIN_SECONDS = 10;

/** Makes a tool of a local agent, a remote agent or a graph. */
export function agentTool(agent: Invokable, options: AgentToolOptions = {}): Tool<Input> {
  refuseUnknownOptions('asTool', options, OPTIONS);
  const remote = remoteTasksOf(agent);
  const name = options.name ?? toolName(agent.name);

  async function call({ message }: Input, turn: Turn): Promise<string> {
    const outcome = await delegate({
      agent,
      input: message,
      turn,
      id: turn.callId,
      conversation: `agent:${name}`,
      answering: turn.resumed,
      signal: turn.signal,
      saved: turn.checkpoint.get<Stamped<CallRecord>>('call'),
      save: (record) => turn.checkpoint.set('call', record),
    });
    if (isQuestion(outcome)) return passUp(outcome, turn);
    if (outcome.state !== 'completed') throw new Error(failureOf(agent.name, outcome));
    const attachments = attachmentsOf(outcome);
    for (const file of attachments.filter(isFile)) turn.show(file);
    const result = forModel(allProseOf(outcome), attachments);
    return outcome.note ? `${result}\n[Note from ${agent.name}: ${outcome.note}]` : result;
  }

  const made = tool<Input>({
    name,
    description: options.description ?? (agent.description || `Sends a message to the agent ${agent.name}.`),
    input: oneTextField(
      'message',
      'The request, in full. The agent remembers your earlier messages to it, and sees nothing else of this conversation.',
    ),
    idempotent: true,
    needsApproval: options.needsApproval,
    approvedBy: options.approvedBy,
    approvalTimeoutSeconds: options.approvalTimeoutSeconds,
    timeoutSeconds: options.timeoutSeconds ?? (remote && remote.timeoutSeconds + TIMEOUT_MARGIN_SECONDS),
    // A model may call a tool twice at once, but a conversation takes one message at a time.
    run: (request, turn) =>
      inOrder(idOf(turn.contextKey, turn.contextId, name), turn.signal, () => call(request, turn)),
    onCancel: (checkpoint, context) => cancelDelegated(agent, checkpoint.call, context),
    downstream: () => downstreamOf(agent),
    ...(remote && !options.description
      ? {
          // The card is read here, so that start-up never waits for another server.
          async cloneForContext() {
            const { description, skills } = await remote.describe();
            const lines = [description, ...skills.map((skill) => `- ${skill}`)];
            return description ? { description: startOf(lines.join('\n'), 4000) } : {};
          },
        }
      : { scope: 'context-keyed' }),
  });
  noteSubAgent(made, agent);
  const url = options.name === undefined ? remote?.unnamedAt() : undefined;
  // Not enumerable, since a copy of the tool may have another `run`.
  const value = (): Tool<Input> => agentTool(agent, { ...options, name: nameWithPath(name, url!) });
  return url ? Object.defineProperty(made, NAMED_BY_PATH, { value }) : made;
}

/** A query may hold a key, so only its hash appears. A long path keeps its end, which says the most. */
function nameWithPath(name: string, { pathname, search }: URL): string {
  const path = pathname.replace(/\/\.well-known\/[^/]+\/?$/, '');
  const whole = `${name}${path}`.replaceAll(/[^\w-]+/g, '_').replace(/_$/, '');
  if (!search && whole.length <= 64) return whole;
  return `${whole.slice(-55)}_${idOf(name, path, search).slice(0, 8)}`;
}

export function toolName(agentName: string): string {
  const plain = agentName.replaceAll(/[^\w-]+/g, '_').replaceAll(/^_|_$/g, '');
  return plain.slice(0, 64) || `agent_${idOf(agentName).slice(0, 8)}`;
}
