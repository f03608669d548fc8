/** Reads a Converse request, in the wire form (base64) or the SDK's (bytes). */

const TOKENS_PER_IMAGE = 1600;

/** How Bedrock passes on a refusal that is the model's and not its own. */
export const fromModel = (message: string) => `The model returned the following errors: ${message}`;

/** How AWS refuses a field that breaks the API's own constraints. */
export const violation = (field: string, constraint: string) =>
  `1 validation error detected: Value at '${field}' failed to satisfy constraint: Member must ${constraint}`;

export function inputTokens(request: any): number {
  const text = JSON.stringify([request.system, request.messages, request.toolConfig], (key, value) =>
    key === 'source' || key === 'signature' ? undefined : value,
  );
  const documentText = blocksOf(request, 'document')
    .filter(({ format }) => ['csv', 'html', 'txt', 'md'].includes(format))
    .reduce((sum, document) => sum + bytesOf(document).length, 0);
  return Math.ceil((text.length + documentText) / 4) + blocksOf(request, 'image').length * TOKENS_PER_IMAGE;
}

export function bytesOf({ source }: any): Buffer {
  return typeof source?.bytes === 'string'
    ? Buffer.from(source.bytes, 'base64')
    : Buffer.from(source?.bytes ?? []);
}

/** The values of every block of one kind, those inside tool results included. */
export function blocksOf(request: any, kind: string): any[] {
  return (request.messages ?? [])
    .flatMap(nestedBlocks)
    .filter((block) => kind in block)
    .map((block) => block[kind]);
}

export function nestedBlocks(message: any): any[] {
  return (message?.content ?? []).flatMap((block) => [block, ...(block.toolResult?.content ?? [])]);
}

export function isObject(value: unknown): boolean {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
