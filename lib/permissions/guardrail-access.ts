import { Aws, Reference, Token, Tokenization } from 'aws-cdk-lib';
import type { PolicyStatementProps } from 'aws-cdk-lib/aws-iam';

const GUARDRAIL_ID = /^[a-z0-9]+$/;

export function isGuardrail(guardrail: string): boolean {
  return guardrail.startsWith('arn:') || Token.isUnresolved(guardrail) || GUARDRAIL_ID.test(guardrail);
}

/**
 * A cross-region guardrail is also checked against its owner's guardrail profile, in each region that the profile
 * routes to. An ARN does not say whether there is one, and a profile allows nothing without a guardrail.
 */
export function guardrailStatements(guardrails: string[]): PolicyStatementProps[] {
  if (guardrails.length === 0) return [];
  const arns = guardrails.map((guardrail) =>
    isId(guardrail)
      ? `arn:${Aws.PARTITION}:bedrock:${Aws.REGION}:${Aws.ACCOUNT_ID}:guardrail/${guardrail}`
      : guardrail,
  );
  const profiles = arns.map(
    (arn) => `arn:${Aws.PARTITION}:bedrock:*:${arn.split(':')[4] ?? Aws.ACCOUNT_ID}:guardrail-profile/*`,
  );
  return [{ actions: ['bedrock:ApplyGuardrail'], resources: [...new Set([...arns, ...profiles])] }];
}

/** Of the values known only at deployment, `CfnGuardrail.attrGuardrailId` alone is known to be an id. */
function isId(guardrail: string): boolean {
  const token = Tokenization.reverseString(guardrail).firstToken;
  return token
    ? Reference.isReference(token) && token.displayName === 'GuardrailId'
    : GUARDRAIL_ID.test(guardrail);
}
