import type { Behavior } from '../core/contracts/behavior.ts';
import { isToolSet } from '../core/contracts/tool.ts';
import { misuse } from '../core/errors.ts';
import { refuseUnknownOptions } from '../core/known-options.ts';
import { resolveLimits } from '../core/limits.ts';
import { tool } from '../core/tools/define-tool.ts';
import { schemaProblem } from '../core/tools/schemas.ts';
import { loopToolNames } from '../executors/model-loop/loop-tool-names.ts';
import { checkAccess, checkApprovers } from './check-access.ts';
import { BEHAVIOR_OPTIONS, checkOptionNames, checkOptionTypes } from './option-names.ts';
import type { AgentOptions } from './options.ts';
import { namedApart } from './tools/named-apart.ts';
import { enforceToolPolicy } from './tools/tool-policy.ts';

function refuseLoopOptions({ model, history, systemPrompt, output, hooks }: Behavior): void {
  const given = {
    model: model && !history?.summarize,
    systemPrompt,
    output,
    'hooks.beforeModel': hooks && 'beforeModel' in hooks,
    'hooks.afterModel': hooks && 'afterModel' in hooks,
  };
  const ignored = Object.entries(given).flatMap(([name, value]) => (value ? name : []));
  if (ignored.length === 0) return;
  throw new TypeError(
    `An agent with execute has no model loop, so remove ${ignored.join(', ')} or remove execute.`,
  );
}

export function checkBehavior(behavior: AgentOptions): void {
  const { tools = [], output, execute, access, sessionStore, strictToolPolicy } = behavior;
  checkOptionNames(behavior);
  checkOptionTypes(behavior);
  resolveLimits(behavior.limits);
  checkAccess(access);
  if (access?.operators && sessionStore && !(sessionStore.list && sessionStore.deleteFolder))
    throw new TypeError(
      'access.operators needs list and deleteFolder on the sessionStore, to export and erase.',
    );
  if (execute) refuseLoopOptions(behavior);
  if (behavior.history?.instructions && behavior.history.summarize === undefined)
    throw new TypeError('history.instructions are for the summary. Add summarize: true, or remove them.');
  const names = new Set(loopToolNames(behavior));
  for (const entry of namedApart(tools)) {
    if (typeof entry !== 'object')
      throw new TypeError('tools holds a function. Call it, as in tools: [shell()].');
    if ('asTool' in entry) throw new TypeError(`tools holds the agent ${entry.name}. Give its asTool().`);
    if (!isToolSet(entry)) checkApprovers(tool(entry), access);
    if (names.has(entry.name))
      throw new TypeError(`The tool name ${entry.name} is taken. Rename one of the two.`);
    names.add(entry.name);
  }
  const problem = output && schemaProblem(output);
  if (problem) throw new TypeError(`output ${problem}`);
  enforceToolPolicy(tools, strictToolPolicy);
}

export function checkFactoryResult(built: Behavior, options: AgentOptions): void {
  try {
    refuseUnknownOptions("A factory's result", built, BEHAVIOR_OPTIONS);
    if (built.hooks?.onEvent && built.hooks.onEvent !== options.hooks?.onEvent)
      throw new TypeError(
        "hooks.onEvent belongs to no one context. Move it from the factory's result to the agent.",
      );
    checkBehavior({ ...options, ...built });
  } catch (error) {
    throw misuse(error as Error);
  }
}
