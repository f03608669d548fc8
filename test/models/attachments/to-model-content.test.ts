import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import type { Part } from '../../../lambda/core/content.ts';
import { toModelContent } from '../../../lambda/models/attachments/to-model-content.ts';
import { WorkspaceError } from '../../../lambda/workspace/limits.ts';
import { localWorkspaces } from '../../../lambda/workspace/local.ts';
import { listen } from '../../rig/loopback.ts';
import { compoundFile, gif, jpeg, pdf, png, webp, zip } from './sample-files.ts';

const root = mkdtempSync(join(tmpdir(), 'attachments-'));
afterAll(() => rmSync(root, { recursive: true }));

let contexts = 0;
const newWorkspace = () => localWorkspaces(root)(String(++contexts).padStart(64, '0'));
const convert = (parts: Part[], options = {}): Promise<any[]> =>
  toModelContent(parts, { outbound: {}, signal: new AbortController().signal, ...options });
const mediaIn = (blocks: any[]) => blocks.filter((block) => block.type !== 'text');
const textIn = (blocks: any[]) => blocks.flatMap((block) => block.text ?? []).join('\n');
const rejection = (reason: RegExp) => ({
  state: 'rejected',
  parts: [{ text: expect.stringMatching(reason) }],
});

const CSV = 'name,city\nZoë,Köln\n';
const xlsx = zip({ 'xl/workbook.xml': '<workbook/>' });

describe('formats', () => {
  it('passes text and data on, and leaves blank text out', async () => {
    expect(await convert([{ text: 'hi' }, { text: ' \n' }, { data: { a: 1 } }, { data: null }])).toEqual(
      ['hi', '{"a":1}', 'null'].map((text) => ({ type: 'text', text })),
    );
  });

  it.each([
    ['png', png()],
    ['jpeg', jpeg()],
    ['gif', gif()],
    ['webp', webp()],
    ['pdf', pdf()],
    ['docx', zip({ 'word/document.xml': '<document/>', 'word/embeddings/a.xlsx': xlsx })],
    ['xlsx', xlsx],
    ['doc', compoundFile('WordDocument')],
    ['xls', compoundFile('Workbook')],
  ])('knows %s by its bytes, whatever it is called', async (format, raw) => {
    for (const labels of [{}, { filename: 'scan.jpg', mediaType: 'IMAGE/JPG' }, { filename: 'a.csv' }])
      expect(mediaIn(await convert([{ raw, ...labels }]))).toMatchObject([{ format, bytes: raw }]);
  });

  it.each([
    ['csv', { mediaType: 'text/csv' }],
    ['csv', { mediaType: ' Text/CSV; Charset="UTF-8"' }],
    ['csv', { mediaType: 'application/vnd.ms-excel' }],
    ['csv', { filename: 'PEOPLE.CSV', mediaType: 'application/octet-stream' }],
    ['md', { filename: 'notes.md', mediaType: 'text/plain' }],
    ['html', { mediaType: 'text/html' }],
    ['txt', { filename: 'main.py' }],
    ['txt', { filename: 'not-a.pdf', mediaType: 'application/pdf' }],
    ['txt', {}],
  ])('reads text as %s from %o', async (format, labels) => {
    const [media] = mediaIn(await convert([{ raw: Buffer.from(CSV), ...labels }]));
    expect([media.format, Buffer.from(media.bytes).toString()]).toEqual([format, CSV]);
  });

  it.each([
    ['a byte order mark', Buffer.from(`\uFEFF${CSV}`), ''],
    ['UTF-16', Buffer.from(`\uFEFF${CSV}`, 'utf16le'), ''],
    ['big-endian UTF-16', Buffer.from(`\uFEFF${CSV}`, 'utf16le').swap16(), ''],
    ['a named charset', Buffer.from(CSV, 'latin1'), 'text/csv; charset=windows-1252'],
  ])('gives the model plain UTF-8 for a file with %s', async (_, raw, mediaType) => {
    const [media] = mediaIn(await convert([{ raw, mediaType }]));
    expect(Buffer.from(media.bytes)).toEqual(Buffer.from(CSV));
  });

  it.each(['BMI,age\n22,40\n', 'GIFT,price\nbook,12\n', 'GIF89a is a format.\n', 'PK,name\n1,a\n'])(
    'does not take %j for a binary format',
    async (text) => {
      expect(mediaIn(await convert([{ raw: Buffer.from(text) }]))).toMatchObject([{ format: 'txt' }]);
    },
  );
});

