import type { WireMessage, WireTask } from '../../../../lambda/core/wire.ts';
import { awaitsApprover, type Conversation, isAnswer, isPaused } from '../conversation.ts';
import { type Block, h } from '../dom.ts';
import { renderParts } from '../content/parts.ts';
import { awaitedBlock, renderApprovals, withoutApprovals } from './approvals.ts';
import { answerBlock, artifactBlock } from './artifacts.ts';
import type { ChatOptions } from './options.ts';
import { footerBlock, problemBlocks, progressBlocks } from './outcome.ts';
import { waitBlocks } from './waits.ts';

export function transcriptOf(conversation: Conversation, options: ChatOptions): Block[] {
  return conversation.exchanges.flatMap((exchange) =>
    Array.isArray(exchange)
      ? exchange.map((message) => messageBlock(message, options))
      : taskBlocks(exchange, conversation, options),
  );
}

function taskBlocks(task: WireTask, conversation: Conversation, options: ChatOptions): Block[] {
  let turn = 0;
  const blocks = (task.history ?? []).flatMap((message) => {
    const artifacts = message.role === 'ROLE_USER' ? conversation.artifactsOf(task, turn++) : [];
    return [
      messageBlock(message, options, task),
      ...artifacts.filter((each) => !isAnswer(each)).map((each) => artifactBlock(each, task, options)),
      ...artifacts
        .filter(isAnswer)
        .map((each, index) => answerBlock(each, `${task.id} ${turn} ${index}`, options)),
    ];
  });
  return [
    ...blocks,
    ...(awaitsApprover(task) ? [awaitedBlock(task)] : []),
    ...progressBlocks(task, options),
    ...problemBlocks(task, options),
    ...waitBlocks(task, options),
    footerBlock(task, options),
  ];
}

function messageBlock(message: WireMessage, options: ChatOptions, task?: WireTask): Block {
  const { messageId, role } = message;
  const isUser = role === 'ROLE_USER';
  const isWaiting = task !== undefined && isPaused(task) && task.status.message?.messageId === messageId;
  const make = (): HTMLElement =>
    h(
      'article',
      {
        className: isUser ? 'message user' : `message agent ${isWaiting ? 'waiting' : ''}`,
        ariaLabel: isUser ? 'You' : 'Agent',
      },
      renderParts(task ? withoutApprovals(message.parts) : message.parts, {
        agentUrl: options.agentUrl,
        isMarkdown: !isUser,
      }),
      ...(task ? renderApprovals(message, task, isWaiting, options) : []),
    );
  return [`${task?.id} ${role} ${messageId} ${isWaiting}`, make];
}
