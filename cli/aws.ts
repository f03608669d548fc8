import { asSentence, CliError, messageOf } from './exit.ts';

export interface AwsFlags {
  profile?: string;
  region?: string;
}

/** Without these, the SDK waits for ever on a network that drops packets. */
export const CLIENT_SETTINGS = { requestHandler: { connectionTimeout: 5000, socketTimeout: 15_000 } };

const SIGN_IN = 'Run "aws login" or "aws sso login", or choose a profile with --profile.';

/** Through the environment, the choice reaches every client: ours, the signer's and the model's. */
export function useAwsFlags({ profile, region }: AwsFlags): void {
  if (profile) process.env.AWS_PROFILE = profile.trim();
  // The CDK and AWS command lines also read AWS_DEFAULT_REGION, and the SDK does not.
  const chosen = region?.trim().toLowerCase() || process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION;
  if (chosen) process.env.AWS_REGION = chosen;
}

/** What to do about a failed call, where `action` is its IAM action. */
export function fixFor(error: unknown, action: string): string | undefined {
  const { name, code, message } = error as NodeJS.ErrnoException;
  if (
    /CredentialsProvider|TokenProvider|Expired|InvalidClientTokenId|UnrecognizedClient|Signature/.test(name)
  ) {
    return SIGN_IN;
  }
  if (name.includes('AccessDenied')) return `Use credentials that allow ${action}.`;
  if (message.includes('Region is missing')) return 'Choose a region with --region or AWS_REGION.';
  if (name === 'TimeoutError' || code?.startsWith('E')) return "Check the network and the region's name.";
  return undefined;
}

export function awsFailure(doing: string, action: string, cause: unknown): CliError {
  const said = asSentence(messageOf(cause));
  return new CliError(`Could not ${doing}: ${said} ${fixFor(cause, action) ?? ''}`.trimEnd(), { cause });
}
