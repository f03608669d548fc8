import { CreateBucketCommand } from '@aws-sdk/client-s3';
import { defineAgent, s3SessionStore } from 'a2a-cdk/runtime';
import { checkSessionStore } from 'a2a-cdk/testing';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { s3Client } from '../../../lambda/stores/aws/client-settings.ts';
import { type AwsEndpoint, startAwsEndpoint } from '../../rig/aws-endpoint.ts';
import { startS3AndSqs } from '../../rig/services/s3-and-sqs.ts';

let aws: AwsEndpoint;
let standIn: Awaited<ReturnType<typeof startS3AndSqs>>;
beforeAll(async () => {
  [aws, standIn] = await Promise.all([startAwsEndpoint(), startS3AndSqs()]);
  aws.services.s3 = standIn.s3;
  await s3Client({ endpoint: aws.url }).send(new CreateBucketCommand({ Bucket: 'mine' }));
});
afterAll(() => Promise.all([aws.close(), standIn.close()]));

const store = (options = {}) => s3SessionStore({ bucket: 'mine', endpoint: aws.url, ...options });

it('meets the contract of a session store', async () => {
  await expect(checkSessionStore(store())).resolves.toBeUndefined();
});

it.each([
  [undefined, 'a2a/contexts/key'],
  ['team a/support/', 'team a/support/key'],
  ['', 'key'],
])('with the prefix %j keeps an object at %s, as the given identity', async (prefix, path) => {
  aws.identities.set('other', { role: 'other-role' });
  const credentials = async () => ({ accessKeyId: 'other', secretAccessKey: 'test' });
  await store({ prefix, credentials }).write('key', Buffer.from('x'), undefined);
  expect(aws.calls.at(-1)).toMatchObject({ resource: `arn:aws:s3:::mine/${path}`, role: 'other-role' });
});

it('lets another copy of an agent go on with a conversation', async () => {
  async function execute(turn) {
    const before = turn.state.get('said') ?? 'nothing';
    await turn.state.set('said', turn.text);
    return before;
  }
  const copy = () => defineAgent({ name: 'memo', description: 'Remembers.', sessionStore: store(), execute });
  const { contextId } = await copy().invoke('first');
  expect((await copy().invoke('second', { contextId })).text).toBe('first');
});

it('fails on a missing bucket, which must not look like a new conversation', async () => {
  await expect(store({ bucket: 'missing' }).read('key')).rejects.toMatchObject({ name: 'NoSuchBucket' });
});

it.each([
  [{ bucket: undefined }, "needs a bucket's name"],
  [{ bucket: 's3://mine' }, 'no s3://'],
  [{ bucket: 'arn:aws:s3:::mine' }, 'ARN'],
  [{ bucketName: 'mine' }, 'no option bucketName'],
  [{ prefix: 'sessions' }, "a prefix such as 'sessions/'"],
  [{ prefix: '/sessions/' }, 'a prefix'],
  [{ prefix: 'a/../' }, 'a prefix'],
  [{ prefix: `${'é'.repeat(256)}/` }, '512 bytes'],
  [{ region: '' }, 'a region'],
  [{ endpoint: 'localhost:4566' }, 'an endpoint'],
  [{ credentials: { accessKeyId: 'a' } }, 'secretAccessKey'],
])('refuses bad options at once, case %#', (options, message) => {
  expect(() => store(options)).toThrow(message);
});
