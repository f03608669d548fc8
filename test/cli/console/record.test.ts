import { expect, it } from 'vitest';
import { excerptOf, MAX_EXCERPT_CHARACTERS } from '../../../cli/console/record/excerpt.ts';
import { faultOf } from '../../../cli/console/record/fault.ts';
import { MAX_SPANS, MAX_TREES, SpanTrees } from '../../../cli/console/record/span-trees.ts';
import { withExtension } from '../../../cli/file-name.ts';
import { isTurnRecorded } from '../../../cli/tool-calls.ts';

const scope: any = { agent: { name: 'sample' } };
const span = (spanId: string, parentSpanId?: string): any => ({
  spanId,
  parentSpanId,
  kind: parentSpanId ? 'internal' : 'server',
});

it('keeps the latest turns, however often a client polls', () => {
  const trees = new SpanTrees();
  for (let turn = 0; turn <= MAX_TREES; turn++) {
    trees.start(span(`send-${turn}`), scope, undefined);
    for (let poll = 0; poll < 20; poll++) trees.start(span(`poll-${turn}-${poll}`), scope, undefined);
    trees.start(span(`turn-${turn}`, `send-${turn}`), scope, `task-${turn}`);
  }
  expect(trees.ofTask('task-0')).toEqual([]);
  expect([...trees.ofTask('task-1')[0][0].spans.keys()]).toEqual(['send-1', 'turn-1']);
});

it('keeps the top of a turn that has too many spans', () => {
  const trees = new SpanTrees();
  trees.start(span('send'), scope, undefined);
  trees.start(span('turn', 'send'), scope, 'task');
  for (let call = 0; call < MAX_SPANS + 5; call++) {
    trees.start(span(`call-${call}`, 'turn'), scope, 'task');
    trees.end(span(`call-${call}`, 'turn'));
  }
  const [[{ spans, dropped }]] = trees.ofTask('task');
  expect([spans.size, dropped, ...[...spans.keys()].slice(0, 3)]).toEqual([
    MAX_SPANS,
    7,
    'send',
    'turn',
    'call-7',
  ]);
});

it("keeps another task's turn out of a request's tree", () => {
  const trees = new SpanTrees();
  trees.start(span('send'), scope, undefined);
  for (const task of ['one', 'two']) trees.start(span(task, 'send'), scope, task);
  expect([
    ...trees
      .ofTask('one')
      .flat()
      .flatMap(({ spans }) => [...spans.keys()]),
  ]).toEqual(['send', 'one']);
});

it('keeps the end of a long conversation, at a size that does not grow', () => {
  const messages = Array.from({ length: 10_000 }, (_, index) => ({ text: `${index} ${'x'.repeat(1000)}` }));
  const kept: any = excerptOf({ system: 'Be brief.', messages, tools: ['look'] }, true);

  expect(JSON.stringify(kept).length).toBeLessThan(2 * MAX_EXCERPT_CHARACTERS);
  expect([kept.system, kept.tools, kept.messages.at(-1)]).toEqual(['Be brief.', ['look'], messages.at(-1)]);
  expect(kept.messages[0]).toBe(`(${10_001 - kept.messages.length} earlier messages are left out)`);
  const call = { system: 'Be brief.', messages, tools: ['look'] };
  expect(excerptOf({ toJSON: () => call }, true)).toEqual(kept);
});

it('reads no more of a large value than it keeps', () => {
  let reads = 0;
  const rows = Array.from({ length: 100_000 }, (_, id) => ({ toJSON: () => (reads++, { id }) }));
  const file = Object.assign(Buffer.alloc(9), { toJSON: () => (reads += 1e9) });

  const kept: any = excerptOf({ file, rows, status: 'done' });
  expect(kept.status).toBe('done');

  expect([kept.file, kept.rows[0], kept.rows.at(-1)]).toEqual([
    '(9 bytes)',
    { id: 0 },
    '(the rest is left out)',
  ]);
  expect(reads).toBeLessThan(MAX_EXCERPT_CHARACTERS / 10);
});

it('shows what JSON cannot hold, and never throws', () => {
  const ring: any = {};
  ring.self = ring;
  expect(excerptOf({ file: Buffer.alloc(9), big: 2n ** 70n, ids: new Set([1]) })).toEqual({
    file: '(9 bytes)',
    big: '1180591620717411303424',
    ids: [1],
  });
  expect(excerptOf(ring)).toEqual({ self: '(nested without end)' });
  expect(excerptOf([new Date(0), new RangeError('Far')])).toEqual([
    '1970-01-01T00:00:00.000Z',
    'RangeError: Far',
  ]);
  expect(
    excerptOf({
      get bad() {
        throw new Error();
      },
    }),
  ).toBe('(reading it threw an error)');
  expect(faultOf('plain text')).toMatchObject({ name: 'string', message: "'plain text'" });
  expect(faultOf(Object.assign(new Error('x'), { stack: 5, message: null })).name).toBe('Error');
});

it("gives a fix for missing credentials in any client, and none for a tool's own error", () => {
  const cause = Object.assign(new Error('Could not load credentials'), { name: 'CredentialsProviderError' });
  expect(faultOf(new Error('The model failed', { cause }))).toMatchObject({
    causes: ['CredentialsProviderError: Could not load credentials'],
    fix: expect.stringContaining('aws login'),
  });
  expect(faultOf(new Error('No such order')).fix).toBeUndefined();
});

it('knows the tool calls only of turns that began after dev started', () => {
  const tries: any = ['01', '03', '05'].map((second, index) => ({
    turn: index < 2 ? 1 : 2,
    startedAt: second,
  }));
  expect([1, 2].map((turn) => isTurnRecorded({ tries, recordedSince: '02' }, turn))).toEqual([false, true]);
  expect(isTurnRecorded({ tries }, 1)).toBe(true);
});

it.each([
  ['report', 'application/pdf', 'report.pdf'],
  ['Report v1.2', 'TEXT/CSV; charset=utf-8', 'Report v1.2.csv'],
  ['sales', 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet', 'sales.xlsx'],
  ['photo.JPEG', 'image/jpeg', 'photo.JPEG'],
  ['data.7z', 'text/plain', 'data.7z'],
  ['blob', 'application/octet-stream', 'blob'],
  ['blob', undefined, 'blob'],
])('names %s of type %s %s', (name, type, expected) => {
  expect(withExtension(name, type)).toBe(expected);
});
