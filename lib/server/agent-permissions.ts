import * as iam from 'aws-cdk-lib/aws-iam';
import { guardrailStatements } from '../permissions/guardrail-access.ts';
import { grantSecretValue } from '../permissions/secret-access.ts';
import type { A2AServerProps } from './server-props.ts';
import type { ToolNeeds } from '../permissions/tool-permissions.ts';

/** Allows what the agent's own code calls besides its models: guardrails, built-in tools, secrets and X-Ray. */
export function allowAgentCalls(role: iam.IRole, props: A2AServerProps, tools: ToolNeeds[]): void {
  const { guardrails = [], secrets = {}, tracing } = props;
  // Some tools share statements.
  const needed = [...new Set(tools.flatMap((tool) => tool.statements)), ...guardrailStatements(guardrails)];
  if (tracing) needed.push({ actions: ['xray:PutTraceSegments', 'xray:PutSpans'], resources: ['*'] });

  for (const statement of needed) role.addToPrincipalPolicy(new iam.PolicyStatement(statement));
  for (const secret of Object.values(secrets)) grantSecretValue(secret, role);
}
