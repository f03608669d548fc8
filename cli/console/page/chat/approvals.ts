import type { AwaitedApproval } from '../../../../lambda/core/access/awaited-approvals.ts';
import type { WireMessage, WirePart, WireTask } from '../../../../lambda/core/wire.ts';
import { clip } from '../../../clip.ts';
import { type Approval, approvalsIn } from '../../../listed-approvals.ts';
import { visible, visibleJson } from '../../../visible.ts';
import { decisionButton } from '../decisions.ts';
import { type Block, h } from '../dom.ts';
import type { ChatOptions } from './options.ts';

const INPUT_CHARACTERS = 80;

export const HOW_TO_DECIDE = 'Choose Approve or Deny, or answer with only yes or no.';

/** Leaves out the parts that `renderApprovals` stands for. */
export function withoutApprovals(parts: WirePart[]): WirePart[] {
  const openings = approvalsIn(...parts).flatMap(({ tool }) =>
    tool ? [`May I run ${tool} with `, `Do you approve ${tool} with `, `Do you approve ${tool}?`] : [],
  );
  return parts.filter(
    (part) => approvalsIn(part).length === 0 && !openings.some((opening) => part.text?.startsWith(opening)),
  );
}

/** The call as it was first asked about. Calls of one tool that were asked together are numbered. */
function callOf({ history = [] }: WireTask, id: string): { name: string; input?: unknown } {
  for (const { role, parts } of history) {
    const asked = role === 'ROLE_AGENT' ? approvalsIn(...parts) : [];
    const call = asked.find((each) => each.id === id);
    if (!call) continue;
    const alike = asked.filter(({ tool }) => tool === call.tool);
    const number = alike.length > 1 ? ` (${alike.indexOf(call) + 1} of ${alike.length})` : '';
    return { name: `${call.tool}${number}`, input: call.input };
  }
  return { name: id };
}

function labelOf(task: WireTask, id: string): string {
  const { name, input } = callOf(task, id);
  return input === undefined || input === null
    ? name
    : `${name} ${clip(visibleJson(input, 0), INPUT_CHARACTERS)}`;
}

function messagesBefore({ messageId }: WireMessage, { history = [] }: WireTask): WireMessage[] {
  return history.slice(
    0,
    history.findIndex((each) => each.messageId === messageId),
  );
}

/** Whether the agent asks again because the answer before was words that decide nothing. */
function isAskedAgain(message: WireMessage, task: WireTask): boolean {
  const [before, answer] = messagesBefore(message, task)
    .slice(-2)
    .map(({ parts }) => approvalsIn(...parts));
  const asked = approvalsIn(...message.parts);
  return answer?.length === 0 && Boolean(before?.some(({ id }) => asked.some((each) => each.id === id)));
}

function request(
  { id, input, wording }: Approval,
  task: WireTask,
  isWaiting: boolean,
  options: ChatOptions,
): HTMLElement {
  const decide = (verb: string, approved: boolean): HTMLElement =>
    decisionButton(
      verb,
      `${verb} ${labelOf(task, id)}`,
      () => options.answer(task, [{ data: { approvals: [{ id, approved }] } }]),
      approved ? 'primary' : '',
    );
  return h(
    'div',
    'approval',
    h('p', {}, 'May I run ', h('code', {}, callOf(task, id).name), '?'),
    h('pre', { tabIndex: 0 }, wording?.split('\n').map(visible).join('\n') ?? visibleJson(input)),
    isWaiting && h('div', 'row', decide('Approve', true), decide('Deny', false)),
  );
}

export function renderApprovals(
  message: WireMessage,
  task: WireTask,
  isWaiting: boolean,
  options: ChatOptions,
): HTMLElement[] {
  const approvals = approvalsIn(...message.parts);
  if (message.role === 'ROLE_USER') {
    const open = approvalsIn(...(messagesBefore(message, task).at(-1)?.parts ?? []));
    return approvals.map(({ id, approved }) => {
      const call = labelOf(task, id);
      // Another tab was quicker.
      if (!open.some((each) => each.id === id))
        return h('p', 'hint', `Too late: ${call} had been decided already.`);
      return h('p', {}, `${approved ? 'Approved' : 'Denied'} ${call}`);
    });
  }
  return [
    ...(isAskedAgain(message, task) ? [h('p', 'hint', `That answer decided nothing. ${HOW_TO_DECIDE}`)] : []),
    ...approvals.map((each) => request(each, task, isWaiting, options)),
  ];
}

export function awaitedBlock({ id: taskId, status }: WireTask): Block {
  const awaited = (status.message?.parts ?? []).flatMap(
    ({ data }) => (data as { awaitedApprovals?: AwaitedApproval[] } | undefined)?.awaitedApprovals ?? [],
  );
  const describe = ({ id, tool, approvedBy, expiresAt }: AwaitedApproval): HTMLElement =>
    h(
      'div',
      'approval',
      h(
        'p',
        {},
        `Waiting for ${approvedBy} to approve `,
        h('code', {}, tool),
        '. The task then goes on by itself.',
      ),
      h(
        'p',
        'quiet',
        `Until ${new Date(expiresAt).toLocaleString()}, an approver can open this console with their own key, or run:`,
      ),
      h(
        'pre',
        { tabIndex: 0 },
        `a2a-cdk approvals approve ${new URL('.', location.href).href} ${id} --api-key KEY`,
      ),
    );
  return [
    JSON.stringify([taskId, awaited]),
    () => h('article', { className: 'message agent waiting', ariaLabel: 'Agent' }, ...awaited.map(describe)),
  ];
}
