/** US dollars: on-demand list prices of us-east-1 in the first tier, with no free tier. */
export const PRICES = {
  modelInputToken: 2e-6,
  modelOutputToken: 10e-6,
  gatewayRequest: 3.5e-6,
  gbToInternet: 0.09,
  lambdaRequest: 0.2e-6,
  lambdaArmGbSecond: 0.0000133334,
  dynamoWriteUnit: 0.625e-6,
  dynamoReadUnit: 0.125e-6,
  /** Storage and point-in-time recovery. */
  dynamoGbMonth: 0.25 + 0.2,
  s3Put: 5e-6,
  s3Get: 0.4e-6,
  s3GbMonth: 0.023,
  sqsRequest: 0.4e-6,
  /** Added for a request whose message has a group id, so not for an empty poll. */
  sqsFairRequest: 0.1e-6,
  secretMonth: 0.4,
  secretRead: 5e-6,
  /** Ingestion, and a month of storage. */
  logGb: 0.5 + 0.03,
  alarmMetricMonth: 0.1,
  customMetricMonth: 0.3,
  /** With the vCPU that goes with each 2 GB. */
  microvmGbHour: 0.063,
  snapshotGbRead: 0.00155,
  snapshotGbWrite: 0.0038,
  snapshotGbMonth: 0.08,
  firewallDomainMonth: 0.0005,
};

export const HOURS_A_MONTH = 730;
/** Lambda gives CPU in proportion to memory, and a whole core at this size. */
export const FULL_CORE_MB = 1769;
