/** The table's keys, all strings. The index projects every attribute. */
export const TABLE_SCHEMA = {
  partitionKey: 'pk',
  sortKey: 'sk',
  timeToLive: 'ttl',
  index: { name: 'byCaller', partitionKey: 'callerPk', sortKey: 'callerSk' },
} as const;
