import type { WireTask } from '../../../../lambda/core/wire.ts';
import type { OpenWait } from '../../replies.ts';
import { hasEnded } from '../conversation.ts';
import { decisionButton } from '../decisions.ts';
import { type Block, h } from '../dom.ts';
import { formatTime } from '../format.ts';
import type { ChatOptions } from './options.ts';

export function waitBlocks(task: WireTask, options: ChatOptions): Block[] {
  const waits = hasEnded(task) ? [] : (options.insights.get(task.id)?.waits ?? []);
  return waits.map((wait) => [wait.target, () => renderWait(wait, task, options)]);
}

function renderWait(wait: OpenWait, task: WireTask, options: ChatOptions): HTMLElement {
  const { agent, kind, name, until, target } = wait;
  const heading = h(
    'p',
    {},
    agent !== options.agentName && h('b', {}, `${agent}: `),
    kind === 'sleep' ? 'Sleeping in ' : 'Waiting for the callback ',
    h('code', {}, name),
    ` until ${formatTime(until)}.`,
  );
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
