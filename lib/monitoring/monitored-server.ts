import type * as apigateway from 'aws-cdk-lib/aws-apigateway';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as sqs from 'aws-cdk-lib/aws-sqs';
import type { ServerMetrics } from './server-metrics.ts';

/** The parts of a server that its alarms and dashboard watch. */
export interface MonitoredServer extends ServerMetrics {
  readonly api: lambda.IFunction;
  readonly worker: lambda.IFunction;
  readonly workspace: { readonly handler: lambda.IFunction } | undefined;
  readonly restApi: apigateway.IRestApi;
  readonly queue: sqs.IQueue;
}
