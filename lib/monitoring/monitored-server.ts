import type * as apigateway from 'aws-cdk-lib/aws-apigateway';
import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as sqs from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import type { MetricName } from '../../lambda/telemetry/metric-names.ts';

/** The parts of a server that its alarms and dashboard watch. */
export interface MonitoredServer extends Construct {
  readonly api: lambda.IFunction;
  readonly worker: lambda.IFunction;
  readonly workspace: { readonly handler: lambda.IFunction } | undefined;
  readonly restApi: apigateway.IRestApi;
  readonly queue: sqs.IQueue;
  metric(metricName: MetricName, options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  metricDeadLetters(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
}
