import { Duration } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type { AgentAlarms } from './alarms.ts';
import type { MonitoredServer } from './monitored-server.ts';

export function createDashboard(server: MonitoredServer, alarms: AgentAlarms): cloudwatch.Dashboard {
  const graph = (title: string, ...left: cloudwatch.IMetric[]): cloudwatch.GraphWidget =>
    new cloudwatch.GraphWidget({ title, left, width: 8 });
  const percentiles = (
    metric: (options: cloudwatch.MetricOptions) => cloudwatch.Metric,
  ): cloudwatch.Metric[] => ['p50', 'p99'].map((statistic) => metric({ statistic, label: statistic }));
  const perFunction = (name: string, statistic: string): cloudwatch.Metric[] =>
    Object.entries({ api: server.api, worker: server.worker, workspace: server.workspace?.handler }).flatMap(
      ([label, handler]) => handler?.metric(name, { statistic, label: `${label} ${name}` }) ?? [],
    );
  const outcomes = ['Completed', 'Failed', 'Canceled', 'Rejected', 'Paused'] as const;

  return new cloudwatch.Dashboard(server, 'Dashboard', {
    defaultInterval: Duration.hours(3),
    widgets: [
      [new cloudwatch.AlarmStatusWidget({ alarms: Object.values(alarms), width: 24, height: 2 })],
      [
        graph('Tasks', ...outcomes.map((outcome) => server.metric(`Tasks${outcome}`))),
        graph('Time to first token', ...percentiles((options) => server.metric('TimeToFirstToken', options))),
        graph('Tokens', server.metric('InputTokens'), server.metric('OutputTokens')),
      ],
      [
        graph('Wait for the context', ...percentiles((options) => server.metric('LockWait', options))),
        graph(
          'Recoveries and losses',
          server.metric('Recoveries'),
          server.metric('PushesFailed'),
          server.metric('LateErrors'),
          server.metricDeadLetters({ label: 'Dead letters' }),
        ),
        graph(
          'Warm contexts',
          server.metric('PoolHits'),
          server.metric('PoolMisses'),
          server.metric('PoolEvictions'),
        ),
      ],
      [
        graph('Concurrency', ...perFunction('ConcurrentExecutions', 'Maximum')),
        graph('Errors and throttles', ...perFunction('Errors', 'Sum'), ...perFunction('Throttles', 'Sum')),
        graph('Wake-ups waiting', server.queue.metricApproximateNumberOfMessagesVisible()),
      ],
    ],
  });
}
