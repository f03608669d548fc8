// Whether a call may run: asks its caller, or the group that its tool names.
import type { Tool } from '../../../core/contracts/tool.ts';
import { misuse } from '../../../core/errors.ts';
import { canonicalJson, idOf } from '../../../core/keys.ts';
import { problemWithGuards } from '../../../core/tools/define-tool.ts';
import {
  decisionOn,
  denialOf,
  newApproval,
  openApproval,
  waitForApproval,
} from '../../../turn/access/approvals.ts';
import { createTurn, heedEnding } from '../../../turn/create-turn.ts';
import { keptInput, pauseForApproval } from '../../../turn/pauses.ts';
import type { Call } from '../../../turn/session/session-data.ts';
import type { TurnRun } from '../../../turn/turn-run.ts';
import { callResult, setResult } from './call-journal.ts';
import { noteWaiting } from './results.ts';

export interface Ready {
  call: Call;
  tool: Tool;
  input: unknown;
}

/** `asked`: the call is now paused, or waits. */
type Clearance = 'may-run' | 'asked' | { denial: string };

async function needsApproval(run: TurnRun, { call, tool, input }: Ready): Promise<boolean> {
  const { needsApproval: rule = tool.approvedBy !== undefined } = tool;
  if (typeof rule !== 'function') return rule;
  const turn = createTurn(run, { call, signal: run.signal });
  return heedEnding(turn, () => rule.call(tool, input, turn));
}

async function askGroup(run: TurnRun, { call, tool }: Ready, approvedBy: string): Promise<Clearance> {
  const input = keptInput(call);
  // So a decision holds for no other input.
  const id = idOf(run.session.place.key, call.id, approvedBy, canonicalJson(input));
  if (call.approval?.id !== id) {
    const timeoutSeconds = tool.approvalTimeoutSeconds;
    call.approval = newApproval(run, `The tool ${tool.name}`, { id, approvedBy, timeoutSeconds });
    await run.session.save();
  }
  if (await openApproval(run, call.approval, { tool: tool.name, input })) {
    Object.assign(call, { status: 'new', wait: waitForApproval(run, call.approval, tool.name) });
    const note = `Not run yet: it waits for someone in ${approvedBy} to approve it, which the caller cannot do. Unless the caller cancels that task, it then goes on by itself. Repeat it only if the caller asks.`;
    setResult(run, call, callResult(note, false));
    return 'asked';
  }
  const decision = await decisionOn(run, call.approval, tool.name);
  if (!decision.approved) return { denial: `Not run. ${denialOf(decision, approvedBy, 'this call')}` };
  delete call.approval;
  Object.assign(call, { approved: true, decision });
  return 'may-run';
}

export async function clear(run: TurnRun, ready: Ready, otherRule?: () => unknown): Promise<Clearance> {
  const { call, tool } = ready;
  // A clone, or a tool that was handed to `turn.callTool`, has not been checked.
  const problem = problemWithGuards(tool);
  if (problem) throw misuse(new TypeError(`Tool ${tool.name}: ${problem}`));
  // Once a group has been asked, its answer counts, whatever the rule would say now.
  if (call.approval) return askGroup(run, ready, tool.approvedBy ?? call.approval.approvedBy);
  // The caller may have said yes before a deployment named a group.
  if (call.approved && (call.decision || !tool.approvedBy)) return 'may-run';
  if (!((await otherRule?.()) || (await needsApproval(run, ready)))) return 'may-run';
  if (tool.approvedBy) return askGroup(run, ready, tool.approvedBy);
  pauseForApproval(call);
  noteWaiting(run, call);
  return 'asked';
}
