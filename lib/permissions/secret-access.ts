import { Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';

/** A secret imported by name has only a partial ARN, which fails when the name ends like an ARN's suffix. */
export function secretId(secret: secretsmanager.ISecret): string {
  const isLocal = secret.env.account === Stack.of(secret).account;
  return secret.secretFullArn ?? (isLocal ? secret.secretName : secret.secretArn);
}

/** CDK's `grantRead` also allows DescribeSecret, which is never called. */
export function grantSecretValue(secret: secretsmanager.ISecret, grantee: iam.IGrantable): void {
  iam.Grant.addToPrincipal({
    grantee,
    actions: ['secretsmanager:GetSecretValue'],
    resourceArns: [secret.secretFullArn ?? `${secret.secretArn}-??????`],
  });
  secret.encryptionKey?.grant(grantee, 'kms:Decrypt');
}
