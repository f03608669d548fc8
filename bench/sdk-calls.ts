// The floor for a2a-cdk: the AWS calls of a one-token turn, through its own clients, and nothing else.
import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { readSecret } from '../lambda/hosts/lambda/secrets-manager.ts';
import { connect } from '../lambda/models/bedrock/connection.ts';
import { createAwsBackend } from '../lambda/stores/aws/aws-backend.ts';
// @ts-expect-error The peers are JavaScript.
import { host, MODEL_ID } from './peers/host.mjs';

const env = process.env as Record<string, string>;
const { tasks, sessions, queue, pushConfigs } = createAwsBackend({
  tableName: env.A2A_TABLE,
  bucketName: env.A2A_SESSIONS_BUCKET,
  queueUrl: env.A2A_QUEUE_URL,
});
const [secret] = Object.values<string>(JSON.parse(env.A2A_AUTH)[0].callers);
await readSecret(secret);
await readSecret(secret, 'AWSPREVIOUS');
const bedrock = await connect({});

async function turn(question: string): Promise<string> {
  const [key, expiresAt] = [randomUUID(), Date.now() + 86_400_000];
  const log = (position: number, body: string) => tasks.appendEntry(key, { position, body }, expiresAt);
  const lock = (version: string, expected?: string) =>
    tasks.writeLock(key, { version, body: '{}' }, expected, expiresAt);

  await Promise.all([log(0, question), queue.send(key, 900, key)]);
  await Promise.all([lock('held'), sessions.read(key)]);
  const messages = [{ role: 'user' as const, content: [{ text: question }] }];
  let text = '';
  const events = await bedrock.converse({ modelId: MODEL_ID, messages }, new AbortController().signal);
  for await (const event of events!) text += event.contentBlockDelta?.delta?.text ?? '';
  await log(1, text.slice(0, 4));
  await sessions.write(key, Buffer.from(text), undefined);
  await log(2, text);
  const summary = { task: key, owner: key, context: key, updatedAt: Date.now(), position: 2, expiresAt };
  await Promise.all([
    lock('free', 'held'),
    tasks.putSummary({ ...summary, state: 'TASK_STATE_COMPLETED' }, expiresAt),
  ]);
  await pushConfigs.list(key);
  return text;
}

export const handler = await host(async (request: any, response: any) => {
  const { id, params }: any = await json(request);
  const parts = [{ text: await turn(params.message.parts[0].text) }];
  const result = { task: { artifacts: [{ artifactId: 'answer', parts }] } };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(`data: ${JSON.stringify({ jsonrpc: '2.0', id, result })}\n\n`);
});
