import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import { METRIC_UNITS, METRICS_NAMESPACE, type MetricName } from '../../lambda/telemetry/metric-names.ts';

/** One of the metrics that a server's functions publish. */
export function serverMetric(
  scope: Construct,
  serverId: string,
  metricName: MetricName,
  options?: cloudwatch.MetricOptions,
): cloudwatch.Metric {
  return new cloudwatch.Metric({
    namespace: METRICS_NAMESPACE,
    metricName,
    dimensionsMap: { server: serverId },
    statistic: METRIC_UNITS[metricName] === 'Count' ? 'Sum' : 'p90',
    ...options,
  }).attachTo(scope);
}
