// node --import tsx test/formats/record.ts NAME adds a recording of today's formats. It never replaces one.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startBedrockMock } from '../rig/bedrock/bedrock-mock.ts';
import { pack, type Recording, startKeeper } from './keeper.ts';

const target = new URL(`../fixtures/formats/${process.argv[2]}.json`, import.meta.url);
const bedrock = await startBedrockMock();
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_ENDPOINT_URL: bedrock.url,
  POWERTOOLS_LOG_LEVEL: 'ERROR',
});
const folder = mkdtempSync(join(tmpdir(), 'a2a-formats-'));
const [hung, refused] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
const send = async () => {
  refused.resolve();
  throw new Error('The webhook is down.');
};
const { client, use, rest } = await startKeeper(folder, { send }, () => hung.resolve());

await client.invoke([{ text: 'A menu.' }, { raw: Buffer.from('%PDF-1.4 menu'), filename: 'menu.pdf' }], {
  contextId: 'kept',
});
await use('python_repl', { code: 'def double(n):\n    return 2 * n\nbase = 21' });
await use('shell', { command: 'mkdir notes && cd notes && echo pear > fruit.txt && export COLOUR=green' });
await use('mem0_memory', { action: 'store', content: 'The caller likes quince.' });
await use('graph', {
  action: 'create',
  graph_id: 'pair',
  topology: { nodes: [{ id: 'only', system_prompt: 'Repeat.' }] },
});
await use('workflow', {
  action: 'create',
  workflow_id: 'job',
  tasks: [{ task_id: 'only', description: 'Say fig.' }],
});
await use('workflow', { action: 'start', workflow_id: 'job' });
const tasks: Recording['tasks'] = {
  finished: (await use('keep')).taskId!,
  approval: (await use('pay', { amount: 5 }, 'approval')).taskId!,
  question: (await use('booking', { message: 'A table.' }, 'question')).taskId!,
};
const message = {
  messageId: 'crashed',
  contextId: 'crashed',
  role: 'ROLE_USER',
  parts: [{ text: '{"tool":"hang"}' }],
};
const configuration = {
  returnImmediately: true,
  taskPushNotificationConfig: { url: 'https://example.com/hook', token: 'kept-token' },
};
tasks.crashed = (await rest('message:send', { message, configuration })).task.id;
await Promise.all([hung.promise, refused.promise]);
await rest(`tasks/${tasks.crashed}`);

// Taken while a tool runs, as a crash would leave it.
writeFileSync(
  target,
  `${JSON.stringify({ at: Date.now(), tasks, files: pack(folder) } satisfies Recording, null, 1)}\n`,
  { flag: 'wx' },
);
rmSync(folder, { recursive: true });
process.exit();
