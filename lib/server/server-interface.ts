import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type { IConstruct } from 'constructs';
import type { MetricName } from '../../lambda/telemetry/metric-names.ts';
import type { AgentAddress } from '../auth/agent-credential.ts';

/** An `A2AServer`, or one from `A2AServer.fromAttributes`. Either can be the target of `connect`. */
export interface IA2AServer extends IConstruct, AgentAddress {
  /** The agent's address. It ends in a slash, without which clients miss the card. */
  readonly url: string;
  /** The address of its public card. */
  readonly cardUrl: string;
  /** Allows execute-api:Invoke on this agent's routes. It needs `AgentAuth.iam()` or, if imported, `iam`. */
  grantInvoke(grantee: iam.IGrantable): iam.Grant;
  /**
   * Any of the server's own metrics. Counts default to their sum, and times to p90, over five minutes. An imported
   * server needs `serverId`.
   */
  metric(metricName: MetricName, options?: cloudwatch.MetricOptions): cloudwatch.Metric;
}
