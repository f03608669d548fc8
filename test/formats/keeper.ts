// An agent that leaves one record of every stored format, and a folder's contents as one JSON file.
import { isUtf8 } from 'node:buffer';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { A2AAgent } from 'a2a-cdk/client';
import { defineAgent, GraphBuilder, type PushSender, serve, tool } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { graph, mem0Memory, pythonRepl, shell, workflow } from 'a2a-cdk/tools';
import * as z from 'zod';
import { loadBrowser, saveBrowser } from '../../lambda/tools/browser/saved-browser.ts';

export const LARGE_FILE = Buffer.alloc(3_000_000, 'large');
export const LONG_TEXT = 'long '.repeat(20_000);

export interface Recording {
  at: number;
  tasks: Record<string, string>;
  /** Text as it is, and anything else gzipped in base64. */
  files: Record<string, string | { gzip: string }>;
}

export function pack(folder: string): Recording['files'] {
  const paths = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !['LOG', 'LOCK'].includes(entry.name))
    .map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(
    paths.sort().map((path) => {
      const bytes = readFileSync(path);
      return [
        relative(folder, path),
        isUtf8(bytes) && bytes.length < 20_000
          ? bytes.toString()
          : { gzip: gzipSync(bytes).toString('base64') },
      ];
    }),
  );
}

export function unpack(files: Recording['files'], folder: string) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(
      join(folder, path),
      typeof content === 'string' ? content : gunzipSync(Buffer.from(content.gzip, 'base64')),
    );
  }
}

/** The model makes the call that a message spells out, and repeats the result. */
export async function startKeeper(dataDir: string, pushSender: PushSender, onHang = () => {}) {
  const simple = (name: string, run: Parameters<typeof tool>[0]['run'], needsApproval = false) =>
    tool({ name, description: name, input: z.looseObject({}), run, needsApproval });
  const node = (name: string, execute: (turn: any) => string) =>
    defineAgent({ name, description: name, execute });
  const booking = new GraphBuilder()
    .addNode(node('first', () => 'table 4'))
    .addNode(node('second', (turn) => (turn.resumed ? `booked for ${turn.text}` : turn.askForInput('When?'))))
    .addEdge('first', 'second')
    .build({ name: 'booking', description: 'Books.' });
  const model = scriptedModel(({ lastText, messages }) => {
    const isResult = messages.at(-1)!.content.some(({ type }) => type === 'tool-result');
    const call = /^\{"tool".*/m.exec(lastText)?.[0];
    return call && !isResult ? { ...JSON.parse(call), reasoning: 'Thinking.' } : lastText.slice(0, 2000);
  });
  const agent = defineAgent({
    name: 'keeper',
    description: 'Keeps things.',
    model,
    tools: [
      pythonRepl(),
      shell(),
      mem0Memory(),
      graph(),
      workflow(),
      booking.asTool(),
      simple('pay', (input) => `paid ${JSON.stringify(input)}`, true),
      simple('hang', () => new Promise(() => onHang())),
      simple('keep', async (_, turn) => {
        await turn.progress('Keeping.');
        await turn.publish({
          parts: [{ raw: LARGE_FILE, filename: 'large.bin' }, { text: LONG_TEXT }, { data: { total: 3 } }],
        });
        await turn.state.set('word', 'plum');
        await saveBrowser(turn.workspace, { cookies: [{ name: 'cart', value: '2' } as any], origins: [] });
      }),
      simple('recall', async (_, turn) => [
        turn.state.get('word'),
        (await loadBrowser(turn.workspace)).cookies[0]?.value,
      ]),
    ],
  });
  const server = await serve(agent, { port: 0, dataDir, handleSignals: false, backend: { pushSender } });
  const client = new A2AAgent({ endpoint: server.url });
  return {
    server,
    client,
    model,
    use: (name: string, input: object = {}, contextId = 'kept') =>
      client.invoke(JSON.stringify({ tool: name, input }), { contextId }),
    rest: async (path: string, body?: object): Promise<any> => {
      const headers = { 'a2a-version': '1.0', 'content-type': 'application/json' };
      return (
        await fetch(server.url + path, {
          headers,
          ...(body && { method: 'POST', body: JSON.stringify(body) }),
        })
      ).json();
    },
  };
}
