import { describe, expect, it } from 'vitest';
import { scriptModel, transcriptOf } from '../e2e/support/conversation.ts';
import { pdf, png } from '../models/attachments/sample-files.ts';
import type { ModelCall } from '../rig/bedrock/bedrock-mock.ts';
import { answerOf } from '../rig/caller.ts';
import type { Direction } from './deploy.ts';

const blocksOf = ({ request }: ModelCall, kind: string): any[] =>
  request.messages.flatMap(({ content }) => content.flatMap((block) => block[kind] ?? []));

export function describeConversations({ first, second, released, caller, bedrock }: Direction): void {
  describe('a conversation', () => {
    it('keeps its history, there and back', async () => {
      const { contextId, calls } = scriptModel(bedrock, 'one', 'two', 'three');
      await caller.send('add 1', { contextId });
      second.deploy();
      expect(answerOf(await caller.send('add 2', { contextId }))).toBe('two');
      first.deploy();
      await caller.send('add 3', { contextId });
      expect(transcriptOf(calls()[2])).toEqual(['add 1', 'one', 'add 2', 'two', 'add 3']);
    });

    it('keeps tool calls with their results, errors and images', async () => {
      const tools = [
        { tool: 'find_order', input: { id: 'A7' } },
        { tool: 'break_down', input: {} },
        { tool: 'find_order', input: { id: 7 } },
        { tool: 'no_such_tool', input: {} },
        { tool: 'show_image', input: { base64: png().toString('base64') } },
      ];
      const { contextId, calls } = scriptModel(bedrock, tools, 'Looked.', 'Still here.');
      await caller.send('look', { contextId });
      second.deploy();
      expect(answerOf(await caller.send('and?', { contextId }))).toBe('Still here.');

      const [, before, after] = calls();
      expect(before.toolResults.map(({ status }) => status === 'error')).toEqual([
        false,
        true,
        true,
        true,
        false,
      ]);
      expect(before.toolResults[4].content.at(-1)).toHaveProperty('image');
      for (const kind of ['toolUse', 'toolResult'])
        expect(blocksOf(after, kind)).toEqual(blocksOf(before, kind));
    });

    it('keeps attachments', async () => {
      const files = [
        { raw: png().toString('base64'), filename: 'dot.png', mediaType: 'image/png' },
        { raw: pdf().toString('base64'), filename: 'bill.pdf', mediaType: 'application/pdf' },
        { raw: btoa('a,b\n'.repeat(30_000)), filename: 'rows.csv', mediaType: 'text/csv' },
      ];
      const { contextId, calls } = scriptModel(bedrock, 'Read.', 'Read again.');
      await caller.send([{ text: 'read these' }, ...files], { contextId });
      second.deploy();
      expect(answerOf(await caller.send('again', { contextId }))).toBe('Read again.');
      const sent = ['image', 'document'].flatMap((kind) => blocksOf(calls()[1], kind));
      expect(sent.map(({ source }) => source.bytes)).toEqual(files.map(({ raw }) => raw));
    });

    const thinkAndLook = [
      { reasoning: 'Look it up.' },
      { redactedReasoning: Uint8Array.of(1, 2, 3) },
      { tool: 'find_order', input: { id: 'A7' } },
    ];

    it("goes on after reasoning, though the releases' default models differ", async () => {
      const { contextId, calls } = scriptModel(bedrock, thinkAndLook, 'Shipped.', 'As I said.');
      await caller.send('where is it?', { contextId });
      second.deploy();
      expect(answerOf(await caller.send('sure?', { contextId }))).toBe('As I said.');
      const thoughts = [{ reasoningText: { text: 'Look it up.' } }, { redactedContent: 'AQID' }];
      // The working tree's model would drop another's thinking, so it is sent none.
      expect(blocksOf(calls()[2], 'reasoningContent').slice(0, 2)).toMatchObject(
        second === released ? thoughts : [],
      );
    });

    it('goes on with a model that binds its thinking to the history', async () => {
      const script = scriptModel(
        bedrock,
        thinkAndLook,
        'Shipped.',
        thinkAndLook,
        'Still shipped.',
        'As I said.',
      );
      const contextId = `pinned-${script.contextId}`;
      await caller.send('where is it?', { contextId });
      second.deploy();
      expect(answerOf(await caller.send('and now?', { contextId }))).toBe('Still shipped.');
      expect(script.calls()).toHaveLength(4);

      first.deploy();
      expect(answerOf(await caller.send('sure?', { contextId }))).toBe('As I said.');
      expect(blocksOf(script.calls().at(-1)!, 'toolResult')).toHaveLength(2);
      // The release sends back thinking that the working tree had left out. Refused, it asks again without any.
      const refusals = script.calls().flatMap((call) => call.refusals.splice(0));
      expect(refusals.map((text) => text.includes('`thinking` block'))).toEqual(
        first === released ? [true] : [],
      );
    });

    it("keeps the context's state and files", async () => {
      const keep = (word: string) => ({ tool: 'keep', input: { word } });
      const recall = { tool: 'recall', input: {} };
      const { contextId, calls } = scriptModel(
        bedrock,
        keep('fig'),
        'Kept.',
        recall,
        keep('plum'),
        'Kept.',
        recall,
        'Done.',
      );
      await caller.send('keep a fig', { contextId });
      second.deploy();
      await caller.send('add a plum', { contextId });
      first.deploy();
      await caller.send('what is there?', { contextId });
      expect([3, 6].map((nth) => JSON.parse(calls()[nth].toolResults[0].text))).toEqual([
        { word: 'fig', files: ['fig.txt'] },
        { word: 'plum', files: ['fig.txt', 'plum.txt'] },
      ]);
    });
  });
}
