import { log } from '../telemetry/log.ts';
import { bedrock } from '../models/bedrock/bedrock-model.ts';
import { DEFAULT_MODEL_VARIABLE } from '../models/bedrock/default-model.ts';
import { callEach, inTime, storeInTime } from '../turn/user-code.ts';
import type { Clock } from '../core/clock.ts';
import { deriveTool } from './tools/derive-tool.ts';
import { refuseUnknownOptions } from '../core/known-options.ts';
import { resolveLimits } from '../core/limits.ts';
import type { Model } from '../core/contracts/model.ts';
import { namedApart } from './tools/named-apart.ts';
import { BEHAVIOR_OPTIONS, checkOptionNames, checkOptionTypes } from './option-names.ts';
import type { AgentOptions, Behavior, Limits } from './options.ts';
import type { SessionStore } from '../core/contracts/session-store.ts';
import { isControlFlow } from '../core/errors.ts';
import { enforceToolPolicy, reportLongCalls, type ToolPolicy } from './tools/tool-policy.ts';
import {
  type AgentContext,
  isToolSet,
  schemaProblem,
  type Tool,
  type ToolSet,
  tool,
} from '../core/contracts/tool.ts';
import type { Turn } from '../core/contracts/turn.ts';

export const ASK_CALLER = 'ask_caller';
export const FINAL_ANSWER = 'final_answer';

function loopToolNames({ askCaller, output }: Behavior): string[] {
  return [...(askCaller === false ? [] : [ASK_CALLER]), ...(output ? [FINAL_ANSWER] : [])];
}

export function checkBehavior(behavior: Behavior, strictToolPolicy: ToolPolicy): void {
  const { tools = [], output, execute } = behavior;
  checkOptionNames(behavior);
  checkOptionTypes(behavior);
  resolveLimits(behavior.limits);
  const ignored = (['model', 'systemPrompt', 'tools', 'output', 'hooks'] as const).filter(
    (name) => behavior[name],
  );
  if (execute && ignored.length > 0) {
    throw new TypeError(
      `An agent with execute calls no model, so remove ${ignored.join(', ')} or remove execute.`,
    );
  }
  const names = new Set(loopToolNames(behavior));
  for (const entry of namedApart(tools)) {
    if (typeof entry !== 'object')
      throw new TypeError('tools holds a function. Call it, as in tools: [shell()].');
    if ('asTool' in entry) throw new TypeError(`tools holds the agent ${entry.name}. Give its asTool().`);
    if (!isToolSet(entry)) tool(entry);
    if (names.has(entry.name))
      throw new TypeError(`The tool name ${entry.name} is taken. Rename one of the two.`);
    names.add(entry.name);
  }
  const problem = output && schemaProblem(output);
  if (problem) throw new TypeError(`output ${problem}`);
  enforceToolPolicy(tools, strictToolPolicy);
}

/** The log drops an error's message, which could quote a caller, and keeps its `fix`. */
function loggable(error: unknown): Error {
  return Object.assign(error as Error, { fix: (error as Error).message });
}

function checkFactoryResult(built: Behavior, options: AgentOptions): void {
  try {
    refuseUnknownOptions("A factory's result", built, BEHAVIOR_OPTIONS);
    checkBehavior({ ...options, ...built }, options.strictToolPolicy);
  } catch (error) {
    throw loggable(error);
  }
}

// One client for each model id, however many contexts use it.
const modelsById = new Map<string | undefined, Model>();

function resolveModel(model: Behavior['model']): Model {
  if (typeof model === 'object') return model;
  const id = model || process.env[DEFAULT_MODEL_VARIABLE];
  let resolved = modelsById.get(id);
  if (!resolved) modelsById.set(id, (resolved = bedrock(model ? { modelId: model } : {})));
  return resolved;
}

/** One context's agent: its behavior, and its own copies of the tools that need them. */
export class AgentInstance {
  readonly behavior: Behavior & Pick<AgentOptions, 'strictToolPolicy'>;
  readonly limits: Required<Limits>;
  readonly tools: Tool[] = [];
  readonly #context: AgentContext;
  readonly #clock: Clock;
  readonly #ownTools: Tool[] = [];
  readonly #fromSets = new Set<Tool>();
  readonly #unloaded = new Set<ToolSet>();

  private constructor(behavior: Behavior, limits: Required<Limits>, context: AgentContext, clock: Clock) {
    this.#clock = clock;
    this.behavior = behavior;
    this.limits = limits;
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

  /** Undefined where the agent uses the server's. */
  get sessionStore(): SessionStore | undefined {
    return this.behavior.sessionStore && storeInTime(this.#clock, this.behavior.sessionStore);
  }

  /** A set that cannot be loaded is left out of this turn and tried again on the next. */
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

  /** Stops offering a tool that the model refuses, if it came from a set. The agent's own must be mended instead. */
  leaveOut(name: string, error: unknown): boolean {
    const index = this.tools.findIndex((entry) => entry.name === name && this.#fromSets.has(entry));
    if (index < 0) return false;
    this.tools.splice(index, 1);
    log.warn('The model refuses a tool of a tool set, so that tool is left out', { tool: name, error });
    return true;
  }

  close(): Promise<void> {
    const owners = [...this.#ownTools, this.behavior];
    return callEach(this.#clock, 'cleanup', owners, (owner) => owner.cleanup?.(this.#context));
  }

  /** One tool that cannot be used does not cost its set the others. */
  #addFrom(set: ToolSet, entry: Tool): void {
    try {
      const { name } = tool(entry);
      if (loopToolNames(this.behavior).includes(name) || this.tools.some((other) => other.name === name))
        throw new TypeError(`The tool name ${name} is taken.`);
      enforceToolPolicy([entry], this.behavior.strictToolPolicy);
    } catch (error) {
      const fields = { toolSet: set.name, tool: entry?.name, error: loggable(error) };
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
