import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { drain } from '../../../lambda/hosts/lambda/sandbox-lifecycle/drain.ts';
import { MicrovmService } from '../../../lambda/hosts/lambda/sandbox-lifecycle/microvm-service.ts';
import { lifecycleCode } from '../../../lib/sandbox/assets.ts';
import { BASE, type ControlPlane, IMAGE, startControlPlane } from './control-plane.ts';

const { handler } = await import(pathToFileURL(join(lifecycleCode(), 'index.mjs')).href);

let plane: ControlPlane;
beforeEach(async () => {
  plane = await startControlPlane();
  vi.stubEnv('AWS_ENDPOINT_URL_LAMBDA_MICROVMS', plane.url);
  for (const level of ['warn', 'error'] as const) vi.spyOn(console, level).mockImplementation(() => {});
});
afterEach(async () => {
  vi.restoreAllMocks();
  await plane.close();
});

const IDS = { StackId: 'stack', RequestId: 'request', LogicalResourceId: 'Logical' };

/** Calls the bundle as CloudFormation does, and gives its one answer. */
async function send(RequestType: string, type: string, ResourceProperties: object, more = {}, ms = 900_000) {
  const event = {
    ...IDS,
    RequestType,
    ResourceType: `Custom::${type}`,
    ResourceProperties,
    ResponseURL: `${plane.url}/answer`,
    ...(RequestType !== 'Create' && { PhysicalResourceId: 'former' }),
    ...more,
  };
  await handler(event, { getRemainingTimeInMillis: () => ms });
  expect(plane.answers).toMatchObject([IDS]);
  return plane.answers.pop();
}

const live = () => plane.vms.filter(({ state }) => state !== 'TERMINATED');

describe('the base version', () => {
  const lookUp = (request = 'Create') => send(request, 'MicrovmBaseVersion', { BaseImageArn: BASE });

  it('is the highest available one of every page, through throttling', async () => {
    plane.bases = Array.from({ length: 120 }, (_, index) => ({
      imageVersion: String(index),
      status: index === 119 ? 'RECALLED' : index < 9 ? 'DEPRECATED' : 'AVAILABLE',
    }));
    let calls = 0;
    plane.before = () => (calls++ === 1 ? 'Throttling' : undefined);
    expect(await lookUp()).toMatchObject({
      Status: 'SUCCESS',
      PhysicalResourceId: '118',
      Data: { Version: '118' },
    });
  });

  it('may have no status', async () => {
    plane.bases = [{ imageVersion: '1' }, { imageVersion: '0' }];
    expect((await lookUp('Update')).Data).toEqual({ Version: '1' });
  });

  it('fails with its cause and its former id, and can then be deleted', async () => {
    plane.bases = [{ imageVersion: '3', status: 'DEPRECATED' }];
    expect(await lookUp('Update')).toMatchObject({
      Status: 'FAILED',
      PhysicalResourceId: 'former',
      Reason: expect.stringContaining(`no available version of ${BASE}`),
    });
    plane.before = () => 'AccessDenied';
    expect(await lookUp()).toMatchObject({
      Status: 'FAILED',
      PhysicalResourceId: 'Logical',
      Reason: expect.stringContaining('AccessDeniedException'),
    });
    expect(await lookUp('Delete')).toMatchObject({ Status: 'SUCCESS', PhysicalResourceId: 'former' });
  });

  it('is answered again when the answer is refused, but not for ever', async () => {
    plane.failingAnswers = 2;
    expect((await lookUp('Delete')).Status).toBe('SUCCESS');
    plane.failingAnswers = Infinity;
    await expect(lookUp('Delete')).rejects.toThrow('CloudFormation did not take the answer: status 503');
  });
});

