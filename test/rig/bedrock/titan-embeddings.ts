import { createHash } from 'node:crypto';

/** Titan Text Embeddings V2's reply, or the reason it refuses. Texts that share words come out close. */
export function embed({ inputText, dimensions = 1024, normalize = true, embeddingTypes, ...extra }: any) {
  if (typeof inputText !== 'string' || inputText === '')
    return { refusal: 'inputText: expected minLength: 1' };
  if (![256, 512, 1024].includes(dimensions)) return { refusal: 'dimensions: only 256, 512 or 1024' };
  if (Object.keys(extra).length > 0)
    return { refusal: `extraneous key [${Object.keys(extra)[0]}] is not permitted` };
  const inputTextTokenCount = Math.ceil(inputText.length / 4);
  if (inputTextTokenCount > 8192) return { refusal: 'Too many input tokens. Max input tokens: 8192' };

  const counts = Array.from({ length: dimensions }, () => 0);
  for (const word of inputText.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [inputText]) {
    counts[createHash('sha256').update(word).digest().readUInt32BE() % dimensions] += 1;
  }
  const length = normalize ? Math.hypot(...counts) : 1;
  const float = counts.map((count) => count / length);
  const types: string[] = embeddingTypes ?? ['float'];
  const byType = { float, binary: counts.map(Math.sign) };
  return {
    reply: {
      embedding: types.includes('float') ? float : undefined,
      embeddingsByType: Object.fromEntries(types.map((type) => [type, byType[type]])),
      inputTextTokenCount,
    },
  };
}
