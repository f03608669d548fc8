import { ArnFormat, Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

function lambdaArn(scope: Construct, resource: string, resourceName: string, account?: string): string {
  const arnFormat = ArnFormat.COLON_RESOURCE_NAME;
  return Stack.of(scope).formatArn({ service: 'lambda', account, resource, resourceName, arnFormat });
}

export const imageArn = (scope: Construct, name: string): string => lambdaArn(scope, 'microvm-image', name);

export const baseImageArn = (scope: Construct): string =>
  lambdaArn(scope, 'microvm-image', 'al2023-1', 'aws');

export const managedConnectorArn = (scope: Construct, name: 'HTTP_INGRESS' | 'INTERNET_EGRESS'): string =>
  lambdaArn(scope, 'network-connector', `aws-network-connector:${name}`, 'aws');
