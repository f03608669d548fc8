import { randomUUID } from 'node:crypto';
import { inputTokens } from './bedrock-request.ts';
import { signThinking, thinksUnasked } from './bedrock-thinking.ts';

/** One thing that the model does. A string is a text delta; neighbouring deltas share a block. */
export type Step =
  | string
  /** `''` is thinking whose text is omitted, with which Claude 5 and later begin unless a step says otherwise. */
  | { reasoning: string | false }
  /** Cites a source for the text of the current block, such as `{ title, sourceContent, location }`. */
  | { citation: Record<string, unknown> }
  /** Ends a text block, as Claude does around each cited passage. */
  | { endBlock: true }
  | { redactedReasoning: Uint8Array }
  /** A string `input` is sent as it is, valid JSON or not. With none, no fragment is sent. */
  | { tool: string; input?: unknown; id?: string }
  | { delayMs: number }
  | { until: Promise<unknown> }
  /** Falls silent until the client leaves. */
  | { hang: true }
  /** Such as `throttlingException`, `modelStreamErrorException` or `serviceUnavailableException`. */
  | { streamError: string; message?: string }
  /** Ends before messageStop: `clean` closes the stream properly, `reset` drops the connection. */
  | { end: 'clean' | 'reset' }
  /** Replaces the stop reason, which is otherwise `tool_use` or `end_turn`. */
  | { stopReason: string }
  | { trace: Record<string, unknown> }
  | { usage: Record<string, number> };

/** Turns content steps into ConverseStream's events. */
export function messageWriter(send: (name: string, payload: unknown) => void, request: any, steps: Step[]) {
  const startedAt = Date.now();
  /** The reply so far, as a client should send it back. */
  const written: any[] = [];
  let owesThinking =
    thinksUnasked(request) && !steps.some((step) => typeof step === 'object' && 'reasoning' in step);
  let contentBlockIndex = -1;
  let open: string | undefined;
  let characters = 0;
  let usesTool = false;
  const overrides: any = {};

  const stopBlock = () => open && send('contentBlockStop', { contentBlockIndex });
  const startBlock = (kind: string, block: unknown) => {
    if (owesThinking) think('');
    written.push(block);
    stopBlock();
    open = kind;
    contentBlockIndex += 1;
  };
  const delta = (value: unknown, text = '') => {
    characters += text.length;
    send('contentBlockDelta', { contentBlockIndex, delta: value });
  };
  const think = (text: string) => {
    owesThinking = false;
    const signature = signThinking(request, written, text);
    startBlock('reasoning', { reasoningContent: { reasoningText: { text, signature } } });
    if (text) delta({ reasoningContent: { text } }, text);
    delta({ reasoningContent: { signature } });
  };

  send('messageStart', { role: 'assistant' });
  return {
    add(step: Step) {
      if (typeof step === 'string') {
        if (open !== 'text') startBlock('text', { text: '' });
        written.at(-1).text += step;
        delta({ text: step }, step);
      } else if ('reasoning' in step) {
        if (step.reasoning !== false) think(step.reasoning);
      } else if ('redactedReasoning' in step) {
        const reasoningContent = { redactedContent: Buffer.from(step.redactedReasoning).toString('base64') };
        startBlock('reasoning', { reasoningContent });
        delta({ reasoningContent });
      } else if ('citation' in step) {
        if (open !== 'text') startBlock('text', { text: '' });
        delta({ citation: step.citation });
      } else if ('endBlock' in step) {
        stopBlock();
        open = undefined;
      } else if ('tool' in step) {
        usesTool = true;
        const toolUseId = step.id ?? `tooluse_${randomUUID()}`;
        startBlock('tool', { toolUse: { toolUseId, name: step.tool, input: step.input ?? {} } });
        send('contentBlockStart', { contentBlockIndex, start: { toolUse: { toolUseId, name: step.tool } } });
        if (step.input === undefined) return;
        const json = typeof step.input === 'string' ? step.input : JSON.stringify(step.input);
        const middle = json.length >> 1;
        for (const input of ['', json.slice(0, middle), json.slice(middle)])
          delta({ toolUse: { input } }, input);
      } else Object.assign(overrides, step);
    },
    finish() {
      stopBlock();
      send('messageStop', { stopReason: overrides.stopReason ?? (usesTool ? 'tool_use' : 'end_turn') });
      const usage = {
        inputTokens: inputTokens(request),
        outputTokens: Math.ceil(characters / 4),
        ...overrides.usage,
      };
      send('metadata', {
        usage: { totalTokens: usage.inputTokens + usage.outputTokens, ...usage },
        metrics: { latencyMs: Date.now() - startedAt },
        trace: overrides.trace,
      });
    },
  };
}
