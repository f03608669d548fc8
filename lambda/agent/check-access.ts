import type { AccessOptions, PerCallerLimits } from '../core/contracts/access.ts';
import type { Invokable } from '../core/contracts/invokable.ts';
import type { Tool } from '../core/contracts/tool.ts';
import { isObject } from '../core/json-shape.ts';
import { type OptionNames, refuseUnknownOptions } from '../core/known-options.ts';
import { limitProblem } from '../tasks/access/limit-values.ts';
import { unknownGroupProblem } from '../turn/access/approvals.ts';

const ACCESS: OptionNames<AccessOptions> = {
  delegates: true,
  approvers: true,
  operators: true,
  perCaller: true,
};
const PER_CALLER: OptionNames<PerCallerLimits> = {
  messagesPerMinute: true,
  activeTasks: true,
  tokensPerDay: true,
};

const subAgents = new WeakMap<Tool, Invokable>();

export function checkAccess(access: AccessOptions = {}): void {
  const { delegates, operators, approvers = {}, perCaller = {} } = access ?? {};
  for (const [name, group] of Object.entries({
    access,
    'access.approvers': approvers,
    'access.perCaller': perCaller,
  }))
    if (!isObject(group)) throw new TypeError(`${name} must be an object. See docs/reference/access.md.`);
  refuseUnknownOptions('access', access, ACCESS);
  refuseUnknownOptions('access.perCaller', perCaller, PER_CALLER);
  const rules = Object.entries(approvers).map(([group, rule]) => [`approvers.${group}`, rule] as const);
  const given = Object.entries({ delegates, operators }).filter(([, rule]) => rule !== undefined);
  for (const [name, rule] of [...given, ...rules])
    if (typeof rule !== 'function')
      throw new TypeError(
        `access.${name} must be a function of the caller, such as ({ id }) => id === 'ops'.`,
      );
  for (const name of Object.keys(PER_CALLER) as (keyof PerCallerLimits)[]) {
    const limit = perCaller[name];
    const problem = limit !== undefined && typeof limit !== 'function' && limitProblem(name, limit);
    if (problem) throw new TypeError(problem);
  }
}

/** Only the agent that is served has routes, so it must have every group that a local agent below it has. */
export function groupsOf(agent: Invokable | undefined): string[] {
  return Object.keys((agent as { options?: { access?: AccessOptions } })?.options?.access?.approvers ?? {});
}

export function noteSubAgent(tool: Tool, agent: Invokable): void {
  subAgents.set(tool, agent);
}

export function checkGroups(subject: string, groups: string[], access: AccessOptions | undefined): void {
  const problem = groups.map((group) => unknownGroupProblem(group, access?.approvers)).find(Boolean);
  if (problem) throw new TypeError(`${subject} ${problem}`);
}

export function checkApprovers(tool: Tool, access: AccessOptions | undefined): void {
  const own = tool.approvedBy === undefined ? [] : [tool.approvedBy];
  checkGroups(`The tool ${tool.name}`, [...own, ...groupsOf(subAgents.get(tool))], access);
}
