import type { AgentStatus, Status } from '../../replies.ts';
import { type Block, byId, h, setText, show } from '../dom.ts';
import { formatCaller, formatTime } from '../format.ts';

/** Who is calling, which agents are served, and how the last save of each went. */
export class DevStatus {
  status: Status | undefined;
  /** When each agent had loaded, as far as the user has been told. By its place among the agents. */
  #told: number[] = [];

  /** Returns whether an agent has loaded since the last status. */
  set(status: Status | undefined): boolean {
    const loadsOf = (of: Status | undefined): number[] => of?.agents.map(({ load }) => load.at) ?? [];
    const hasLoaded = loadsOf(status).join() !== loadsOf(this.status).join();
    this.status = status;
    if (this.#told.length === 0) this.#told = loadsOf(status);
    this.#render();
    return hasLoaded;
  }

  /** News of a reload has served once the user tries the new code. */
  dismiss(): void {
    this.#told = [];
    this.set(this.status);
  }

  #render(): void {
    const { caller, agents = [] } = this.status ?? {};
    setText(byId('caller'), caller === undefined ? '' : `Calling as ${formatCaller(caller)}`);
    byId('caller').title = caller ?? '';
    byId('team').hidden = agents.length < 2;
    show(byId('agents'), agents.map(linkBlock));
    show(
      byId('loads'),
      agents.flatMap((agent, index) => loadBlocks(agent, this.#told[index])),
    );
  }
}

function linkBlock({ name, path }: AgentStatus): Block {
  const href = `${path}console`;
  const ariaCurrent = href === location.pathname ? 'page' : null;
  return [`${name} ${path}`, () => h('li', {}, h('a', { href, ariaCurrent }, name))];
}

function loadBlocks({ name, load: { count, at, error } }: AgentStatus, toldAt: number | undefined): Block[] {
  if (error !== undefined) {
    const heading = `${name} was not reloaded, so your last change is not running. Mend it and save again.`;
    return [
      [
        name + error,
        () => h('section', 'problem error', h('p', {}, heading), h('pre', { tabIndex: 0 }, error)),
      ],
    ];
  }
  const news = `Reloaded ${name} at ${formatTime(at)}.`;
  return at === toldAt || count === 1 ? [] : [[news, () => h('p', 'reloaded', news)]];
}
