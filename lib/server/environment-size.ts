import { Tokenization } from 'aws-cdk-lib';

const LAMBDA_LIMIT_BYTES = 4096;
/** Values known only at deployment are mostly ARNs, URLs and generated names. A generated secret's ARN is this long. */
const TYPICAL_TOKEN = 'x'.repeat(110);

/** Lambda would refuse these variables halfway through a deployment. It measures them as JSON, escapes included. */
export function environmentSizeProblems(variables: Record<string, string>): string[] {
  const bytes = Buffer.byteLength(
    Tokenization.reverseString(JSON.stringify(variables))
      .mapTokens({ mapToken: () => TYPICAL_TOKEN })
      .join({ join: (left, right) => `${left ?? ''}${right ?? ''}` }),
  );
  if (bytes <= LAMBDA_LIMIT_BYTES) return [];
  return [
    `The functions' variables come to about ${bytes} bytes, and Lambda allows ${LAMBDA_LIMIT_BYTES}. ` +
      "Move long values from 'environment' to 'secrets' or 'bundling.files', and many API key callers to a 'directory'.",
  ];
}
