import { Duration, RemovalPolicy } from 'aws-cdk-lib';

export const DEFAULT_RETENTION = Duration.days(30);

/** Keeps data, but leaves nothing behind when the first deployment rolls back. */
export const DEFAULT_REMOVAL_POLICY = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE;

const MOST_DAYS = 3650;

export function retentionProblems(retention: Duration = DEFAULT_RETENTION, prop = 'retention'): string[] {
  if (retention.isUnresolved())
    return [`'${prop}' is only known at deployment; give a fixed number of days.`];
  const days = retention.toDays({ integral: false });
  return Number.isInteger(days) && days >= 1 && days <= MOST_DAYS
    ? []
    : [`'${prop}' is ${retention.toHumanString()}; give whole days, from 1 to ${MOST_DAYS}.`];
}
