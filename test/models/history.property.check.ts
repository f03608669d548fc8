// Random conversations and faults, through the real loop and request builder, against Bedrock's rules.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterAll, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { defineAgent } from '../../lambda/agent/define-agent.ts';
import { systemClock } from '../../lambda/core/clock.ts';
import type { Part } from '../../lambda/core/content.ts';
import type { AgentResult } from '../../lambda/core/contracts/invokable.ts';
import { StoreUnavailable } from '../../lambda/core/errors.ts';
import { tool } from '../../lambda/core/tools/define-tool.ts';
import { bedrock } from '../../lambda/models/bedrock/bedrock-model.ts';
import { memorySessionStore } from '../../lambda/stores/memory/memory-session-store.ts';
import { type Reply, startBedrockMock, type Step } from '../rig/bedrock/bedrock-mock.ts';
import { blocksOf, bytesOf } from '../rig/bedrock/bedrock-rules.ts';
import { pdf, png, zip } from './attachments/sample-files.ts';

const SEED = Number(process.env.HISTORY_SEED ?? 1);
const RUNS = Number(process.env.HISTORY_RUNS ?? 80);
const WINDOW_TOKENS = 6000;
/** The mock's guardrail blocks any request that holds this. */
const BLOCKED = 'BLOCKED';
/** The mock refuses any request with this PDF. */
const DAMAGED = pdf('damaged');

const mock = await startBedrockMock(undefined, { contextWindow: WINDOW_TOKENS });
const workspaceDir = mkdtempSync(join(tmpdir(), 'history-'));
afterAll(async () => {
  rmSync(workspaceDir, { recursive: true });
  await mock.close();
});

// Retry delays pass at once. Time limits, which are longer, stay.
const after = systemClock.after.bind(systemClock);
vi.spyOn(systemClock, 'after').mockImplementation((ms, action) => after(ms < 10_000 ? 0 : ms, action));

const TEXTS = {
  plain: 'hello',
  yes: 'yes',
  no: 'no',
  empty: '',
  blank: ' \n',
  halfPair: 'a\ud83d',
  long: 'word '.repeat(1500),
  huge: 'word '.repeat(6000),
};
const FILES: Record<string, Part> = {
  image: { raw: png(), mediaType: 'image/jpg' },
  wideImage: { raw: png({ width: 9000 }), filename: 'wide.png' },
  pdf: { raw: pdf(), filename: 'Q3  plan #2.v1.pdf' },
  namelessPdf: { raw: pdf(), filename: '予算' },
  damagedPdf: { raw: DAMAGED, filename: 'scan.pdf' },
  csv: { raw: Buffer.from('a,b\n1,2'), filename: 'menu.csv' },
  hugeCsv: { raw: Buffer.from('a,b\n'.repeat(8000)), filename: 'menu.csv' },
  emptyFile: { raw: Buffer.alloc(0), filename: 'empty.txt' },
  archive: { raw: zip({ a: 'b' }), filename: 'a.zip' },
};
const PARTS: Record<string, Part[]> = {
  ...Object.fromEntries(Object.entries(TEXTS).map(([name, text]) => [name, [{ text }]])),
  ...Object.fromEntries(Object.entries(FILES).map(([name, file]) => [name, [file]])),
  data: [{ data: { a: [] } }],
  sixPdfs: Array(6).fill(FILES.pdf),
  blocked: [{ text: BLOCKED }],
};

const oneOf = <Value>(...values: Value[]) => fc.constantFrom(...values);
const keyIn = (table: object) => oneOf(...Object.keys(table));
const sometimes = <Value>(value: fc.Arbitrary<Value>) =>
  fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: value });

const toolCall = fc
  .tuple(
    fc.oneof(
      keyIn(TEXTS).map((text) => ({ tool: 'echo', input: { text } })),
      keyIn(FILES).map((file) => ({ tool: 'show', input: { file } })),
      oneOf('throw', 'cancel', 'ask', 'login', 'reject', 'guarded', 'no.such tool').map((tool) => ({ tool })),
      oneOf<unknown>('{"text":', '[1]', 'null', { '': 1 }).map((input) => ({ tool: 'echo', input })),
      fc.constant({ tool: 'ask_caller', input: { question: 'When?' } }),
    ),
    oneOf(undefined, undefined, 'same', 'odd id/0', ''),
  )
  .map(([call, id]): Step => ({ ...call, id }));

const reply = fc.oneof(
  {
    weight: 8,
    arbitrary: fc
      .tuple(
        sometimes(oneOf<Step>({ reasoning: 'Hm.' }, { redactedReasoning: Uint8Array.of(1, 2) })),
        oneOf(undefined, 'Sure.', 'Sure.', ' ', TEXTS.halfPair),
        fc.array(toolCall, { maxLength: 3 }),
        sometimes(
          oneOf<Step>(
            ...[
              'max_tokens',
              'tool_use',
              'end_turn',
              'content_filtered',
              'malformed_tool_use',
              'model_context_window_exceeded',
            ].map((stopReason) => ({ stopReason })),
            { end: 'clean' },
            { end: 'reset' },
            { streamError: 'throttlingException' },
          ),
        ),
      )
      .map((steps): Reply => steps.flat().filter((step) => step !== undefined)),
  },
  {
    weight: 1,
    arbitrary: oneOf<Reply>(
      { status: 429, error: 'ThrottlingException' },
      { status: 403, error: 'AccessDeniedException' },
      { status: 400, error: 'ValidationException' },
    ),
  },
);

