export const METRICS_NAMESPACE = 'A2A';

/** The metrics that a server publishes. */
export type MetricName =
  | 'TasksCompleted'
  | 'TasksFailed'
  | 'TasksCanceled'
  | 'TasksRejected'
  | 'TasksPaused'
  | 'TimeToFirstToken'
  | 'InputTokens'
  | 'OutputTokens'
  | 'LockWait'
  | 'Recoveries'
  | 'PoolHits'
  | 'PoolMisses'
  | 'PoolEvictions'
  | 'PushesFailed'
  | 'LateErrors';

export const METRIC_UNITS: Readonly<Record<MetricName, 'Count' | 'Milliseconds'>> = {
  TasksCompleted: 'Count',
  TasksFailed: 'Count',
  TasksCanceled: 'Count',
  TasksRejected: 'Count',
  TasksPaused: 'Count',
  TimeToFirstToken: 'Milliseconds',
  InputTokens: 'Count',
  OutputTokens: 'Count',
  LockWait: 'Milliseconds',
  Recoveries: 'Count',
  PoolHits: 'Count',
  PoolMisses: 'Count',
  PoolEvictions: 'Count',
  PushesFailed: 'Count',
  LateErrors: 'Count',
};
