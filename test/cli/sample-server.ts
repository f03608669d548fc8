import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { apiKeyAuthenticator, defineAgent, serve, type Turn } from 'a2a-cdk/runtime';

export const API_KEY = 'sesame';

async function execute(turn: Turn) {
  const { text, parts, signal } = turn;
  if (turn.resumed) return `Booked for ${text || JSON.stringify(parts[0].data)}.`;
  if (text === 'book') turn.askForInput('When?');
  if (text === 'fail') turn.fail('Out of stock.');
  if (text === 'recall' || text.startsWith('What is my')) return turn.state.get<string>('last') ?? 'Nothing.';
  await turn.state.set('last', text);
  if (text === 'wait' || text === 'slow') {
    turn.write('Thinking. ');
    await sleep(text === 'wait' ? 60_000 : 600, undefined, { signal });
    return turn.write('Done.');
  }
  if (text === 'report')
    await turn.publish({ parts: [{ raw: Buffer.from('a,b'), filename: '../.report.csv' }] });
  if (text === 'table')
    await turn.publish({ parts: [{ raw: Buffer.from('a,b'), filename: 'table', mediaType: 'text/csv' }] });
  const files = parts
    .filter(({ raw }) => raw)
    .map((part) => ` [${part.filename} ${part.mediaType} ${part.raw!.length}]`);
  return `You said ${text}${files.join('')}`;
}

/** An agent behind an API key, whose messages choose what it does. */
export async function startSampleServer() {
  const dataDir = mkdtempSync(join(tmpdir(), 'a2a-test-'));
  const skills = [{ id: 'echo', name: 'Echo', description: 'Repeats\n\u001b[2Jthings.' }];
  const agent = defineAgent({ name: 'sample', description: 'For tests.', skills, execute });
  const auth = apiKeyAuthenticator({ alice: API_KEY });
  const server = await serve(agent, { port: 0, dataDir, auth, handleSignals: false });
  return { url: server.url, close: () => server.close(0).then(() => rmSync(dataDir, { recursive: true })) };
}
