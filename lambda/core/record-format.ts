/** The version of every JSON record that the task and session layers store. */
export const FORMAT = 1;

export class UnreadableRecord extends Error {
  override readonly name = 'UnreadableRecord';
  /** Safe to log and to show: it never quotes the record. */
  readonly fix = this.message;
}

export function writeRecord(record: object): string {
  return JSON.stringify({ format: FORMAT, ...record });
}

export function readRecord<Shape>(kind: string, body: string | Uint8Array): Shape {
  let parsed: { format?: unknown } | null;
  try {
    parsed = JSON.parse(typeof body === 'string' ? body : new TextDecoder().decode(body)) as typeof parsed;
  } catch {
    throw new UnreadableRecord(`The stored ${kind} is not JSON.`);
  }
  const { format: _, ...record } = checkFormat<{ format?: unknown }>(kind, parsed || {});
  return record as Shape;
}

/** For a record inside another, which has a version of its own. */
export function checkFormat<Stored extends { format?: unknown } | undefined>(
  kind: string,
  stored: Stored,
): Stored {
  if (stored === undefined || stored.format === FORMAT) return stored;
  throw new UnreadableRecord(
    typeof stored.format === 'number'
      ? `The stored ${kind} has format ${stored.format}, and this release reads up to ${FORMAT}. Upgrade a2a-cdk.`
      : `The stored ${kind} has no format version.`,
  );
}
