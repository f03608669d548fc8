import { randomBytes, randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { SendMessageRequest, StreamResponse, Task } from '@a2a-js/sdk';
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import { GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { AgentAuth, CardSigningKey } from 'a2a-cdk';
import canonicalize from 'canonicalize';
import { createLocalJWKSet, flattenedVerify } from 'jose';
import { describe, expect, it, onTestFinished } from 'vitest';
import { blocksOf, bytesOf } from '../rig/bedrock/bedrock-rules.ts';
import { answerOf, sendRequest, stateOf, streamedAnswer, textOf } from '../rig/caller.ts';
import { INSTANCE_HEADER } from '../rig/gateway/gateway.ts';
import { listen } from '../rig/loopback.ts';
import { scriptModel, settled, transcriptOf, use } from './support/conversation.ts';
import { deployTestAgent } from './support/deploy.ts';

const { rig, probe, bedrock, server } = await deployTestAgent(
  { auth: AgentAuth.apiKey({ callers: ['ada', 'bo'] }), signingKeys: [CardSigningKey.generate('First')] },
  { A2A_KEEP_ALIVE_SECONDS: '0.2' },
);
const [a, b] = ['a', 'b'].map((instance) => server.caller({ name: 'ada', instance }));
const stranger = server.caller({ name: 'bo', instance: 'a' });
const cardUrl = rig.outputs.AgentCardUrl;
const onA = { [INSTANCE_HEADER]: 'a' };

describe('the official client', () => {
  const connect = (
    Transport: typeof JsonRpcTransportFactory | typeof RestTransportFactory = JsonRpcTransportFactory,
  ) =>
    new ClientFactory({
      transports: [new Transport({ fetchImpl: rig.fetch })],
      cardResolver: new DefaultAgentCardResolver({ fetchImpl: rig.fetch }),
    }).createFromUrl(server.publicUrl);
  const request = (text: string, contextId?: string) =>
    SendMessageRequest.fromJSON(sendRequest(text, { contextId }));

  it('finds the card from the printed URL, with the stage kept, and is refused without the key', async () => {
    const client = await connect();
    const card = await client.getAgentCard();
    expect(server.publicUrl).toMatch(/\/prod\/$/);
    for (const { url } of card.supportedInterfaces) expect(`${url}/`).toContain(server.publicUrl);
    expect(card.skills.map(({ id }) => id)).toContain('find_order');
    expect(JSON.stringify(card.securitySchemes)).toContain('x-api-key');

    const { calls } = scriptModel(bedrock, 'Never said.');
    await expect(client.sendMessage(request('hello'))).rejects.toThrow(/key/i);
    await expect(server.caller({ headers: { 'X-Api-Key': 'wrong' } }).send('hello')).rejects.toMatchObject({
      status: 401,
    });
    expect(calls()).toEqual([]);
  });

  it.each([
    ['JSON-RPC', JsonRpcTransportFactory],
    ['REST', RestTransportFactory],
  ])('streams two turns with a tool call across two instances, over %s', async (_, Transport) => {
    const client = await connect(Transport);
    const gate = Promise.withResolvers<void>();
    const { contextId, calls } = scriptModel(
      bedrock,
      [{ reasoning: 'A private thought.' }, { tool: 'find_order', input: { id: 'A-1001' } }],
      ['It has ', { until: gate.promise }, 'shipped.'],
      'Yes, A-1001.',
    );
    async function turn(text: string, { headers }: typeof a) {
      const events: any[] = [];
      for await (const event of client.sendMessageStream(request(text, contextId), {
        serviceParameters: headers,
      })) {
        events.push(StreamResponse.toJSON(event));
        // The model goes on only once its first words have arrived, so the stream must be live.
        if (events.at(-1).artifactUpdate) gate.resolve();
      }
      return events;
    }

    const before = rig.calls.length;
    const first = await turn('Where is A-1001?', a);
    const second = await turn('That one?', b);
    expect([streamedAnswer(first), streamedAnswer(second)]).toEqual(['It has shipped.', 'Yes, A-1001.']);
    expect(stateOf(second.at(-1))).toBe('COMPLETED');
    const modelCalls = rig.calls.slice(before).filter(({ action }) => action.startsWith('bedrock:'));
    expect(modelCalls.map(({ instance }) => instance!.name)).toEqual(['a', 'a', 'b']);
    expect(calls()[0].request.modelId).toBe('global.anthropic.claude-sonnet-5-6');
    expect(JSON.parse(calls()[1].toolResults[0].text)).toEqual({ id: 'A-1001', status: 'shipped' });
    expect(transcriptOf(calls()[2])).toEqual(['Where is A-1001?', 'It has shipped.', 'That one?']);

    const task: any = Task.toJSON(
      await client.getTask({ id: first[0].task.id, tenant: '' }, { serviceParameters: b.headers }),
    );
    expect(stateOf(task)).toBe('COMPLETED');
    expect(task.artifacts.map(({ parts }) => parts)).toEqual([
      [{ text: 'It has shipped.', mediaType: 'text/plain' }],
    ]);
    expect(JSON.stringify([first, task])).not.toMatch(/private thought|tooluse_/);
  });
});

describe('the card', () => {
  it('answers a matching If-None-Match with a 304 that has its ETag, and ends', async () => {
    const etag = (await rig.fetch(cardUrl, { headers: onA })).headers.get('etag')!;
    const response = await rig.fetch(cardUrl, { headers: { ...onA, 'If-None-Match': etag } });
    expect([response.status, response.headers.get('etag'), await response.text()]).toEqual([304, etag, '']);
    const invocation = server.api.invocations.at(-1)!;
    await invocation.done;
    expect(invocation.error).toBeUndefined();
  });

  it('is signed by the KMS key, security schemes included', async () => {
    const { signatures, ...card }: any = await (await rig.fetch(cardUrl, { headers: onA })).json();
    const { jku } = JSON.parse(Buffer.from(signatures[0].protected, 'base64url').toString());
    const keys = createLocalJWKSet((await (await rig.fetch(jku, { headers: onA })).json()) as any);
    const verify = (content: object) =>
      flattenedVerify(
        { ...signatures[0], payload: Buffer.from(canonicalize(content)!).toString('base64url') },
        keys,
      );
    expect(card.name).toBe('Café');
    await expect(verify(card)).resolves.toMatchObject({ protectedHeader: { alg: 'ES256' } });
    await expect(verify(JSON.parse(JSON.stringify(card).replace('x-api-key', 'x-other')))).rejects.toThrow(
      /signature/,
    );
  });
});

describe('a conversation goes on', () => {
  it('after the model says nothing', async () => {
    const { contextId } = scriptModel(bedrock, []);
    await a.send('hi', { contextId });
    scriptModel(bedrock, 'Here I am.');
    expect(answerOf(await b.send('hello?', { contextId }))).toBe('Here I am.');
  });

  it('after a tool returns nothing', async () => {
    const { calls } = scriptModel(bedrock, use('charge_card', 'silent'), 'Done.');
    void probe.started('silent').then((run) => run.finish(''));
    expect(stateOf(await a.send('pay'))).toBe('COMPLETED');
    expect(calls()[1].toolResults[0].text).toMatch(/\S/);
  });

  it('after a model failure, whose reason holds no ARN', async () => {
    const message = 'User: arn:aws:sts::000000000000:assumed-role/x is not authorized';
    const { contextId } = scriptModel(
      bedrock,
      { status: 403, error: 'AccessDeniedException', message },
      'Back.',
    );
    const failed = await a.send('hi', { contextId });
    expect(stateOf(failed)).toBe('FAILED');
    expect(JSON.stringify(failed)).not.toContain('arn:');
    expect(answerOf(await b.send('hi again', { contextId }))).toBe('Back.');
  });

  it.each([
    ['no result', []],
    [
      'a result for another call',
      [{ role: 'user', content: [{ type: 'tool-result', id: 't9', content: [] }] }],
    ],
  ])('when its stored history ends in a tool call with %s', async (_, tail) => {
    const { contextId, calls } = scriptModel(bedrock, 'Hello.', 'Carrying on.', 'Still fine.');
    await a.send('hi', { contextId });
    const { resource } = rig.calls.findLast((call) => call.resource.endsWith('session.json'))!;
    const [, Bucket, Key] = /:::([^/]+)\/(.*)/.exec(resource)!;
    const s3 = new S3Client({ endpoint: rig.aws.url });
    const session = JSON.parse(
      await (await s3.send(new GetObjectCommand({ Bucket, Key }))).Body!.transformToString(),
    );
    session.messages
      .at(-1)
      .content.push({ type: 'tool-call', id: 't1', name: 'find_order', input: { id: 'A' } });
    session.messages.push(...tail);
    await s3.send(new PutObjectCommand({ Bucket, Key, Body: JSON.stringify(session) }));

    expect(answerOf(await a.send('carry on', { contextId }))).toBe('Carrying on.');
    expect(calls()[1].toolResults).toMatchObject([{ toolUseId: 't1', status: 'error' }]);
    expect(answerOf(await b.send('and again', { contextId }))).toBe('Still fine.');
  });
});

describe('files', () => {
  const file = (filename: string, mediaType: string, content: string | Buffer) => ({
    filename,
    mediaType,
    raw: Buffer.from(content).toString('base64'),
  });
  const pdf = (filename: string) => file(filename, 'application/pdf', `%PDF-1.4\n% ${filename}\n%%EOF\n`);
  const bytesIn = async ({ raw, url }: any) =>
    url ? Buffer.from(await (await fetch(url)).arrayBuffer()) : Buffer.from(raw, 'base64');

  it('reach the model under legal names, and keep their own in the history', async () => {
    const { calls } = scriptModel(bedrock, 'Read.');
    const names = ['Q3  plan #2.v1.pdf', '予算.pdf'];
    const { id } = await a.send(names.map(pdf));
    expect(blocksOf(calls()[0].request, 'document')).toHaveLength(2);
    expect((await b.get(id)).history[0].parts.map(({ filename }) => filename)).toEqual(names);
  });

  it('may share a name, or outnumber what the model takes', async () => {
    const { contextId, calls } = scriptModel(
      bedrock,
      'Read.',
      'Read.',
      'Read.',
      { tool: 'list_files' },
      'Fine.',
    );
    await a.send([pdf('menu.pdf')], { contextId });
    await b.send([file('menu.csv', 'text/csv', 'soup,3\n')], { contextId });
    expect(blocksOf(calls()[1].request, 'document')).toHaveLength(2);
    await a.send(
      [1, 2, 3, 4, 5, 6].map((n) => pdf(`page${n}.pdf`)),
      { contextId },
    );
    expect(answerOf(await b.send('what do you have?', { contextId }))).toBe('Fine.');
    expect(calls().at(-1)!.toolResults[0].text).toContain('page6.pdf');
  });

  it('reach the model as their own bytes', async () => {
    const { calls } = scriptModel(bedrock, 'Read.');
    await a.send([{ raw: 'YSxiCjEsMg==', mediaType: 'text/csv' }]);
    expect(blocksOf(calls()[0].request, 'document').map((block) => bytesOf(block).toString())).toEqual([
      'a,b\n1,2',
    ]);
  });

  it("round-trip past DynamoDB's item limit, as do answers", async () => {
    const header = Buffer.from('89504e470d0a1a0a0000000d49484452000001f4000001f40802000000', 'hex');
    const image = Buffer.concat([header, randomBytes(600_000)]);
    const answer = '予算 '.repeat(72_000);
    const { calls } = scriptModel(bedrock, answer.match(/.{1,4000}/g)!);
    const { id } = await a.send([file('scan.png', 'image/png', image)]);

    const task = await b.get(id);
    expect(stateOf(task)).toBe('COMPLETED');
    expect(answerOf(task) === answer).toBe(true);
    expect((await bytesIn(task.history[0].parts[0])).equals(image)).toBe(true);
    expect(bytesOf(blocksOf(calls()[0].request, 'image')[0]).equals(image)).toBe(true);
  });

  it.each([2000, 5_000_000])('that a tool publishes reach the caller whole (%d bytes)', async (size) => {
    const input = { filename: 'totals.xlsx', mediaType: 'application/vnd.ms-excel', size };
    scriptModel(bedrock, { tool: 'publish_file', input }, 'Attached.');
    const stream = a.stream('make the totals');
    await stream.ended;
    const { artifacts } = await b.get((await stream.task()).id);
    const streamed = stream.events.flatMap((event) => event.artifactUpdate?.artifact ?? []);
    const expected = Buffer.from(Uint8Array.from({ length: size }, (_, index) => index % 251));
    for (const source of [artifacts, streamed]) {
      const part = source.flatMap(({ parts }) => parts).find(({ filename }) => filename === input.filename);
      expect(part.mediaType).toBe(input.mediaType);
      expect((await bytesIn(part)).equals(expected)).toBe(true);
    }
  });
});

describe('two callers', () => {
  it('share nothing through a shared context id', async () => {
    const secretFile = { filename: 'plum.bin', mediaType: 'application/octet-stream', size: 1 };
    const { contextId, calls } = scriptModel(
      bedrock,
      { tool: 'publish_file', input: secretFile },
      'Noted.',
      { tool: 'list_files' },
      'No idea.',
    );
    const { id } = await a.send('my word is plum', { contextId });
    const own = await stranger.send('what is the word?', { contextId });
    expect(calls()).toHaveLength(4);
    expect(JSON.stringify(calls()[3].request)).not.toContain('plum');
    await expect(stranger.get(id)).rejects.toMatchObject({ code: -32001 });
    const listed = async () => (await stranger.call('ListTasks', { contextId })).tasks.map((task) => task.id);
    await expect.poll(listed).toEqual([own.id]);
  });

  it('get a task each for the same message', async () => {
    const { calls } = scriptModel(bedrock, 'Yours.');
    const messageId = randomUUID();
    const [first, second] = [await a.send('pay', { messageId }), await stranger.send('pay', { messageId })];
    expect(first.id).not.toBe(second.id);
    expect(calls()).toHaveLength(2);
  });
});

describe('a paused task', () => {
  it('resumes on a fresh instance when the right call is approved, and runs it once', async () => {
    scriptModel(bedrock, use('book_room', 'room'), 'Booked.');
    const { id: taskId, status } = await a.send('book a room');
    const [{ id }] = status.message.parts.find((part) => part.data).data.approvals;
    const approving = (approvalId: string) => [{ data: { approvals: [{ id: approvalId, approved: true }] } }];
    expect(stateOf(await b.send(approving('another'), { taskId }))).toBe('INPUT_REQUIRED');
    expect(probe.runsOf('room')).toEqual([]);

    void probe.started('room').then((run) => run.finish());
    const task = await server.caller({ name: 'ada', instance: 'fresh' }).send(approving(id), { taskId });
    expect([task.id, stateOf(task), answerOf(task)]).toEqual([taskId, 'COMPLETED', 'Booked.']);
    expect(probe.runsOf('room')).toHaveLength(1);
  });

  it('keeps its whole history when it goes on', async () => {
    scriptModel(bedrock, { tool: 'ask_caller', input: { question: 'when?' } }, 'Noon it is.');
    const { id: taskId } = await a.send('book a table');
    await b.send('noon', { taskId });
    const task = await a.get(taskId);
    expect(task.history.map(textOf).slice(0, 3)).toEqual(['book a table', 'when?', 'noon']);
    expect(answerOf(task)).toBe('Noon it is.');
  });

  it('can be canceled', async () => {
    const { contextId } = scriptModel(bedrock, use('book_room', 'never'), 'Fine.');
    const { id } = await a.send('book a room', { contextId });
    expect(stateOf(await b.cancel(id))).toBe('CANCELED');
    await expect(a.send('yes', { taskId: id })).rejects.toMatchObject({ code: -32004 });
    expect(answerOf(await a.send('forget it', { contextId }))).toBe('Fine.');
    expect(probe.runsOf('never')).toEqual([]);
  });
});

describe('a tool that is quiet for longer than the gateway allows', () => {
  it('cuts neither a stream nor a blocking call', async () => {
    const { silenceSeconds } = server.gateway;
    onTestFinished(() => void (server.gateway.silenceSeconds = silenceSeconds));
    server.gateway.silenceSeconds = 1;
    scriptModel(bedrock, use('read_meter', 'quiet'), use('read_meter', 'quiet'), 'At last.');
    const [stream, blocking] = [a.stream('wait'), b.send('wait too')];
    await probe.started('quiet', 2);
    setTimeout(() => probe.runsOf('quiet').forEach((run) => run.finish()), 3000);

    expect(await stream.ended).toBeUndefined();
    expect(stateOf(stream.events.at(-1))).toBe('COMPLETED');
    expect(answerOf(await blocking)).toBe('At last.');
  });
});

describe('a webhook', () => {
  it('is told in order by the worker, with its token, though it refuses the first delivery', async () => {
    const accepted: any[] = [];
    let refused = false;
    const webhook = await listen(async (request, response) => {
      const event = await json(request);
      if (refused) accepted.push({ event, token: request.headers['x-a2a-notification-token'] });
      response.writeHead(refused ? 204 : 500).end();
      refused = true;
    });
    onTestFinished(() => webhook.close());
    scriptModel(bedrock, 'Pushed.');
    const taskPushNotificationConfig = { url: webhook.url, token: 'a-webhook-token' };
    const { id } = await a.submit('tell me later', { configuration: { taskPushNotificationConfig } });

    const states = () => accepted.flatMap(({ event }) => stateOf(event) ?? []);
    await expect.poll(() => states().at(-1)).toBe('COMPLETED');
    expect(states().join()).toMatch(/^(SUBMITTED,)?WORKING,COMPLETED$/);
    expect(streamedAnswer(accepted.map(({ event }) => event))).toBe(answerOf(await settled(b, id)));
    expect(new Set(accepted.map(({ token }) => token))).toEqual(new Set(['a-webhook-token']));
    expect(rig.logs.filter(({ line }) => line.includes('a-webhook-token'))).toEqual([]);
  });
});
