import { scopeOf, type Tool } from '../contracts/tool.ts';
import { type OptionNames, refuseUnknownOptions } from '../known-options.ts';
import { schemaProblem } from './schemas.ts';

export const TOOL_OPTIONS: OptionNames<Tool> = {
  name: true,
  description: true,
  input: true,
  run: true,
  idempotent: true,
  needsApproval: true,
  approvedBy: true,
  approvalTimeoutSeconds: true,
  onceBy: true,
  onceForSeconds: true,
  timeoutSeconds: true,
  readsAttachments: true,
  onCancel: true,
  scope: true,
  cloneForContext: true,
  cleanup: true,
  downstream: true,
};

const MAX_ONCE_SECONDS = 3650 * 86_400;

/** Why `approvedBy` and `onceBy`, with their options, would not do what they say. */
export function problemWithGuards(definition: Tool): string | undefined {
  const {
    approvedBy,
    needsApproval,
    approvalTimeoutSeconds: deadline,
    onceForSeconds: lifetime,
  } = definition;
  const isDuration = (seconds: unknown, most: number): boolean =>
    typeof seconds === 'number' && seconds > 0 && seconds <= most;
  if (approvedBy !== undefined && (typeof approvedBy !== 'string' || !approvedBy))
    return 'approvedBy is the name of one group of access.approvers.';
  if (approvedBy && needsApproval === false)
    return 'with needsApproval: false, approvedBy would never be asked. Remove one of the two.';
  if (deadline !== undefined && !(approvedBy && isDuration(deadline, Infinity)))
    return 'approvalTimeoutSeconds is a number above 0, and needs approvedBy.';
  if (!/^(function|undefined)$/.test(typeof definition.onceBy))
    return 'onceBy is a function that gives the key, such as ({ order }) => order.';
  if (lifetime !== undefined && !(definition.onceBy && isDuration(lifetime, MAX_ONCE_SECONDS)))
    return `onceForSeconds is a number above 0, up to ${MAX_ONCE_SECONDS}, and needs onceBy.`;
  return undefined;
}

/** Checks a tool's definition, and infers its input type from the schema. */
export function tool<Input>(definition: Tool<Input>): Tool<Input> {
  const { name, description, input } = definition;
  const refuse = (problem: string): never => {
    throw new TypeError(`Tool ${JSON.stringify(name)}: ${problem}`);
  };
  refuseUnknownOptions(`Tool ${JSON.stringify(name)}`, definition, TOOL_OPTIONS);
  if (typeof name !== 'string' || !/^[\w-]{1,64}$/.test(name))
    refuse('a name is 1 to 64 letters, digits, _ or -.');
  if (!description?.trim()) refuse('give it a description, which is how the model knows when to call it.');
  if (typeof definition.run !== 'function') refuse('run must be a function.');
  const problem = schemaProblem(input);
  if (problem) refuse(`input ${problem}`);
  const { timeoutSeconds = Infinity } = definition;
  if (!(timeoutSeconds > 0)) refuse(`timeoutSeconds is ${timeoutSeconds}. Give a number above 0.`);
  const guardProblem = problemWithGuards(definition);
  if (guardProblem) refuse(guardProblem);
  if (definition.scope && !['shared', 'context-keyed', 'per-context'].includes(definition.scope)) {
    refuse("scope is 'shared', 'context-keyed' or 'per-context'.");
  }
  if ((scopeOf(definition) === 'per-context') !== (definition.cloneForContext !== undefined)) {
    refuse("the scope 'per-context' and cloneForContext go together.");
  }
  return definition;
}
