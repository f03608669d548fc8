/** Half an emoji makes the request invalid JSON to Claude. `JSON.stringify` escapes no surrogate but those. */
export function wellFormed<Value extends object>(value: Value): Value {
  const text = JSON.stringify(value).replaceAll(/\\(?:\\|ud[89a-f]..)/g, (escape) =>
    escape === '\\\\' ? escape : '\ufffd',
  );
  return JSON.parse(text) as Value;
}

/** At most so many UTF-16 units of the text. It never ends in half an emoji. */
export function startOf(text: string, most: number): string {
  return text.slice(0, text.codePointAt(most - 1)! > 0xffff ? most - 1 : most);
}

export function shorten(text: string, maxCharacters: number): string {
  if (text.length <= maxCharacters) return text;
  const start = startOf(text, maxCharacters);
  return `${start}\n[${text.length - start.length} more characters were left out.]`;
}
