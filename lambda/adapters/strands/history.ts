// The kit keeps the history, and the agent's conversation manager works on a copy that lasts one run.
import {
  AfterModelCallEvent,
  ContextWindowOverflowError,
  SlidingWindowConversationManager,
  SummarizingConversationManager,
} from '@strands-agents/sdk';
import { warnOnce } from '../shared/warn.ts';
import { internalsOf } from './internals.ts';
import { toMessage } from './messages.ts';
import type { Run } from './run.ts';

/** Adds the context's earlier turns after the messages that the agent was built with. */
export async function loadHistory({ agent, bridge }: Run): Promise<void> {
  agent.messages.push(...(await bridge.conversation.history()).map(toMessage));
  const manager = internalsOf(agent)._conversationManager;
  // Strands moves its window when an invocation ends, and this agent has had none.
  manager?._applyManagement?.(agent.messages);
  if (manager instanceof SummarizingConversationManager) {
    warnOnce(
      "A SummarizingConversationManager's summary lasts one turn, so each later turn pays for it again. " +
        'The history option of defineAgent keeps one.',
    );
  }
  if (!(manager instanceof SlidingWindowConversationManager)) return;

  // It would drop two messages for each refused request, in every turn. Halving the history takes far fewer.
  let hasReply = false;
  const leaveToBridge = (event: AfterModelCallEvent): void => {
    hasReply ||= !event.error;
    if (!hasReply && event.error instanceof ContextWindowOverflowError) event.retry = false;
  };
  agent.addHook(AfterModelCallEvent, leaveToBridge, { order: Infinity });
}
