import type { Clock } from '../core/clock.ts';
import type { SessionStore } from '../core/contracts/session-store.ts';
import { type AgentContext, isToolSet } from '../core/contracts/tool.ts';
import { StoreUnavailable, TurnEnded } from '../core/errors.ts';
import { resolveLimits } from '../core/limits.ts';
import { UnreadableRecord } from '../core/record-format.ts';
import { failure, runTurn } from '../executors/turn-lifecycle.ts';
import { hasFiles } from '../models/attachments/to-model-content.ts';
import { tokensIn } from '../models/history.ts';
import { log } from '../telemetry/log.ts';
import { Session } from '../turn/session/session.ts';
import { spentIn, type TurnCheckpoint } from '../turn/session/session-data.ts';
import { sleepingTurn } from '../turn/session/sleeping-turns.ts';
import type { TurnRequest } from '../turn/turn-run.ts';
import type { OpenTurn, TurnEnvironment, TurnRunner } from '../turn/turn-runner.ts';
import { callEach, inTime, storeInTime } from '../turn/user-code.ts';
import { AgentInstance } from './agent-instance.ts';
import { passCancelOn } from './cancel/pass-cancel-on.ts';
import type { AgentOptions } from './options.ts';
import type { ContextPool } from './pool.ts';
import { reportLongCalls, reportStatefulTools } from './tools/tool-policy.ts';

const PROBE = {
  contextId: 'probe',
  contextKey: 'probe',
  taskId: 'probe',
  metadata: {},
  caller: { id: 'probe', claims: {} },
};

/** Runs an agent's turns, each on its context's own instance. */
export class AgentRunner implements TurnRunner {
  readonly #options: AgentOptions;
  readonly #pool: ContextPool;
  readonly #clock: Clock;
  #reported = false;

  constructor(options: AgentOptions, pool: ContextPool, clock: Clock) {
    this.#options = options;
    this.#pool = pool;
    this.#clock = clock;
  }

  /** A factory is probed only under the strict policy, and otherwise reported on first use. */
  async check(): Promise<void> {
    const { factory, strictToolPolicy, tools = [] } = this.#options;
    reportLongCalls(tools, resolveLimits(this.#options.limits).toolSeconds);
    if (!factory) return this.#report(tools);
    if (!strictToolPolicy) return;
    const probe = await AgentInstance.create(this.#options, PROBE, this.#clock);
    this.#report(probe.tools);
    await probe.close();
  }

  async open(request: TurnRequest, environment: TurnEnvironment): Promise<OpenTurn> {
    const { contextId, contextKey, taskId, metadata, caller } = request;
    const { retentionMs, clock, outbound, nested, workspaces, warm } = environment;
    const context = { contextId, contextKey, taskId, metadata, caller };
    const key = nested?.sessionKey ?? contextKey;
    let release = (): Promise<void> => Promise.resolve();
    try {
      if (warm && !nested) await warm.opening(contextKey);
      const held = await this.#pool.acquire({ key, contextId }, () =>
        AgentInstance.create(this.#options, context, clock),
      );
      const { instance } = held;
      let released: Promise<void> | undefined;
      release = () => (released ??= held.release());
      instance.onClose ??= warm?.keep(contextKey, instance, () => this.#evict(key, contextId));
      if (!nested) this.#report(instance.tools);
      else if (warm && instance.sessionStore)
        log.warnOnce(
          `The sub-agent ${this.#options.name} has a sessionStore of its own, which erasure cannot reach.`,
        );
      const store = instance.sessionStore ?? environment.sessions;
      const session = await Session.open({ store, key, retentionMs, clock });
      const workspace = nested?.parent.workspace ?? (() => workspaces?.(contextKey));
      const checkpoint = (): TurnCheckpoint | undefined =>
        session.data.turn?.id === request.id ? session.data.turn : sleepingTurn(session.data, request.id);
      return {
        savedAnswer: checkpoint()?.answer ?? '',
        startsWithModel: instance.startsWithModel && !checkpoint() && !hasFiles(request.parts),
        spent: () =>
          spentIn(checkpoint() ?? session.data.abandoned?.find(({ turnId }) => turnId === request.id)),
        continues: session.data.paused.find(
          (kept) => kept.taskId === taskId && kept.calls.some(({ origin }) => origin),
        )?.turnId,
        run: (channel, host) =>
          runTurn(
            {
              request,
              executor: instance.executor,
              instance,
              session,
              outbound,
              workspace,
              parent: nested?.parent,
            },
            channel,
            host,
          ),
        unreportedTokens: () => tokensIn(session.unreportedCharacters),
        hasAdvanced: () => session.advanced,
        passCancelOn: (onlyCalls) => passCancelOn(instance, session, context, onlyCalls),
        release,
      };
    } catch (error) {
      await release();
      if (error instanceof StoreUnavailable) throw error;
      if (error instanceof UnreadableRecord) log.error('A session could not be opened', { error });
      const reason =
        error instanceof UnreadableRecord ? new TurnEnded('failed', [{ text: error.message }]) : error;
      const nothing = async (): Promise<undefined> => undefined;
      return {
        savedAnswer: '',
        spent: () => ({}),
        run: async (_, host) => ({ ...(await failure(reason, host)), answer: [] }),
        unreportedTokens: () => 0,
        hasAdvanced: () => false,
        passCancelOn: nothing,
        release: nothing,
      };
    }
  }

  async sessionStores(context: AgentContext | undefined): Promise<SessionStore[]> {
    const { factory, sessionStore } = this.#options;
    const stores = new Set([sessionStore]);
    try {
      const built = context && factory && (await inTime(this.#clock, 'factory', () => factory(context)));
      stores.add(built?.sessionStore);
      // Its cleanup may close that store.
      if (built && !built.sessionStore)
        await callEach(this.#clock, 'cleanup', [built], () => built.cleanup?.(context));
    } catch (error) {
      log.error('The factory failed, so any sessionStore that it gives this context is left out', { error });
    }
    return [...stores].flatMap((store) => (store ? storeInTime(this.#clock, store) : []));
  }

  async close(): Promise<void> {
    await this.#pool.closeAll();
    const shared = (this.#options.tools ?? []).flatMap((entry) =>
      isToolSet(entry) || entry.cloneForContext ? [] : entry,
    );
    await callEach(this.#clock, 'cleanup', shared, (entry) => entry.cleanup?.());
  }

  #evict(key: string, contextId: string): Promise<unknown> {
    return this.#pool.evict?.(key) ?? this.#pool.close(contextId);
  }

  #report(tools: NonNullable<AgentOptions['tools']>): void {
    if (!this.#reported) reportStatefulTools(tools);
    this.#reported = true;
  }
}
