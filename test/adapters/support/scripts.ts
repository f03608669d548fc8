import { type ChatReply, type ChatRequest, type ChatScript, textOf } from './openai-server.ts';

export const calls = (name: string, order = 'A1', text?: string): ChatReply => ({
  text,
  toolCalls: [{ name, input: { order } }],
});

export const resultsIn = ({ messages }: ChatRequest) =>
  messages.filter(({ role }) => role === 'tool').map(textOf);

export const wordsIn = ({ messages }: ChatRequest) => messages.map(textOf).join('\n');

/** Chooses by how many replies follow the caller's latest `go`, so that a repeated request gets the same reply. */
export function replies(...list: (ChatReply | ChatScript)[]): ChatScript {
  return (request, context) => {
    const start = request.messages.findLastIndex(
      (each) => each.role === 'user' && /\bgo$/.test(textOf(each)),
    );
    const done = request.messages.slice(start + 1).filter(({ role }) => role === 'assistant').length;
    const reply = list[Math.min(done, list.length - 1)]!;
    return typeof reply === 'function' ? reply(request, context) : reply;
  };
}