const turn = fc.record({
  parts: fc.array(keyIn(PARTS), { minLength: 1, maxLength: 3 }),
  replies: fc.array(reply, { maxLength: 4 }),
  /** Answers this paused task, counting from the newest, if there is one. */
  answers: fc.option(fc.nat(1), { nil: undefined, freq: 3 }),
  /** The agent is deployed again without its tools. */
  withoutTools: sometimes(fc.constant(true)),
  cancelAtCall: sometimes(fc.nat(2)),
  crash: sometimes(fc.record({ atWrite: fc.nat(4), stored: fc.boolean(), retried: fc.boolean() })),
});

type Turn = typeof turn extends fc.Arbitrary<infer Value> ? Value : never;

function toolsFor(cancel: () => void) {
  const simple = (name: string, run: (turn: any) => unknown, more = {}) =>
    tool({ name, description: name, input: z.object({}), run: (_, turn) => run(turn), ...more });
  return [
    tool({
      name: 'echo',
      description: 'echo',
      input: z.object({ text: z.string() }),
      run: ({ text }) => TEXTS[text],
    }),
    tool({
      name: 'show',
      description: 'show',
      input: z.object({ file: z.string() }),
      run: ({ file }, turn) => turn.show(FILES[file]),
    }),
    simple('throw', () => Promise.reject(new Error(''))),
    simple('cancel', cancel),
    simple('ask', (turn) => turn.resumed || turn.askForInput('Which?')),
    simple('login', (turn) => turn.resumed || turn.askForCredentials('Sign in.')),
    simple('reject', (turn) => turn.reject('No.')),
    simple('guarded', () => 'ran', { needsApproval: true }),
  ];
}

/** Blocked words that the guardrail never saw in their own turn. */
const UNCHECKED = [
  { parts: ['blocked'], replies: [{ status: 403, error: 'AccessDeniedException' }] },
] as Turn[];

let conversations = 0;

function startConversation() {
  const contextId = `context-${++conversations}`;
  const store = memorySessionStore();
  const paused: string[] = [];
  let sent = 0;

  return async function send({ parts, replies, answers, withoutTools, cancelAtCall, crash }: Partial<Turn>) {
    const canceler = new AbortController();
    let [calls, writes] = [0, 0];
    mock.script = (request) => {
      if (blocksOf(request, 'document').some((document) => DAMAGED.equals(bytesOf(document))))
        return { status: 400, error: 'ValidationException', message: 'The PDF specified was not valid.' };
      if (calls === cancelAtCall) canceler.abort();
      const scripted = replies?.[calls++] ?? 'Done.';
      const reachesGuardrail = typeof scripted !== 'object' || !('status' in scripted);
      const blocked = reachesGuardrail && JSON.stringify(request.messages).includes(BLOCKED);
      return blocked ? ['Not allowed.', { stopReason: 'guardrail_intervened' }] : scripted;
    };
    const agent = defineAgent({
      name: 'random',
      description: 'Takes anything.',
      model: bedrock({ endpoint: mock.url }),
      ...(withoutTools ? { askCaller: false } : { tools: toolsFor(() => canceler.abort()) }),
      limits: { historyTokens: WINDOW_TOKENS * 1.5, steps: 4 },
      workspaceDir,
      sessionStore: {
        read: (key) => store.read(key),
        async write(...write) {
          if (writes++ !== crash?.atWrite) return store.write(...write);
          if (crash.stored) await store.write(...write);
          throw new Error('Crashed.');
        },
      },
    });
    const taskId = answers === undefined ? undefined : paused.splice(answers, 1)[0];
    const options = { contextId, taskId, messageId: `message-${++sent}`, signal: canceler.signal };
    const invoke = (): Promise<AgentResult | undefined> =>
      agent
        .invoke(
          parts!.flatMap((name) => PARTS[name]),
          options,
        )
        .catch((error) => {
          if (error instanceof StoreUnavailable) return crash?.retried ? invoke() : undefined;
          if (error !== canceler.signal.reason) throw error;
          return undefined;
        });
    const result = await invoke();
    if (result?.state.endsWith('-required')) paused.unshift(result.taskId!);
    return result;
  };
}

it(
  'sends Bedrock only what it takes, and can always complete the next turn',
  async () => {
    const states = new Set<string | undefined>();
    await fc.assert(
      fc.asyncProperty(fc.array(turn, { minLength: 1, maxLength: 8 }), async (turns) => {
        mock.calls.length = 0;
        const send = startConversation();
        for (const each of turns) {
          const result = await send(each);
          expect(result?.text ?? '').not.toContain('internal error');
          states.add(result?.state);
        }
        expect(await send({ parts: ['plain'] })).toMatchObject({ state: 'completed', text: 'Done.' });
        // Only the model knows its window, so a request may find that it is too long.
        const refusals = mock.calls.flatMap((call) => call.refusals);
        expect(refusals.filter((refusal) => !refusal.includes('too long'))).toEqual([]);
      }),
      { seed: SEED, numRuns: RUNS, examples: [[UNCHECKED]] },
    );
    expect(states).toEqual(
      new Set(['completed', 'failed', 'rejected', 'input-required', 'auth-required', undefined]),
    );
  },
  1500 * RUNS,
);
