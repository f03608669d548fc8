import type { Clock } from '../core/clock.ts';
import type { Behavior, Limits } from '../core/contracts/behavior.ts';
import type { Model } from '../core/contracts/model.ts';
import type { SessionStore } from '../core/contracts/session-store.ts';
import { type AgentContext, isToolSet, type Tool, type ToolSet } from '../core/contracts/tool.ts';
import type { Turn } from '../core/contracts/turn.ts';
import { isControlFlow, misuse } from '../core/errors.ts';
import { resolveLimits } from '../core/limits.ts';
import { tool } from '../core/tools/define-tool.ts';
import type { Executor } from '../executors/executor.ts';
import { loopToolNames } from '../executors/model-loop/loop-tool-names.ts';
import { resolveModel } from '../models/resolve-model.ts';
import { log } from '../telemetry/log.ts';
import type { ContextAgent } from '../turn/turn-run.ts';
import { callEach, inTime, storeInTime } from '../turn/user-code.ts';
import { checkApprovers } from './check-access.ts';
import { checkFactoryResult } from './check-behavior.ts';
import { chooseExecutor } from './choose-executor.ts';
import type { AgentOptions } from './options.ts';
import { deriveTool } from './tools/derive-tool.ts';
import { namedApart } from './tools/named-apart.ts';
import { enforceToolPolicy, reportLongCalls } from './tools/tool-policy.ts';

export class AgentInstance implements ContextAgent {
  readonly behavior: Behavior & Pick<AgentOptions, 'strictToolPolicy' | 'access'>;
  readonly limits: Required<Limits>;
  readonly tools: Tool[] = [];
  readonly executor: Executor;
  onClose: (() => void) | undefined;
  readonly #context: AgentContext;
  readonly #clock: Clock;
  readonly #ownTools: Tool[] = [];
  readonly #fromSets = new Set<Tool>();
  readonly #unloaded = new Set<ToolSet>();

  private constructor(behavior: Behavior, limits: Required<Limits>, context: AgentContext, clock: Clock) {
    this.#clock = clock;
    this.behavior = behavior;
    this.limits = limits;
    this.executor = chooseExecutor(behavior, this.tools);
    this.#context = context;
  }

  static async create(options: AgentOptions, context: AgentContext, clock: Clock): Promise<AgentInstance> {
    const built = options.factory && (await inTime(clock, 'factory', () => options.factory?.(context)));
    const behavior = { ...options, ...built };
    if (built) checkFactoryResult(built, options);
    const instance = new AgentInstance(
      behavior,
      resolveLimits(options.limits, built?.limits),
      context,
      clock,
    );
    try {
      for (const entry of namedApart(behavior.tools)) {
        if (isToolSet(entry)) instance.#unloaded.add(entry);
        else if (entry.cloneForContext) {
          const clone = await inTime(clock, 'cloneForContext', () => entry.cloneForContext?.(context));
          instance.#own(deriveTool(entry, clone ?? {}));
        } else instance.tools.push(entry);
      }
    } catch (error) {
      await instance.close();
      throw error;
    }
    reportLongCalls(instance.tools, instance.limits.toolSeconds);
    return instance;
  }

  get model(): Model {
    return resolveModel(this.behavior.model);
  }

  /** No hook, tool set or `execute` would run before a new task's first model call has ended. */
  get startsWithModel(): boolean {
    const { hooks } = this.behavior;
    return (
      Boolean(this.executor.callsModelFirst) &&
      !hooks?.beforeModel &&
      !hooks?.afterModel &&
      this.#unloaded.size === 0
    );
  }

  /** Undefined where the agent uses the server's. */
  get sessionStore(): SessionStore | undefined {
    return this.behavior.sessionStore && storeInTime(this.#clock, this.behavior.sessionStore);
  }

  async loadToolSets(turn: Turn): Promise<void> {
    for (const set of this.#unloaded) {
      try {
        for (const entry of await set.load(turn)) this.#addFrom(set, entry);
        this.#unloaded.delete(set);
      } catch (error) {
        if (isControlFlow(error)) throw error;
        log.warn('A tool set could not be loaded, so this turn runs without it', {
          toolSet: set.name,
          error,
        });
      }
    }
  }

  leaveOut(name: string, error: unknown): boolean {
    const index = this.tools.findIndex((entry) => entry.name === name && this.#fromSets.has(entry));
    if (index < 0) return false;
    this.tools.splice(index, 1);
    log.warn('The model refuses a tool of a tool set, so that tool is left out', { tool: name, error });
    return true;
  }

  async close(): Promise<void> {
    this.onClose?.();
    const owners = [...this.#ownTools, this.behavior];
    await callEach(this.#clock, 'cleanup', owners, (owner) => owner.cleanup?.(this.#context));
  }

  /** One tool that cannot be used does not cost its set the others. */
  #addFrom(set: ToolSet, entry: Tool): void {
    try {
      const { name } = tool(entry);
      if (loopToolNames(this.behavior).includes(name) || this.tools.some((other) => other.name === name))
        throw new TypeError(`The tool name ${name} is taken.`);
      checkApprovers(entry, this.behavior.access);
      enforceToolPolicy([entry], this.behavior.strictToolPolicy);
    } catch (error) {
      const fields = { toolSet: set.name, tool: entry?.name, error: misuse(error as Error) };
      return log.warn('A tool of a tool set is left out', fields);
    }
    reportLongCalls([entry], this.limits.toolSeconds);
    this.#fromSets.add(entry);
    this.#own(entry);
  }

  #own(entry: Tool): void {
    this.tools.push(entry);
    this.#ownTools.push(entry);
  }
}
