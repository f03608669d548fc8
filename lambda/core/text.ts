/** Half an emoji makes the request invalid JSON to Claude. `JSON.stringify` escapes no surrogate but those. */
export function wellFormed<Value extends object>(value: Value): Value {
  const text = JSON.stringify(value).replaceAll(/\\(?:\\|ud[89a-f]..)/g, (escape) =>
    escape === '\\\\' ? escape : '\ufffd',
  );
  return JSON.parse(text) as Value;
}

export function shorten(text: string, maxCharacters: number): string {
  if (text.length <= maxCharacters) return text;
  return `${text.slice(0, maxCharacters)}\n[${text.length - maxCharacters} more characters were left out.]`;
}
