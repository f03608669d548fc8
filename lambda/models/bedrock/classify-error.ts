import { ModelError, type ToolSpec } from '../../core/contracts/model.ts';
import { RULES, UNAVAILABLE, VALIDATION } from './error-rules.ts';

export interface FailedCall {
  modelId: string;
  region: string;
  hasMedia: boolean;
  tools: ToolSpec[];
}

export function classifyError(cause: unknown, { modelId, region, hasMedia, tools }: FailedCall): ModelError {
  const { name, code, message = '', $metadata } = Object(cause) as Partial<AwsError>;
  const identity = `${name} ${code} HTTP ${$metadata?.httpStatusCode}`;
  const rule = RULES.find((rule) => rule.name.test(identity) && (rule.says?.test(message) ?? true));
  // What is left is a 5xx, a timeout or a broken stream.
  if (!rule) return new ModelError('transient', UNAVAILABLE, { cause });
  const tool = VALIDATION.test(identity) ? toolNamedIn(message, tools) : undefined;
  const fix = rule.fix
    ?.replace('{model}', () => `${modelId} in ${region}`)
    .replace('{tool}', () => (tool ? `the tool ${tool}` : 'a tool'));
  // A refusal that names a file can match any rule, and a bad file left in the history would fail every turn.
  const suspectsFile = hasMedia && rule.kind === 'fatal' && !rule.certain && VALIDATION.test(identity);
  return new ModelError(suspectsFile ? 'invalid-content' : rule.kind, rule.message, { cause, fix, tool });
}

function toolNamedIn(message: string, tools: ToolSpec[]): string | undefined {
  const [, index, member] = /tools\.(\d+)\.(member)?/.exec(message) ?? [];
  // Bedrock's own checks of a list's members count from one, and Claude's from zero.
  return index === undefined ? undefined : tools[Number(index) - (member ? 1 : 0)]?.name;
}

interface AwsError extends Error {
  code: string;
  $metadata: { httpStatusCode?: number };
}
