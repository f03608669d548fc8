import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { StoreUnavailable } from '../../lambda/core/errors.ts';
import { openAwsStorage } from '../../lambda/stores/aws/aws-storage.ts';
import { remoteWorkspaces } from '../../lambda/workspace/remote.ts';
import { listen } from '../rig/loopback.ts';

const refusal = (status, type) => ({
  status,
  headers: { 'x-amzn-errortype': type },
  body: { message: type },
});
const crash = { status: 200, headers: { 'x-amz-function-error': 'Unhandled' }, body: { errorType: 'Error' } };
const noFile = { status: 200, headers: {}, body: { result: null } };

async function lambdaAnswering(...replies) {
  const lambda = await listen((request, response) => {
    const { status, headers, body } = replies.shift();
    request.resume().on('end', () => response.writeHead(status, headers).end(JSON.stringify(body)));
  });
  onTestFinished(() => lambda.close());
  vi.stubEnv('AWS_ENDPOINT_URL', lambda.url);
  vi.stubEnv('AWS_MAX_ATTEMPTS', '1');
  return { workspace: remoteWorkspaces('workspace')('one'), unused: replies };
}

afterEach(() => void vi.unstubAllEnvs());

describe('a remote workspace', () => {
  it("is reached with an embedded server's own endpoint, region and credentials", async () => {
    const signatures: unknown[] = [];
    const lambda = await listen((request, response) => {
      signatures.push(request.headers.authorization);
      request.resume().on('end', () => response.end(JSON.stringify(noFile.body)));
    });
    onTestFinished(() => lambda.close());
    const storage = openAwsStorage(
      {
        tableName: 'tasks',
        bucketName: 'bucket',
        queueUrl: `${lambda.url}/queue`,
        workspaceFunction: 'workspace',
        endpoint: lambda.url,
        region: 'eu-north-1',
        credentials: { accessKeyId: 'own', secretAccessKey: 'test' },
      },
      {} as any,
    );
    onTestFinished(() => storage.close());
    await storage.backend.workspaces!('one').read('a');
    expect(signatures).toEqual([expect.stringMatching(/Credential=own\/\d+\/eu-north-1\/lambda\//)]);
  });

  it('waits for a function that has gone inactive', async () => {
    const { workspace, unused } = await lambdaAnswering(
      refusal(502, 'ResourceNotReadyException'),
      refusal(409, 'ResourceConflictException'),
      noFile,
    );
    expect(await workspace.read('a')).toBeUndefined();
    expect(unused).toEqual([]);
  });

  it('soon gives up its instance when Lambda has no room to start the function', async () => {
    const throttled = refusal(429, 'TooManyRequestsException');
    const { workspace, unused } = await lambdaAnswering(throttled, noFile, throttled, throttled, noFile);
    expect(await workspace.read('a')).toBeUndefined();
    // Each refusal takes three seconds.
    const start = Date.now();
    const now = vi.spyOn(Date, 'now').mockImplementation(() => start + (3 - unused.length) * 3000);
    onTestFinished(() => now.mockRestore());
    await expect(workspace.read('a')).rejects.toThrow(StoreUnavailable);
    expect(unused).toEqual([noFile]);
  });

  it.each([
    ['two crashes', [crash, crash]],
    ['a denial', [refusal(403, 'AccessDeniedException')]],
  ])('reports %s as an outage, never as a missing file', async (_, replies) => {
    const { workspace, unused } = await lambdaAnswering(...replies, noFile);
    await expect(workspace.read('a')).rejects.toThrow(StoreUnavailable);
    expect(unused).toEqual([noFile]);
  });
});
