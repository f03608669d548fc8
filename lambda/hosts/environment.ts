/** For a variable that the construct sets. If it is missing, someone edited the function by hand. */
export function required(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`The environment variable ${name} is not set. Deploy the stack again.`);
  return value;
}

export function optionalNumber(name: string): number | undefined {
  return Number(process.env[name]) || undefined;
}

export function optionalJson<Value>(name: string): Value | undefined {
  const value = process.env[name];
  return value ? (JSON.parse(value) as Value) : undefined;
}
