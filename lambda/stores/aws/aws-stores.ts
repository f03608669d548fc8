import type { AwsCredentials } from '../../core/contracts/aws-credentials.ts';

/** The stores of a deployed `A2AServer`, or your own with the same table keys. */
export interface AwsStores {
  tableName: string;
  bucketName: string;
  /** This process polls the queue, beside any other instance or worker function. */
  queueUrl: string;
  /** @default 'a2a/contexts/' */
  sessionsPrefix?: string;
  /** The function that keeps workspaces on EFS. @default workspaces are folders on this machine */
  workspaceFunction?: string;
  /** An emulator's address. @default AWS */
  endpoint?: string;
  /** @default the AWS SDK's own choice */
  region?: string;
  /** @default the AWS SDK's own chain */
  credentials?: AwsCredentials | (() => Promise<AwsCredentials>);
}
