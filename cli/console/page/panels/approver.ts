import type { Approval } from '../../../../lambda/tasks/approvals/approval.ts';
import { clip } from '../../../clip.ts';
import { visible, visibleJson } from '../../../visible.ts';
import type { AgentStatus, Status } from '../../replies.ts';
import { Refusal } from '../client.ts';
import { decisionButton } from '../decisions.ts';
import type { DevApi } from '../dev-api.ts';
import { type Block, byId, facts, h, show } from '../dom.ts';
import { formatCaller, formatTime } from '../format.ts';
import { act } from '../notice.ts';

const INPUT_CHARACTERS = 80;

/** The requests that wait for this caller to decide, on any of the agents. */
export class ApproverPanel {
  readonly #api: DevApi;
  readonly #afterDecision: () => Promise<void>;
  /** The loads of each agent for which a caller was found to be no approver. */
  readonly #refused = new Set<string>();
  #loads = 0;

  constructor(api: DevApi, afterDecision: () => Promise<void>) {
    this.#api = api;
    this.#afterDecision = afterDecision;
  }

  /** With no status, nobody is signed in. */
  async load(status: Status | undefined): Promise<void> {
    const load = ++this.#loads;
    const agents = status?.agents.filter(({ hasApprovers }) => hasApprovers) ?? [];
    const blocks = (await Promise.all(agents.map((agent) => this.#blocksOf(agent, status!.caller)))).flat();
    if (load !== this.#loads) return;
    byId('approver').hidden = blocks.length === 0;
    show(byId('approvals'), blocks);
  }

  clear(): void {
    this.#refused.clear();
    void this.load(undefined);
  }

  async #blocksOf(agent: AgentStatus, caller: string): Promise<Block[]> {
    const asking = JSON.stringify([caller, agent.path, agent.load.at]);
    if (this.#refused.has(asking)) return [];
    try {
      const { approvals, nextPageToken } = await this.#api.approvals(agent.path);
      const more = `${agent.name} has older ones, which come up as these are decided.`;
      return [
        ...approvals.map((each): Block => [`${agent.path} ${each.id}`, () => this.#render(each, agent)]),
        ...(nextPageToken ? [[more, () => h('p', 'quiet', more)] as Block] : []),
      ];
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.status === 403) this.#refused.add(asking);
      return [];
    }
  }

  #render({ id, tool, input, caller, approvedBy, expiresAt }: Approval, agent: AgentStatus): HTMLElement {
    const call = `${visible(tool)} ${clip(visibleJson(input, 0), INPUT_CHARACTERS)}`;
    const reason = h('input', { placeholder: 'Reason (optional)', ariaLabel: `Reason for ${call}` });
    const decide = (verb: string, approved: boolean): HTMLElement =>
      decisionButton(
        verb,
        `${verb} ${call}`,
        () =>
          act(() =>
            this.#api.decide(agent.path, id, { approved, reason: reason.value.trim() || undefined }),
          ).then(this.#afterDecision),
        approved ? 'primary' : '',
      );
    const { onBehalfOf: user } = caller;
    const chain = (user ? [user.id, ...(user.via ?? []), caller.id] : [caller.id]).map(formatCaller);
    return h(
      'div',
      'approval',
      h('p', {}, h('code', {}, visible(tool)), ` in ${agent.name}`),
      h('pre', { tabIndex: 0 }, visibleJson(input)),
      facts([
        ['Asked by', visible(chain.join(', through '))],
        ['Group', approvedBy],
        ['Expires', formatTime(expiresAt)],
      ]),
      h('div', 'row', reason, decide('Approve', true), decide('Deny', false)),
    );
  }
}
