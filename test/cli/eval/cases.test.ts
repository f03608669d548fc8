import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { loadCases } from '../../../cli/eval/cases/load-cases.ts';
import { scratchFolder } from '../../support/scratch.ts';

/** The turn starts at line 4, column 9. */
const withTurn = (...lines: string[]) =>
  `cases:\n  - name: One\n    turns:\n      - ${lines.join('\n        ')}\n`;

const load = (content: string | Uint8Array, others = {}) =>
  loadCases(join(scratchFolder({ 'c.yaml': content, ...others }), 'c.yaml'));
const turnOf = async (content: string | Uint8Array, others = {}) => (await load(content, others))[0].turns[0];

async function mistakesIn(content: string | Uint8Array): Promise<string[]> {
  const error = await load(content).catch((thrown) => thrown);
  expect(error).toMatchObject({ exitCode: 2 });
  return error.message
    .split('\n')
    .slice(1)
    .map((line: string) => line.replace(/^.*?c\.yaml:/, ''));
}

it.each(['007', '1.10', 'true', 'No', '2026-01-02', '1e3', '0x1F', '12345678901234567890', '.inf'])(
  'takes a bare %s for the text that was typed',
  async (typed) => {
    for (const head of ['', '%YAML 1.1\n---\n']) {
      expect(
        await turnOf(head + withTurn(`send: ${typed}`, `expect: { text: ${typed}, contains: [${typed}] }`)),
      ).toMatchObject({
        send: [{ text: typed }],
        expect: { state: 'completed', text: typed, contains: [typed] },
      });
    }
  },
);

const PLAIN = withTurn('send: |', '  Café', '  two', 'expect: { text: ok }  # a comment');
it.each([
  ['a BOM', `\uFEFF${PLAIN}`],
  ['CRLF', PLAIN.replaceAll('\n', '\r\n')],
  ['CR', PLAIN.replaceAll('\n', '\r')],
  ['UTF-16 LE', Buffer.from(`\uFEFF${PLAIN}`, 'utf16le')],
  ['UTF-16 BE', Buffer.from(`\uFEFF${PLAIN}`, 'utf16le').swap16()],
  ['document markers', `---\n${PLAIN}...\n`],
  [
    'JSON and tabs',
    JSON.stringify(
      { cases: [{ name: 'One', turns: [{ send: 'Café\ntwo\n', expect: { text: 'ok' } }] }] },
      null,
      '\t',
    ),
  ],
])('reads a file with %s', async (_, content) => {
  expect(await turnOf(content)).toMatchObject({ send: [{ text: 'Café\ntwo\n' }], expect: { text: 'ok' } });
});

it('reads back any text and data that the library writes', async () => {
  const texts = [
    '#5',
    'a #5',
    'a: b',
    'null',
    '~',
    '*x',
    '!x',
    ' x ',
    '1,000',
    'a\r\nb',
    '\uFFFD\0',
    '- x',
    '{{x}}',
    '<<',
  ];
  const data = { texts, big: 1e21, small: -1.5e-7, none: null, 7: true, repeat: '5' };
  const turns = [...texts.map((text) => ({ send: text, expect: { text } })), { send: [{ data }] }];

  expect((await load(stringify({ version: 1, cases: [{ name: 'All', turns }] })))[0].turns).toMatchObject([
    ...texts.map((text) => ({ send: [{ text }], expect: { text } })),
    { send: [{ data }] },
  ]);
});

it('makes parts of files, bytes, links and data', async () => {
  const parts = [
    'file: in/a.csv',
    '{ raw: aGk=, filename: 1 }',
    'url: https://files.example/a',
    'data: { n: 5, id: "5" }',
  ];
  const { send } = await turnOf(withTurn('send:', ...parts.map((part) => `  - ${part}`)), {
    'in/a.csv': 'a,b',
  });

  expect(send).toEqual([
    { raw: Buffer.from('a,b'), filename: 'a.csv', mediaType: 'text/csv' },
    { raw: Buffer.from('hi'), filename: '1' },
    { url: 'https://files.example/a' },
    { data: { n: 5, id: '5' } },
  ]);
});

it('follows aliases and merges, and keeps a number where it is data', async () => {
  const content = `${withTurn('send: &n 5', 'expect: &e { contains: a, text: b }')}      - send: [data: *n]\n        expect: { text: c, <<: *e }\n`;

  expect((await load(content))[0].turns).toMatchObject([
    { send: [{ text: '5' }] },
    { send: [{ data: 5 }], expect: { contains: ['a'], text: 'c' } },
  ]);
});

