// Some servers write null for a field that they do not use. The SDK would drop such a reply, and let its request time out.
import { isObject } from '../../core/json-shape.ts';

/** Takes one JSON-RPC message. Any other text comes back as it is. */
export function withoutNullFields(text: string): string {
  if (!/"(error|result|_meta)"\s*:\s*null/.test(text)) return text;
  try {
    const { error, result, ...envelope } = JSON.parse(text) as Record<string, unknown>;
    const present = isObject(result) ? { ...result, _meta: result._meta ?? undefined } : result;
    return JSON.stringify({ ...envelope, error: error ?? undefined, result: present ?? undefined });
  } catch {
    return text;
  }
}

/** Cuts text that comes in pieces into lines, each with its line break. */
export class Lines {
  /** What follows the last line break. */
  rest = '';

  add(piece: string): string[] {
    const end = piece.lastIndexOf('\n') + 1;
    if (end === 0) {
      this.rest += piece;
      return [];
    }
    const whole = this.rest + piece.slice(0, end);
    this.rest = piece.slice(end);
    return whole.match(/[^\n]*\n/g) ?? [];
  }
}

export async function withoutNullFieldsIn(response: Response): Promise<Response> {
  const { ok, body, headers } = response;
  if (!ok || !body) return response;
  if (!headers.get('content-type')?.includes('text/event-stream'))
    return new Response(withoutNullFields(await response.text()), response);
  const lines = new Lines();
  const mend = new TransformStream<string, Uint8Array>({
    transform(piece, output) {
      for (const line of lines.add(piece))
        output.enqueue(Buffer.from(line.replace(/(?<=^data:)[^\r\n]+/, withoutNullFields)));
    },
    flush: (output) => output.enqueue(Buffer.from(lines.rest)),
  });
  return new Response(body.pipeThrough(new TextDecoderStream()).pipeThrough(mend), response);
}
