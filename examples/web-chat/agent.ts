// The agent behind the chat page. It calls no model, so it needs no AWS account.
import { setTimeout as sleep } from 'node:timers/promises';
import { agUi } from 'a2a-cdk/endpoints';
import { defineAgent, type Turn } from 'a2a-cdk/runtime';

export const HELP =
  'I write slowly, so that you have time to reload the page or to press Stop. ' +
  'Say "refund" for a question, an approval and a receipt. Say "fail" for an error, or attach a file.';

/** Stands for a model, which takes a while over each word. */
export const writer = {
  think: (_word: string, signal: AbortSignal): Promise<void> => sleep(150, undefined, { signal }),
};

const orderIn = ({ text }: { text: string }): string | undefined => /\bA-\d+\b/.exec(text.toUpperCase())?.[0];

async function refund(turn: Turn): Promise<string> {
  const order = orderIn(turn) ?? orderIn(await turn.ask('order', 'Which order?'));
  if (!order) return 'To get a refund, name the order, as in "Refund A-1001".';
  if (!(await turn.approve('refund', { order }))) return `Order ${order} was not refunded.`;
  const receipt = {
    raw: Buffer.from(`Refunded ${order}.\n`),
    filename: 'receipt.txt',
    mediaType: 'text/plain',
  };
  await turn.publish({ name: 'Receipt', parts: [receipt] });
  return `Order ${order} has been refunded.`;
}

export default defineAgent({
  name: 'web-chat',
  description: 'Shows what a chat page can do.',
  endpoints: [agUi()],
  async execute(turn) {
    const file = turn.parts.find(({ raw }) => raw);
    if (file?.raw) return `${file.filename} has ${file.raw.length} bytes.`;
    if (/refund/i.test(turn.text)) return refund(turn);
    if (/fail/i.test(turn.text)) return turn.fail('You asked me to fail.');

    await turn.progress('Writing…');
    for (const word of HELP.split(/(?<= )/)) {
      await writer.think(word, turn.signal);
      turn.write(word);
    }
  },
});
