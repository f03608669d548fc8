import type { OutboundPolicy } from '../outbound/outbound.ts';
import { log } from '../telemetry/log.ts';
import { callEach } from '../turn/user-code.ts';
import type { Clock } from '../core/clock.ts';
import { UnreadableRecord } from '../core/record-format.ts';
import { AgentInstance } from './agent-instance.ts';
import { resolveLimits } from '../core/limits.ts';
import type { AgentOptions } from './options.ts';
import { passCancelOn } from './cancel/pass-cancel-on.ts';
import type { ContextPool } from './pool.ts';
import type { SessionStore, Workspaces } from '../core/contracts/session-store.ts';
import { failure, runTurn } from '../executors/turn-lifecycle.ts';
import type { Run, TurnChannel, TurnRequest } from '../turn/turn-run.ts';
import { type Outcome, Session } from '../turn/session/session.ts';
import { StoreUnavailable, TurnEnded } from '../core/errors.ts';
import { reportLongCalls, reportStatefulTools } from './tools/tool-policy.ts';
import { isToolSet } from '../core/contracts/tool.ts';

/** Where a turn's state lives. */
export interface Surroundings {
  sessions: SessionStore;
  workspaces: Workspaces | undefined;
  retentionMs: number;
  outbound: OutboundPolicy;
  clock: Clock;
  /** For an agent inside another's turn: that run, and a key for its own session. */
  nested?: { parent: Run; sessionKey: string };
}

/** A turn whose session has been read. Nothing is written until `run`. */
export interface OpenTurn {
  /** The text of the steps that an earlier runner finished. */
  readonly savedAnswer: string;
  run(channel: TurnChannel): Promise<Outcome>;
  /** Whether the run has saved work that the next need not do again. */
  hasAdvanced(): boolean;
  /** Tells the calls that the task left running or paused that it was canceled. */
  passCancelOn(): Promise<void>;
  /** Call it whether or not the turn ran. A second call does nothing. */
  release(): Promise<void>;
}

const PROBE = {
  contextId: 'probe',
  contextKey: 'probe',
  taskId: 'probe',
  metadata: {},
  caller: { id: 'probe', claims: {} },
};

/** Runs an agent's turns, each on its context's own instance. */
export class AgentRunner {
  readonly #options: AgentOptions;
  readonly #pool: ContextPool;
  readonly #clock: Clock;
  #reported = false;

  constructor(options: AgentOptions, pool: ContextPool, clock: Clock) {
    this.#options = options;
    this.#pool = pool;
    this.#clock = clock;
  }

  /** The start-up check. A factory is probed only under the strict policy, and otherwise reported on first use. */
  async check(): Promise<void> {
    const { factory, strictToolPolicy, tools = [] } = this.#options;
    reportLongCalls(tools, resolveLimits(this.#options.limits).toolSeconds);
    if (!factory) return this.#report(tools);
    if (!strictToolPolicy) return;
    const probe = await AgentInstance.create(this.#options, PROBE, this.#clock);
    this.#report(probe.tools);
    await probe.close();
  }

  /** Rejects only with `StoreUnavailable`. Any other failure becomes the turn's outcome. */
  async open(request: TurnRequest, surroundings: Surroundings): Promise<OpenTurn> {
    const { contextId, contextKey, taskId, metadata, caller } = request;
    const { retentionMs, clock, outbound, nested, workspaces } = surroundings;
    const context = { contextId, contextKey, taskId, metadata, caller };
    const key = nested?.sessionKey ?? contextKey;
    let release = (): Promise<void> => Promise.resolve();
    try {
      const held = await this.#pool.acquire({ key, contextId }, () =>
        AgentInstance.create(this.#options, context, clock),
      );
      const { instance } = held;
      let released: Promise<void> | undefined;
      release = () => (released ??= held.release());
      if (!nested) this.#report(instance.tools);
      const store = instance.sessionStore ?? surroundings.sessions;
      const session = await Session.open({ store, key, retentionMs, clock });
      const workspace = nested?.parent.workspace ?? (() => workspaces?.(contextKey));
      const { turn } = session.data;
      return {
        savedAnswer: turn?.id === request.id ? turn.answer : '',
        run: (channel) =>
          runTurn({ request, instance, session, outbound, workspace, parent: nested?.parent }, channel),
        hasAdvanced: () => session.advanced,
        passCancelOn: () => passCancelOn(instance, session, context),
        release,
      };
    } catch (error) {
      await release();
      if (error instanceof StoreUnavailable) throw error;
      if (error instanceof UnreadableRecord) log.error('A session could not be opened', { error });
      const reason =
        error instanceof UnreadableRecord ? new TurnEnded('failed', [{ text: error.message }]) : error;
      const nothing = (): Promise<void> => Promise.resolve();
      return {
        savedAnswer: '',
        run: async () => ({ ...failure(reason), answer: [] }),
        hasAdvanced: () => false,
        passCancelOn: nothing,
        release: nothing,
      };
    }
  }

  async close(): Promise<void> {
    await this.#pool.closeAll();
    const shared = (this.#options.tools ?? []).flatMap((entry) =>
      isToolSet(entry) || entry.cloneForContext ? [] : entry,
    );
    await callEach(this.#clock, 'cleanup', shared, (entry) => entry.cleanup?.());
  }

  #report(tools: NonNullable<AgentOptions['tools']>): void {
    if (!this.#reported) reportStatefulTools(tools);
    this.#reported = true;
  }
}
