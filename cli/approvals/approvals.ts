import type { TargetFlags } from '../remote/target.ts';
import { withAgent } from '../remote/session.ts';
import { visibleJson } from '../visible.ts';
import { formatApproval } from './format.ts';
import { listApprovals, oneApproval, type Verdict } from './requests.ts';

export interface ApprovalFlags extends TargetFlags {
  reason?: string;
}

export function list(url: string | undefined, flags: ApprovalFlags): Promise<void> {
  return withAgent(url, flags, async ({ target, terminal }) => {
    const approvals = await terminal.waitingFor('Listing approvals', () => listApprovals(target));
    if (flags.json) terminal.line(visibleJson({ approvals }));
    else if (approvals.length === 0) terminal.note('Nothing waits for your approval.');
    else {
      terminal.line(approvals.map(formatApproval).join('\n\n'));
      const id = url === undefined ? 'ID' : `${url} ID`;
      terminal.note(`\nDecide with "a2a-cdk approvals approve ${id}" or "deny ${id} --reason TEXT".`);
    }
  });
}

export function get(url: string | undefined, id: string, flags: ApprovalFlags): Promise<void> {
  return showOne(url, id, flags);
}

export function approve(url: string | undefined, id: string, flags: ApprovalFlags): Promise<void> {
  return showOne(url, id, flags, { approved: true, reason: flags.reason });
}

export function deny(url: string | undefined, id: string, flags: ApprovalFlags): Promise<void> {
  return showOne(url, id, flags, { approved: false, reason: flags.reason });
}

function showOne(url: string | undefined, id: string, flags: TargetFlags, verdict?: Verdict): Promise<void> {
  return withAgent(url, flags, async ({ target, terminal }) => {
    const label = verdict ? 'Sending the decision' : 'Reading the approval';
    const approval = await terminal.waitingFor(label, () => oneApproval(target, id, verdict));
    terminal.line(flags.json ? visibleJson(approval) : formatApproval(approval));
  });
}
