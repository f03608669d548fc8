// Each kind of stored record has its own format version, so that one can change while the others stay readable.

export class UnreadableRecord extends Error {
  override readonly name = 'UnreadableRecord';
  /** Safe to log and to show: it never quotes the record. */
  readonly fix = this.message;
}

/** A record with the version that it is stored in. */
export type Stamped<Shape> = Shape & { format: number };

export interface Versions<Shape> {
  /** One for every version that was ever released. Each gives today's shape. */
  readers: Record<number, (stored: object) => Shape>;
  /** The lowest version that can hold the record, so that the release before can still read it. */
  versionFor?(record: Shape): number;
  /** Makes the error for a version that has no reader. @default an `UnreadableRecord` */
  refuse?(version: unknown, latest: number): Error;
}

export interface RecordFormat<Shape> {
  /** `stamp` and `open` are for a record that is kept inside another, or not as JSON. */
  stamp(record: Shape): Stamped<Shape>;
  open(stored: { format?: unknown }): Shape;
  write(record: Shape): string;
  read(body: string | Uint8Array): Shape;
}

/** The reader of a version that is stored in today's shape. */
export function asStored<Shape>(stored: object): Shape {
  return stored as Shape;
}

export function recordFormat<Shape extends object>(
  kind: string,
  versions: Versions<Shape>,
): RecordFormat<Shape> {
  const latest = Math.max(...Object.keys(versions.readers).map(Number));
  if (latest > 1 && !versions.versionFor)
    throw new TypeError(`The ${kind} has several versions, so it needs versionFor.`);
  const stamp = (record: Shape): Stamped<Shape> => ({
    format: versions.versionFor?.(record) ?? 1,
    ...record,
  });

  function open({ format, ...stored }: { format?: unknown }): Shape {
    const isVersion = typeof format === 'number';
    const reader = isVersion && versions.readers[format];
    if (reader) return reader(stored);
    const problem = isVersion
      ? `has format ${format}, and this release reads up to ${latest}. Upgrade a2a-cdk.`
      : 'has no format version.';
    throw versions.refuse?.(format, latest) ?? new UnreadableRecord(`The stored ${kind} ${problem}`);
  }

  function parse(body: string | Uint8Array): object {
    try {
      return (JSON.parse(typeof body === 'string' ? body : new TextDecoder().decode(body)) as object) || {};
    } catch {
      throw new UnreadableRecord(`The stored ${kind} is not JSON.`);
    }
  }

  return {
    stamp,
    open,
    write: (record) => JSON.stringify(stamp(record)),
    read: (body) => open(parse(body)),
  };
}
