import type { RemovalPolicy } from 'aws-cdk-lib';
import * as logs from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { DEFAULT_REMOVAL_POLICY } from './retention.ts';

export interface LogSettings {
  readonly logRetention?: logs.RetentionDays;
  readonly removalPolicy?: RemovalPolicy;
}

export function createLogGroup(scope: Construct, id: string, settings: LogSettings): logs.LogGroup {
  const { logRetention = logs.RetentionDays.ONE_MONTH, removalPolicy = DEFAULT_REMOVAL_POLICY } = settings;
  return new logs.LogGroup(scope, id, { retention: logRetention, removalPolicy });
}
