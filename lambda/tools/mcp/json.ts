export type JsonObject = Record<string, unknown>;

/** The text, unless it is blank or no text at all. */
export function textOf(value: unknown): string | undefined {
  return (typeof value === 'string' && value.trim()) || undefined;
}
