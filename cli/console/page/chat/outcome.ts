// What stands under a task's messages: how far it has come, what went wrong, and how it ended.
import type { WireTask } from '../../../../lambda/core/wire.ts';
import type { Problem } from '../../replies.ts';
import { isProse, isRunning, stateOf } from '../conversation.ts';
import { type Block, button, h, show } from '../dom.ts';
import { renderFault } from '../content/fault.ts';
import { partBlocks } from '../content/parts.ts';
import { badge, cancelButton } from '../task-controls.ts';
import type { ChatOptions } from './options.ts';

/** The text of a progress message is in the footer. */
export function progressBlocks(task: WireTask, { agentUrl }: ChatOptions): Block[] {
  const parts = (isRunning(task) && task.status.message?.parts.filter((part) => !isProse(part))) || [];
  if (parts.length === 0) return [];
  const make = (): HTMLElement => h('article', { className: 'message progress', ariaLabel: 'Progress' });
  return [[`progress ${task.id}`, make, (node) => show(node, partBlocks(parts, { agentUrl }))]];
}

export function problemBlocks(task: WireTask, { insights, agentName }: ChatOptions): Block[] {
  const { problems = [], recordedSince = '' } = insights.get(task.id) ?? {};
  if (task.status.timestamp < recordedSince && stateOf(task) === 'failed') {
    const note = 'It failed before dev last started, so only the terminal of that time has any error.';
    return [[`unrecorded ${task.id}`, () => h('p', 'quiet', note)]];
  }
  const render = ({ agent, isError, message, fault, times }: Problem): HTMLElement =>
    h(
      'section',
      { className: `problem ${isError ? 'error' : ''}`, ariaLabel: isError ? 'Error' : 'Warning' },
      h('p', {}, agent !== agentName && h('b', {}, `${agent}: `), message, times > 1 && ` (${times} times)`),
      fault && renderFault(fault),
    );
  return problems.map((problem) => [JSON.stringify([task.id, problem]), () => render(problem)]);
}

function tokensIn(given: unknown, label = ''): string {
  const usage = given as { inputTokens: number; outputTokens: number } | undefined;
  return usage && usage.inputTokens > 0
    ? `${label}${usage.inputTokens} tokens in, ${usage.outputTokens} out`
    : '';
}

export function footerBlock(task: WireTask, options: ChatOptions): Block {
  const said = isRunning(task) ? task.status.message?.parts.filter(isProse) : undefined;
  const progress = said?.map(({ text }) => text).join(' ');
  const tokens = [tokensIn(task.metadata?.usage), tokensIn(task.metadata?.downstreamUsage, 'Other agents: ')]
    .filter(Boolean)
    .join('. ');
  const selected = task.id === options.selectedId;
  const showTrace = (): void => {
    options.select(task);
    document.getElementById('trace-heading')?.focus();
  };
  return [
    JSON.stringify([task.id, stateOf(task), progress, tokens, selected]),
    () =>
      h(
        'div',
        'row outcome',
        badge(task),
        h('span', 'quiet', progress ?? tokens),
        cancelButton(task, options, 'chat'),
        button('Trace', showTrace, {
          id: `trace-${task.id}`,
          className: 'plain',
          ariaCurrent: String(selected),
        }),
      ),
  ];
}
