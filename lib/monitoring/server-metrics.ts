import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as sqs from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { METRIC_UNITS, METRICS_NAMESPACE, type MetricName } from '../../lambda/telemetry/metric-names.ts';

/** The `metric*` methods of a server. Counts default to their sum, and times to p90, over five minutes. */
export abstract class ServerMetrics extends Construct {
  abstract readonly serverId: string;
  abstract readonly deadLetterQueue: sqs.IQueue;

  /** Any of the server's own metrics. */
  metric(metricName: MetricName, options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return new cloudwatch.Metric({
      namespace: METRICS_NAMESPACE,
      metricName,
      dimensionsMap: { server: this.serverId },
      statistic: METRIC_UNITS[metricName] === 'Count' ? 'Sum' : 'p90',
      ...options,
    }).attachTo(this);
  }

  /** Tasks that ended as COMPLETED. */
  metricCompletedTasks(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('TasksCompleted', options);
  }

  /** Tasks that ended as FAILED. */
  metricFailedTasks(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('TasksFailed', options);
  }

  /** Milliseconds until the first text of an answer. */
  metricTimeToFirstToken(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('TimeToFirstToken', options);
  }

  /** Tokens sent to the model. */
  metricInputTokens(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('InputTokens', options);
  }

  /** Tokens that the model wrote. */
  metricOutputTokens(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('OutputTokens', options);
  }

  /** Milliseconds that a turn waited for its context. */
  metricLockWait(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('LockWait', options);
  }

  /** Turns resumed after their runner was lost. */
  metricRecoveries(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('Recoveries', options);
  }

  /** Turns that found their context warm. */
  metricPoolHits(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('PoolHits', options);
  }

  /** Push notifications that were given up. */
  metricFailedPushes(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('PushesFailed', options);
  }

  /** Wake-ups that failed on every delivery. */
  metricDeadLetters(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.deadLetterQueue.metricApproximateNumberOfMessagesVisible(options);
  }
}
