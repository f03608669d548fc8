import { S3Client } from '@aws-sdk/client-s3';
import type { AwsStores } from './aws-stores.ts';

export type AwsAccess = Pick<AwsStores, 'endpoint' | 'region' | 'credentials'>;

interface ClientSettings extends AwsAccess {
  maxAttempts: number;
  /** Builds each command's middleware once, and not for every call. */
  cacheMiddleware: boolean;
  requestHandler: { connectionTimeout: number; socketTimeout: number };
}

/** The SDK has no time limit of its own, and one hung call would outlast a lease. */
export function clientSettings({ endpoint, region, credentials }: AwsAccess): ClientSettings {
  const requestHandler = { connectionTimeout: 3000, socketTimeout: 5000 };
  return { endpoint, region, credentials, maxAttempts: 4, requestHandler, cacheMiddleware: true };
}

export function s3Client(access: AwsAccess): S3Client {
  return new S3Client({ ...clientSettings(access), forcePathStyle: access.endpoint !== undefined });
}