describe('pruning', () => {
  const of = (ImageVersion: string, ImageArn = IMAGE) => ({ ImageArn, ImageVersion });
  const update = (former: object, next: object) =>
    send('Update', 'MicrovmVersionPruning', next, { OldResourceProperties: former });
  const kept = () =>
    plane.versions.flatMap(({ imageVersion, state }) => (state === 'DELETING' ? [] : imageVersion));
  beforeEach(() => {
    plane.versions = ['8.0', '9.0', '10.0', '11.0', '12.0'].map((imageVersion) => ({
      imageVersion,
      state: 'SUCCESSFUL',
    }));
  });

  it('keeps the version to roll back to, those after it, and those that a VM runs', async () => {
    plane.addVm({ imageVersion: '8.0', state: 'SUSPENDED' });
    plane.addVm({ imageVersion: '9.0', state: 'TERMINATED' });
    expect(await update(of('10.0'), of('12.0'))).toMatchObject({
      Status: 'SUCCESS',
      PhysicalResourceId: `${IMAGE}:12.0`,
    });
    expect(kept()).toEqual(['8.0', '10.0', '11.0', '12.0']);
  });

  it('keeps a version that the stack goes back to', async () => {
    await update(of('12.0'), of('9.0'));
    expect(kept()).toEqual(['9.0', '10.0', '11.0', '12.0']);
  });

  it('deletes nothing on creation, on deletion or for another image', async () => {
    await send('Create', 'MicrovmVersionPruning', of('12.0'));
    await send('Delete', 'MicrovmVersionPruning', of('12.0'));
    await update(of('11.0', `${IMAGE}-former`), of('12.0'));
    expect(kept()).toHaveLength(5);
  });

  it('fails no deployment', async () => {
    plane.before = (_, __, version) => (version === '8.0' ? 'Validation' : undefined);
    expect((await update(of('11.0'), of('12.0'))).Status).toBe('SUCCESS');
    expect(kept()).toEqual(['8.0', '11.0', '12.0']);
    plane.before = () => 'AccessDenied';
    expect((await update(of('11.0'), of('12.0'))).Status).toBe('SUCCESS');
  });
});

describe('the drain', () => {
  const properties = { ImageArn: IMAGE, Network: ['connector', 'subnet-1'] };
  const drainFor = (stragglersMs: number) =>
    drain(new MicrovmService(AbortSignal.timeout(60_000)), IMAGE, { stragglersMs, pollMs: 5 });

  it('is replaced with the image or the network, and ends nothing until it is deleted', async () => {
    plane.addVm();
    const idOf = async (request: string, changes = {}) =>
      (await send(request, 'MicrovmDrain', { ...properties, ...changes })).PhysicalResourceId;
    const first = await idOf('Create');
    expect(await idOf('Update')).toBe(first);
    expect(await idOf('Update', { Network: ['connector', 'subnet-2'] })).not.toBe(first);
    expect(await idOf('Update', { ImageArn: `${IMAGE}-next` })).not.toBe(first);
    expect(plane.vms).toMatchObject([{ state: 'RUNNING' }]);
  });

  it("ends every page of the image's VMs, and a straggler, through throttling", async () => {
    for (let count = 0; count < 130; count++)
      plane.addVm({ state: ['RUNNING', 'SUSPENDED', 'PENDING', 'TERMINATED'][count % 4] });
    const other = plane.addVm({ imageArn: `${IMAGE}-other` });
    let calls = 0;
    plane.before = () => {
      if (live().length === 1 && plane.vms.length === 131) plane.addVm();
      return ++calls % 25 === 0 ? 'Throttling' : undefined;
    };
    expect(await send('Delete', 'MicrovmDrain', properties)).toMatchObject({
      Status: 'SUCCESS',
      PhysicalResourceId: 'former',
    });
    expect(plane.vms).toHaveLength(132);
    expect(live()).toEqual([other]);
  });

  it('tries again what the service refused', async () => {
    plane.addVm({ state: 'PENDING' });
    const refused = new Set<string>();
    plane.before = (operation) => (refused.has(operation) ? undefined : (refused.add(operation), 'Conflict'));
    await drainFor(0);
    expect(live()).toEqual([]);
  });

  it('ends, and leaves the new VMs, while the agent goes on starting them', async () => {
    const old = plane.addVm({ startedAt: Date.now() / 1000 - 60 });
    plane.before = () => void plane.addVm({ startedAt: Date.now() / 1000 + 1 });
    await drainFor(0);
    expect(live()).toEqual(plane.vms.filter((vm) => vm !== old));
  });

  it('has nothing to do for an image that is gone', async () => {
    plane.before = () => 'ResourceNotFound';
    await expect(drainFor(0)).resolves.toBeUndefined();
  });

  it('fails at once without its permission', async () => {
    plane.addVm();
    plane.before = (operation) => (operation === 'TerminateMicrovm' ? 'AccessDenied' : undefined);
    expect((await send('Delete', 'MicrovmDrain', properties)).Reason).toContain(
      'TerminateMicrovm was refused',
    );
  });

  it('answers before its function times out, and names a VM that would not end', async () => {
    plane.addVm();
    plane.isStuck = true;
    expect(await send('Delete', 'MicrovmDrain', properties, {}, 34_000)).toMatchObject({
      Status: 'FAILED',
      Reason: expect.stringContaining('did not end in time (1 still live, such as microvm-0)'),
    });
  });
});
