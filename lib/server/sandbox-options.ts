import type { AgentBundle } from '../bundling/agent-bundle.ts';
import type { LinuxSandboxOptions } from '../sandbox/options.ts';
import type { A2AServerProps } from './server-props.ts';

/**
 * Undefined for an agent with no Linux sandbox. Without a bundle the prop decides, since it may refer to other
 * stacks, whose exports must not depend on which are being synthesized.
 */
export function sandboxOptions(
  { linuxSandbox }: A2AServerProps,
  bundle: AgentBundle | undefined,
): LinuxSandboxOptions | undefined {
  if (!bundle) return linuxSandbox;
  return bundle.tools.some((tool) => tool.microvms) ? linuxSandbox || {} : undefined;
}
