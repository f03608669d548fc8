import { ModelError, type ToolSpec } from 'a2a-cdk/runtime';
import { factsOf } from '../shared/error-chain.ts';
import { isTooLong } from '../shared/too-long.ts';
import { BAD_TOOL, OTHERWISE, type Rule, RULES, TOO_LONG } from './model-error-rules.ts';

/** What is known of the call that failed. */
interface FailedCall {
  /** Names the model to the operator. */
  label: string;
  /** Whether it held an image or a document. */
  hasFiles: boolean;
  /** In the order in which they were sent. */
  tools: ToolSpec[];
}

/** Says what the agent should do about a provider's error, in words that quote none of it. */
export function classifyError(cause: unknown, { label, hasFiles, tools }: FailedCall): ModelError {
  // A middleware may know better.
  if (cause instanceof ModelError) return cause;
  const { words, status } = factsOf(cause);
  const applies = (rule: Rule): boolean =>
    (rule.status?.test(String(status ?? 'none')) ?? true) &&
    (rule.says?.test(words) ?? true) &&
    (rule.hasFiles ?? hasFiles) === hasFiles;
  const rule = isTooLong(cause) ? TOO_LONG : (RULES.find(applies) ?? OTHERWISE);
  const tool = rule === BAD_TOOL ? toolNamedIn(words, tools) : undefined;
  const fix = rule.fix
    .replace('{model}', () => label)
    .replace('{tool}', () => (tool ? `the tool ${tool}` : 'a tool'));
  return new ModelError(rule.kind, rule.message, {
    cause,
    fix: status ? `HTTP ${status}. ${fix}` : fix,
    tool,
  });
}

/** Whether a filter refused the prompt itself, which Azure and OpenAI report as an error. */
export function isFiltered(error: unknown): boolean {
  const { words, status = 400 } = factsOf(error);
  return status === 400 && /(^|"code": ?")(content_filter|content_policy_violation)("|$)/m.test(words);
}

function toolNamedIn(words: string, tools: ToolSpec[]): string | undefined {
  const [, name] = /schema for function '([\w-]+)'/.exec(words) ?? [];
  if (name) return tools.find((tool) => tool.name === name)?.name;
  // Gemini lists every function under one tool.
  const [, index] = /function_declarations\[(\d+)/.exec(words) ?? /\btools[.[](\d+)/.exec(words) ?? [];
  return index === undefined ? undefined : tools[Number(index)]?.name;
}
