import { clip } from '../../clip.ts';
import { approvalsIn } from '../../listed-approvals.ts';
import { HOW_TO_DECIDE } from './chat/approvals.ts';
import type { ChatOptions } from './chat/options.ts';
import { transcriptOf } from './chat/transcript.ts';
import type { Card } from './client.ts';
import { isProse, isRunning } from './conversation.ts';
import type { DevApi } from './dev-api.ts';
import { byId, setText, show } from './dom.ts';
import { renderCard, welcomeOf } from './panels/card.ts';
import { renderFiles } from './panels/files.ts';
import { renderTaskList } from './panels/task-list.ts';
import { waterfallsOf } from './panels/waterfall.ts';
import type { Session } from './session.ts';
import type { TaskActions } from './task-controls.ts';

const QUESTION_CHARACTERS = 80;
const NO_TRACE =
  'There is no trace yet. None comes if the task ran before dev started or was not sampled, or if the agent has its own OpenTelemetry SDK.';

export interface Actions extends TaskActions, Pick<ChatOptions, 'answer' | 'skip' | 'deliver'> {
  showTrace: TaskActions['select'];
  useExample: (text: string) => void;
}

export function renderSession(session: Session, card: Card, api: DevApi, actions: Actions): void {
  const { conversation, behindScenes, selectedId } = session;
  const { contextId } = conversation;
  renderCard(card);
  renderTaskList(session.index, selectedId, actions);
  renderChat(session, card, actions);
  renderFiles(contextId, behindScenes.files, (path) => api.file(contextId!, path));

  const traces = behindScenes.tracesOf(selectedId);
  show(
    byId('traces'),
    waterfallsOf(traces, (spanId) => api.span(selectedId!, spanId)),
  );
  setText(byId('trace-task'), selectedId ? `Task ${selectedId}` : '');
  byId('trace-note').hidden = traces.length > 0;
  setText(
    byId('trace-note'),
    selectedId ? NO_TRACE : 'Each turn is drawn here as it runs, and kept until dev stops.',
  );
}

function renderChat(
  { conversation, behindScenes, selectedId, asking }: Session,
  card: Card,
  actions: Actions,
): void {
  const chat = byId('chat');
  const blocks = transcriptOf(conversation, {
    ...actions,
    select: actions.showTrace,
    selectedId,
    agentName: card.name,
    agentUrl: card.supportedInterfaces[0]?.url ?? location.href,
    insights: behindScenes.insights,
  });
  show(chat, blocks.length > 0 ? blocks : [welcomeOf(card, actions.useExample)]);
  // A screen reader then reads an answer once, whole.
  chat.ariaBusy = String(conversation.tasks.some(isRunning));
  byId('save-case').hidden = blocks.length === 0;

  const asked = asking?.status.message?.parts ?? [];
  const question = clip(asked.find(isProse)?.text ?? 'the agent', QUESTION_CHARACTERS);
  byId('answering').hidden = !asking;
  setText(
    byId('answering-text'),
    approvalsIn(...asked).length > 0 ? HOW_TO_DECIDE : `Your next message answers: ${question}`,
  );
}
