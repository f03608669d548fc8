import { Annotations } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { type AgentAuth, schemeOf } from '../auth/agent-auth.ts';
import { type AgentBundle, bundleAgent } from '../bundling/agent-bundle.ts';
import { isBundlingRequired } from '../bundling/skipped-bundle.ts';
import { refuseProps } from '../core/refuse-props.ts';
import { sandboxProblems } from '../sandbox/sandbox-problems.ts';
import { sandboxOptions } from './sandbox-options.ts';
import { fileProblems, serverProblems } from './server-problems.ts';
import type { A2AServerProps } from './server-props.ts';

/**
 * Bundles the agent, or throws every problem with the props and with what the agent needs from them. A stack that
 * is not being synthesized gets no bundle, and only its props are checked.
 */
export function checkedBundle(
  server: Construct,
  props: A2AServerProps,
  auth: AgentAuth,
): AgentBundle | undefined {
  const problems = [...fileProblems(props)];
  const features = {
    jwt: Boolean(schemeOf(auth, 'jwt')),
    signedCard: Boolean(props.signingKeys?.length),
    eventBus: Boolean(props.eventBus),
  };
  let bundle: AgentBundle | undefined;
  try {
    if (problems.length === 0 && isBundlingRequired(server))
      bundle = bundleAgent(props.entry, { ...props.bundling, ...features });
  } catch (error) {
    problems.push(`'entry': ${(error as Error).message}`);
  }
  const stranded = bundle?.tools.filter((tool) => tool.workspace && props.workspace === false) ?? [];
  for (const { name } of stranded) {
    problems.push(`'workspace' is false, but the tool ${name} keeps its state there; remove one of them.`);
  }
  const sandbox = sandboxOptions(props, bundle);
  if (sandbox) problems.push(...sandboxProblems(server, sandbox, props.role));
  else if (bundle && props.linuxSandbox)
    problems.push(
      "'linuxSandbox' is set, but the agent does not use linuxSandbox(); give it to a tool, as in pythonRepl({ sandbox: linuxSandbox() }), or remove the prop.",
    );
  problems.push(...serverProblems(server, props, auth));
  if (problems.length > 0) bundle?.discard();
  refuseProps(server, problems);
  for (const warning of bundle?.warnings ?? [])
    Annotations.of(server).addWarningV2('a2a-cdk:leftOutOfBundle', warning);
  return bundle;
}
