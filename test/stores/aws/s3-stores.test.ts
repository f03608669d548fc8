import { expect, it, onTestFinished, vi } from 'vitest';
import { createAwsBackend } from '../../../lambda/stores/aws/aws-backend.ts';
import { s3Sessions } from '../../../lambda/stores/aws/s3-stores.ts';
import { listen } from '../../rig/loopback.ts';

const conflict = Object.assign(new Error('409'), { name: 'ConditionalRequestConflict' });
const writeWith = (send: unknown) =>
  s3Sessions({ client: { send } as any, bucket: 'b', prefix: '' }).write('k', Buffer.from('x'), undefined);

it('writes again after a conflict, which leaves the condition undecided', async () => {
  const send = vi.fn().mockRejectedValueOnce(conflict).mockResolvedValue({ ETag: '"1"' });
  expect(await writeWith(send)).toBe('"1"');
});

it('reports lasting conflicts as a failure, and never as an object that exists', async () => {
  await expect(writeWith(vi.fn().mockRejectedValue(conflict))).rejects.toBe(conflict);
});

it('keeps objects where every release looks for them', async () => {
  const paths: string[] = [];
  const s3 = await listen((request, response) => {
    paths.push(request.url!.split('?')[0]!);
    request.resume().on('end', () => response.writeHead(200, { etag: '"1"' }).end());
  });
  onTestFinished(() => s3.close());
  const { sessions, files } = createAwsBackend({
    tableName: 't',
    bucketName: 'b',
    queueUrl: s3.url,
    endpoint: s3.url,
  });
  await sessions.write('one/session', Buffer.from('x'), undefined);
  await files.put('two/file', Buffer.from('x'));
  expect(paths).toEqual(['/b/a2a/contexts/one/session', '/b/a2a/tasks/two/file']);
});