const bomb = Array.from({ length: 12 }, (_, n) => `k${n + 1}: &k${n + 1} [${`*k${n}, `.repeat(9)}]`).join(
  '\n',
);
it.each([
  [withTurn('send: Where is order #5?'), /^4:15: .*" #" for the start of a comment/],
  [withTurn('send: #5 is late'), /^4:15: .*" #"/],
  [withTurn('send: Order A-1: shipped'), /^4:15: .*": " for the end of a key/],
  [withTurn('send: a', 'send: b'), /^5:9: This key is given twice/],
  [withTurn('send: *bold*'), /^4:15: .*alias/],
  [withTurn('send: !now please'), /^4:15: .*tag/],
  [withTurn('send: &now please'), /^4:\d+: .*anchor/],
  [withTurn('send: {{name}}'), /^4:16: .*quotes/],
  [withTurn('send: null'), /^4:15: "send" has no value/],
  [withTurn('send: ""'), /^4:15: "send" is empty/],
  [withTurn('send: [data: { id: 007 }]'), /^4:28: YAML reads 007 as the number 7/],
  [withTurn('send: [data: 12345678901234567890]'), /^4:22: YAML reads 12345678901234567890 as/],
  [withTurn('send: [file: no.csv]'), /^4:22: There is no file at/],
  [withTurn('send: [raw: not base64!]'), /^4:21: "raw" takes base64/],
  [withTurn('send: [{ text: a, data: 1 }]'), /^4:16: A part has exactly one/],
  [withTurn('approve: true'), /^4:9: A first turn has nothing to approve/],
  [withTurn('expect: {}'), /^4:9: A turn has either/],
  [withTurn('send: a', 'expect: { text: Hello, world }'), /^5:32: .*a comma ends text/],
  [withTurn('send: a', 'expect: { notContains: [1,000] }'), /^5:33: .*a comma ends text/],
  [withTurn('send: a', 'expect: { matches: "\\bword" }'), /^5:28: .*backspace/],
  [withTurn('send: a', 'expect: { matches: "(" }'), /^5:28: Invalid regular expression/],
  [withTurn('send: a', 'expect: { contains: "" }'), /^5:29: "contains" is empty/],
  [withTurn('send: a', 'expect: { check: ./no.ts#x }'), /^5:26: There is no file at/],
  [withTurn('send: a', 'expect:', '  notTools: a, b'), /^6:21: .*\[a, b\]/],
  [withTurn('send: a', 'expect:', '  tools:'), /^6:17: "tools" has no value/],
  [withTurn('send: a', '__proto__: {}'), /^5:9: "__proto__" is not a key here/],
  ['cases:\n\t- name: One\n', /^2:1: .*tab/],
  [`${withTurn('send: a')}---\ncases: []\n`, /^5:1: A second YAML document/],
  [withTurn('send: a').replace('name: ', 'name:\u00A0'), /^2:10: This is a no-break space/],
  [`\`\`\`yaml\n${withTurn('send: a')}\`\`\`\n`, /^1:1: This is a fence of Markdown/],
  [`version: '1'\n${withTurn('send: a')}`, /^1:10: "version" takes the number 1, and not the text "1"/],
  ['version: 2\nsuites: []\n', /^1:10: The file is of version 2.*Update a2a-cdk/],
  ['cases: []\n', /^1:8: "cases" is empty/],
  ['', /^1:1: The file has no value/],
  [`k0: &k0 x\n${bomb}`, /over 200000 values/],
  ['cases: &all [*all]', /contain itself/],
  [Buffer.from(withTurn('send: Café'), 'latin1'), /^4:18: This is not UTF-8/],
  [Buffer.from(withTurn('send: a'), 'utf16le'), /^1:2: This is not UTF-8/],
])('names the place and cause of mistake %#', async (content, message) => {
  expect(await mistakesIn(content)).toEqual([expect.stringMatching(message)]);
});

it('gives all mistakes at once, in the order of the file', async () => {
  const content = `${withTurn('send: a: b')}  - name: One\n    repeat: 0\n    turns:\n      - sned: a\n        expect: { state: done }\n`;

  expect(await mistakesIn(content)).toEqual([
    expect.stringMatching(/^4:15: .*end of a key/),
    '5:5: An earlier case is also named "One". Give each its own name.',
    '6:13: "repeat" takes a whole number from 1 to 1000.',
    '8:9: "sned" is not a key here. Use one of send, approve, newTask, expect.',
    expect.stringMatching(/^8:9: A turn has either/),
    expect.stringMatching(/^9:26: "state" takes one of completed,/),
  ]);
});

it("reads a folder's files in order, but not attachments or hidden ones", async () => {
  const named = (name: string, turn = 'send: a') => withTurn(turn).replace('One', name);
  const folder = scratchFolder({
    'b.yml': named('B', 'send: [file: order.json]'),
    'a/a.yaml': named('A'),
    'order.json': '{}',
    '_drafts/c.yaml': 'x',
    'notes.md': 'x',
  });

  expect((await loadCases(folder)).map(({ name }) => name)).toEqual(['A', 'B']);
  await expect(loadCases(scratchFolder())).rejects.toMatchObject({
    exitCode: 2,
    message: expect.stringContaining('no cases'),
  });
});

it('follows a link to a folder once, and names a link that leads nowhere', async () => {
  const folder = scratchFolder({ 'a.yaml': withTurn('send: a') });
  symlinkSync(scratchFolder({ 'b.yaml': withTurn('send: b').replace('One', 'Two') }), join(folder, 'shared'));
  symlinkSync(folder, join(folder, 'shared/back'));

  expect((await loadCases(folder)).map(({ name }) => name)).toEqual(['One', 'Two']);

  symlinkSync('moved.yaml', join(folder, 'c.yaml'));
  await expect(loadCases(folder)).rejects.toMatchObject({
    exitCode: 2,
    message: expect.stringMatching(/c\.yaml:1:1: .*a link that leads nowhere/),
  });
});
