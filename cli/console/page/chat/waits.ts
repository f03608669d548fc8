import type { WireTask } from '../../../../lambda/core/wire.ts';
import type { OpenWait } from '../../replies.ts';
import { awaitsApprover, hasEnded } from '../conversation.ts';
import { decisionButton } from '../decisions.ts';
import { type Block, h } from '../dom.ts';
import { formatTime } from '../format.ts';
import type { ChatOptions } from './options.ts';

const OPENINGS = { sleep: 'Sleeping in ', callback: 'Waiting for the callback ', approval: 'Waiting for ' };

export function waitBlocks(task: WireTask, options: ChatOptions): Block[] {
  const waits = hasEnded(task) ? [] : (options.insights.get(task.id)?.waits ?? []);
  // The task's own status says so already.
  const isSaid = ({ kind }: OpenWait): boolean => kind === 'approval' && awaitsApprover(task);
  return waits
    .filter((wait) => !isSaid(wait))
    .map((wait) => [wait.target, () => renderWait(wait, task, options)]);
}

function renderWait(wait: OpenWait, task: WireTask, options: ChatOptions): HTMLElement {
  const { agent, kind, name, until, target } = wait;
  const heading = h(
    'p',
    {},
    agent !== options.agentName && h('b', {}, `${agent}: `),
    OPENINGS[kind],
    kind === 'approval' ? name : h('code', {}, name),
    ` until ${formatTime(until)}.`,
  );
  if (kind === 'approval')
    return h('section', 'wait', heading, h('p', 'quiet', "To decide, enter an approver's key above."));
  if (kind === 'sleep')
    return h(
      'section',
      'wait row',
      heading,
      decisionButton('Skip', `Skip ${name}`, () => options.skip(task, wait)),
    );
  const body = h('textarea', { value: '{}', rows: 2, spellcheck: false, ariaLabel: `JSON for ${name}` });
  return h(
    'section',
    'wait',
    heading,
    h('code', 'quiet', `POST ${new URL(target, options.agentUrl).href}`),
    h(
      'div',
      'row',
      body,
      decisionButton('Deliver', `Deliver ${name}`, () => options.deliver(wait, body.value)),
    ),
  );
}