describe('files that the model cannot take', () => {
  it.each([
    [/is empty/, Buffer.alloc(0)],
    [/not a PNG/, zip({ 'ppt/presentation.xml': '<p/>', 'ppt/embeddings/chart.xlsx': xlsx })],
    [/damaged/, png().subarray(0, 14)],
    [/damaged/, xlsx.subarray(0, 60)],
    [/8001 by 1 pixels/, png({ width: 8001 })],
    [/images of up to 3.75 MB/, png({ size: 3_750_001 })],
    [/documents of up to 4.5 MB/, pdf('x'.repeat(4_500_000))],
    [/1 MB of text/, Buffer.from('a,b\n'.repeat(250_001))],
    [/not UTF-8 text; save it as UTF-8/, Buffer.from(CSV, 'latin1')],
  ])('refuses with %s, or saves the file when there is a workspace', async (reason, raw) => {
    const parts = [{ raw, filename: 'f.bin' }];
    await expect(convert(parts)).rejects.toMatchObject(rejection(reason));

    const workspace = newWorkspace();
    const blocks = await convert(parts, { workspace });
    expect(mediaIn(blocks)).toEqual([]);
    expect(textIn(blocks)).toMatch(reason);
    expect(textIn(blocks)).toContain('saved at attachments/f.bin');
    expect(raw.equals((await workspace.read('shell/attachments/f.bin'))!)).toBe(true);
  });

  it('shows the start of a text file that is too long', async () => {
    const raw = Buffer.from(`id,total\n${'1,2\n'.repeat(300_000)}`);
    const text = textIn(await convert([{ raw }], { workspace: newWorkspace() }));
    expect(text).toContain('It begins:\nid,total\n1,2');
    expect(text.length).toBeLessThan(2500);
  });

  it('moves a sixth PDF to the workspace, and shows a sixth text file as text', async () => {
    const six = (file: (n: number) => Part) => [1, 2, 3, 4, 5, 6].map(file);
    const pdfs = six((n) => ({ raw: pdf(`${n}`), filename: `${n}.pdf` }));
    await expect(convert(pdfs)).rejects.toMatchObject(rejection(/"6.pdf".*5 documents/));
    const workspace = newWorkspace();
    expect(mediaIn(await convert(pdfs, { workspace }))).toHaveLength(5);
    expect(await workspace.list()).toMatchObject([{ path: 'shell/attachments/6.pdf' }]);

    const blocks = await convert(six((n) => ({ raw: Buffer.from(`row ${n}`), filename: `${n}.csv` })));
    expect(mediaIn(blocks)).toHaveLength(5);
    expect(textIn(blocks)).toContain('"6.csv"]\nrow 6');
  });
});

describe('saving every file', () => {
  it.each([
    ['Q3  plan #2.v1.pdf', 'Q3_plan_2.v1.pdf'],
    ['予算.pdf', '予算.pdf'],
    ['../../state.pdf', 'state.pdf'],
    ['C:\\Users\\me\\scan.pdf', 'scan.pdf'],
    ['-rf $(x).pdf', 'rf_x_.pdf'],
    ['..', 'file.pdf'],
    ['', 'attachment.pdf'],
    [`${'長'.repeat(300)}.pdf`, `${'長'.repeat(56)}.pdf`],
  ])('saves %j under a safe name', async (filename, saved) => {
    const workspace = newWorkspace();
    const blocks = await convert([{ raw: pdf(), filename }], { workspace, saveAll: true });
    expect(textIn(blocks)).toContain(`saved at attachments/${saved}]`);
    expect(mediaIn(blocks)).toMatchObject([{ name: filename || 'attachment' }]);
    expect(await workspace.list()).toMatchObject([{ path: `shell/attachments/${saved}` }]);
  });

  it('still shows a file when the workspace is full, and refuses one that it cannot show', async () => {
    const workspace = {
      read: async () => undefined,
      write: () => Promise.reject(new WorkspaceError('It is full.')),
    };
    const blocks = await convert([{ raw: pdf() }], { workspace, saveAll: true });
    expect(blocks).toMatchObject([
      { text: expect.stringContaining('not saved: It is full') },
      { format: 'pdf' },
    ]);
    await expect(convert([{ raw: zip({ a: '' }) }], { workspace })).rejects.toMatchObject(
      rejection(/could not be saved: It is full/),
    );
  });

  it('never replaces an earlier file, and leaves no copy after a retry', async () => {
    const workspace = newWorkspace();
    const send = async (content: string) =>
      textIn(await convert([{ raw: pdf(content), filename: 'menu.pdf' }], { workspace, saveAll: true }));
    expect(await send('one')).toContain('attachments/menu.pdf');
    expect(await send('two')).toContain('attachments/menu-2.pdf');
    expect(await send('two')).toContain('attachments/menu-2.pdf');
    expect(await workspace.list()).toHaveLength(2);
  });
});

describe('URL parts', async () => {
  const requests: string[] = [];
  const server = await listen(({ url = '' }, response) => {
    requests.push(url);
    response.writeHead(url.startsWith('/gone') ? 404 : 200, { 'content-type': 'text/csv' }).end(CSV);
  });
  afterAll(() => server.close());
  const outbound = { allowLoopback: true };

  it("downloads, naming the file after the URL's path", async () => {
    const blocks = await convert([{ url: `${server.url}/my%20list?token=secret` }], { outbound });
    expect(mediaIn(blocks)).toMatchObject([{ name: 'my list', format: 'csv' }]);
    expect(textIn(blocks)).not.toContain('secret');
  });

  it('decodes a data: URL', async () => {
    const blocks = await convert([{ url: `data:image/png;base64,${png().toString('base64')}` }]);
    expect(mediaIn(blocks)).toMatchObject([{ format: 'png', name: 'attachment' }]);
  });

  it('says why a URL cannot be used', async () => {
    await expect(convert([{ url: `${server.url}/gone` }], { outbound })).rejects.toMatchObject(
      rejection(/HTTP 404/),
    );
    await expect(convert([{ url: 's3://bucket/a.pdf' }])).rejects.toMatchObject(rejection(/https:/));
    await expect(convert([{ url: 'data:nonsense' }])).rejects.toMatchObject(rejection(/malformed/));
  });

  it('obeys the outbound policy', async () => {
    await expect(convert([{ url: `${server.url}/private` }])).rejects.toMatchObject(
      rejection(/not a public address/),
    );
    expect(requests).not.toContain('/private');
  });
});
