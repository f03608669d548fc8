import { isToolSet, scopeOf, type Tool, type ToolSet } from '../../core/contracts/tool.ts';
import { LONGEST_CALL_SECONDS } from '../../core/limits.ts';
import { log } from '../../telemetry/log.ts';
import type { AgentOptions } from '../options.ts';

type ToolPolicy = AgentOptions['strictToolPolicy'];

/** Tools that by their nature keep state between calls. */
const STATEFUL_TOOLS = new Set([
  'python_repl',
  'shell',
  'use_computer',
  'code_interpreter',
  'browser',
  'mcp_client',
  'graph',
  'workflow',
  'mem0_memory',
]);

function statefulTools(tools: (Tool | ToolSet)[]): Tool[] {
  return tools.filter((entry): entry is Tool => !isToolSet(entry) && STATEFUL_TOOLS.has(entry.name));
}

function leakWarning({ name }: Tool): string {
  return `The tool ${name} keeps state but is shared by all contexts. Give it cloneForContext, or the scope 'context-keyed'.`;
}

/** Why the policy refuses a tool. */
function policyProblem(entry: Tool, policy: ToolPolicy): string | undefined {
  if (!policy || scopeOf(entry) !== 'shared') return undefined;
  if (STATEFUL_TOOLS.has(entry.name)) return leakWarning(entry);
  if (entry.scope) return undefined;
  const problem = `The tool ${entry.name} does not state its scope. Give it the scope 'shared' if it keeps no state.`;
  if (policy === 'explicit') return problem;
  log.warnOnce(`strictToolPolicy cannot vouch for every tool. ${problem}`);
  return undefined;
}

export function enforceToolPolicy(tools: (Tool | ToolSet)[], policy: ToolPolicy): void {
  const problems = tools.flatMap((entry) => (isToolSet(entry) ? [] : (policyProblem(entry, policy) ?? [])));
  if (problems.length > 0) throw new TypeError(`strictToolPolicy: ${problems.join(' ')}`);
}

/** Lambda ends an invocation after 900 seconds, and only an idempotent call goes on in the next. */
export function reportLongCalls(tools: (Tool | ToolSet)[], toolSeconds: number): void {
  if (!process.env.AWS_LAMBDA_FUNCTION_NAME) return;
  for (const entry of tools) {
    if (isToolSet(entry) || entry.idempotent) continue;
    const seconds = entry.timeoutSeconds ?? toolSeconds;
    if (seconds <= LONGEST_CALL_SECONDS) continue;
    const option = entry.timeoutSeconds ? 'timeoutSeconds' : 'limits.toolSeconds';
    log.warnOnce(
      `${option} gives the tool ${entry.name} ${seconds} seconds, but Lambda stops at 900, and its outcome is then unknown. Give it at most ${LONGEST_CALL_SECONDS}, or make it idempotent and keep its progress in turn.checkpoint.`,
    );
  }
}

export function reportStatefulTools(tools: (Tool | ToolSet)[]): void {
  for (const entry of statefulTools(tools)) {
    const fields = { tool: entry.name, scope: scopeOf(entry) };
    if (fields.scope === 'shared') log.warn(leakWarning(entry), fields);
    else log.info('Stateful tool', fields);
  }
}
