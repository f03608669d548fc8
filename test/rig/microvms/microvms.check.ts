import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  LambdaMicrovms,
  paginateListManagedMicrovmImageVersions,
  paginateListMicrovms,
} from '@aws-sdk/client-lambda-microvms';
import { afterEach, beforeEach, expect, it } from 'vitest';
import { describeLinux } from '../../support/linux-programs.ts';
import { BASE_IMAGE, managedConnector } from './images.ts';
import { type FakeMicrovms, startMicrovms } from './microvms.ts';

let fake: FakeMicrovms;
let client: LambdaMicrovms;

const run = (changes = {}) => client.runMicrovm({ ...fake.settings.start, ...changes });
const stateOf = async (microvmIdentifier: string) => (await client.getMicrovm({ microvmIdentifier })).state;
const tokenOf = async (microvmIdentifier: string, expirationInMinutes = 60) =>
  (
    await client.createMicrovmAuthToken({
      microvmIdentifier,
      expirationInMinutes,
      allowedPorts: [{ port: 8080 }],
    })
  ).authToken!;

async function running(changes = {}) {
  const { microvmId, endpoint } = await run(changes);
  const vm = fake.vms.find(({ id }) => id === microvmId)!;
  const token = await tokenOf(vm.id);
  await expect.poll(() => vm.stateReason ?? vm.state).toBe('RUNNING');
  const post = (body = '1', headers = token) =>
    fetch(`http://${endpoint}/`, { method: 'POST', headers, body });
  return { vm, token, post, evaluate: async (code: string) => (await post(code)).json() };
}

describeLinux('the MicroVMs stand-in', () => {
  beforeEach(async () => {
    fake = await startMicrovms({ files: { '/kit': join(import.meta.dirname, 'sample-guest') } });
    client = new LambdaMicrovms({ endpoint: fake.url, maxAttempts: 1 });
  });
  afterEach(() => fake.close());

  it('starts a VM as PENDING, and reports each change late', async () => {
    expect(await run()).toMatchObject({ state: 'PENDING', imageVersion: '1.0', startedAt: expect.any(Date) });
    const [vm] = fake.vms;
    await expect.poll(() => vm.state).toBe('RUNNING');
    await client.terminateMicrovm({ microvmIdentifier: vm.id });
    await client.terminateMicrovm({ microvmIdentifier: vm.id });
    expect([await stateOf(vm.id), await stateOf(vm.id)]).toEqual(['RUNNING', 'TERMINATED']);
    expect(vm.machine.processes()).toEqual([]);
    await expect(stateOf('microvm-other')).rejects.toMatchObject({ name: 'ResourceNotFoundException' });
  });

  it('ends a VM at any moment of its start', async () => {
    for (let count = 0; count < 40; count++) {
      const vm = fake.start({}, fake.images[0]);
      await sleep(count / 4);
      await vm.crash();
    }
    expect(fake.vms.flatMap(({ machine }) => machine.processes())).toEqual([]);
  });

  it('gives a VM its own files, processes and loopback, and no root', async () => {
    const [one, other] = [await running(), await running()];
    expect(
      await one.evaluate('[open(f"{f}/a", "w").write("a") for f in ("/work", "/state", "/tmp")]'),
    ).toEqual([1, 1, 1]);
    expect(await other.evaluate('os.listdir("/work")')).toEqual([]);
    expect(await one.evaluate('os.getuid()')).not.toBe(0);
    expect(await one.evaluate('[p for p in os.listdir("/proc") if p.isdigit()]')).toEqual(['1', '2']);
    expect(await one.evaluate('open("/proc/net/route").readlines()[1:]')).toEqual([]);
    expect(await one.evaluate('[name for name in os.environ if "AWS" in name]')).toEqual([]);
    expect(await one.evaluate('self.headers.get("x-aws-proxy-auth")')).toBeNull();
  });

  it('replays a clientToken, even after a lost reply, and refuses it with other parameters', async () => {
    fake.failNext('RunMicrovm', 'lostReply');
    await expect(run({ clientToken: 'a' })).rejects.toThrow('socket hang up');
    const replies = await Promise.all([run({ clientToken: 'a' }), run({ clientToken: 'a' })]);
    expect(replies.map(({ microvmId }) => microvmId)).toEqual([fake.vms[0].id, fake.vms[0].id]);
    await expect(run({ clientToken: 'a', maximumDurationInSeconds: 60 })).rejects.toThrow(
      'different request',
    );
    expect(fake.vms).toHaveLength(1);
  });

  const idlePolicy = { maxIdleDurationSeconds: 60, suspendedDurationSeconds: 0, autoResumeEnabled: true };
  it.each([
    [{ runHookPayload: 'a'.repeat(4097) }, 'runHookPayload'],
    [{ clientToken: 'a'.repeat(129) }, 'clientToken'],
    [{ maximumDurationInSeconds: 28_801 }, 'maximumDurationInSeconds'],
    [{ idlePolicy: { ...idlePolicy, maxIdleDurationSeconds: 59 } }, 'maxIdleDurationSeconds'],
    [{ idlePolicy: { ...idlePolicy, autoResumeEnabled: undefined } }, 'autoResumeEnabled'],
    [{ imageIdentifier: 'sandbox' }, 'Invalid ARN'],
    [{ imageVersion: '2.0' }, 'not found'],
    [{ egressNetworkConnectors: [managedConnector('NO_EGRESS')] }, 'Unrecognized'],
    [{ egressNetworkConnectors: Array(2).fill(managedConnector('INTERNET_EGRESS')) }, 'Only one'],
    [{ ingressNetworkConnectors: ['HTTP_INGRESS'] }, 'Malformed'],
  ])('refuses a start that breaks rule %#', async (changes, message) => {
    await expect(run(changes)).rejects.toThrow(message);
    expect(fake.vms).toEqual([]);
  });

  it('takes no egress connector to mean the internet', async () => {
    const internet = managedConnector('INTERNET_EGRESS');
    expect((await run({ egressNetworkConnectors: [] })).egressNetworkConnectors).toEqual([internet]);
    expect(fake.calls[0].permissions).toContainEqual({
      action: 'lambda:PassNetworkConnector',
      resource: internet,
    });
  });

  it('holds starts to a rate and to the memory quota, which suspended VMs count against', async () => {
    fake.rates.RunMicrovm = 1;
    const starts = await Promise.allSettled([run(), run()]);
    expect(starts.map((each: any) => each.reason?.name).filter(Boolean)).toEqual(['ThrottlingException']);
    await expect.poll(() => fake.vms[0].state).toBe('RUNNING');
    fake.memoryQuotaMiB = 4095;
    fake.advance(300);
    await expect(run()).rejects.toMatchObject({
      name: 'ServiceQuotaExceededException',
      $metadata: { httpStatusCode: 402 },
    });
    await fake.vms[0].crash();
    fake.advance(1);
    expect((await run()).state).toBe('PENDING');
  });

  it("takes only a VM's own token, for its ports and until it expires", async () => {
    const [{ vm, post, token }, other] = [await running(), await running()];
    const brief = await tokenOf(vm.id, 1);
    expect((await post('1', brief)).status).toBe(200);
    fake.advance(60);
    for (const headers of [{}, brief, other.token, { ...token, 'x-aws-proxy-port': '9000' }]) {
      expect((await post('1', headers)).status).toBe(403);
    }
    await expect(tokenOf(vm.id, 61)).rejects.toMatchObject({ name: 'ValidationException' });
    await vm.crash();
    expect((await post()).status).toBe(502);
  });

  it('stops the processes of a VM that is busy but silent, and resumes them on a request', async () => {
    const { vm, post, evaluate } = await running();
    const silent = post('[os.system("sleep 600")]');
    await expect.poll(() => vm.machine.processes().length).toBeGreaterThan(2);
    fake.advance(200);
    await post();
    fake.advance(200);
    expect(vm.state).toBe('RUNNING');
    fake.advance(100);
    expect((await silent).status).toBe(502);
    const stopped = () =>
      vm.machine.processes().map((id) => /\) T /.test(readFileSync(`/proc/${id}/stat`, 'utf8')));
    await expect.poll(stopped).not.toContain(false);
    expect(await evaluate('1 + 1')).toBe(2);
    expect(stopped()).not.toContain(true);
    expect(vm.history).toEqual(['PENDING', 'RUNNING', 'SUSPENDING', 'SUSPENDED', 'PENDING', 'RUNNING']);
  });

  it('resumes only when asked, without autoResumeEnabled', async () => {
    const { vm, post } = await running({
      idlePolicy: { ...fake.settings.start.idlePolicy, autoResumeEnabled: false },
    });
    await client.suspendMicrovm({ microvmIdentifier: vm.id });
    expect((await post()).status).toBe(502);
    await client.resumeMicrovm({ microvmIdentifier: vm.id });
    expect((await post()).status).toBe(200);
  });

  it('ends a VM that stays suspended, and any after eight hours', async () => {
    const [idle, busy] = [await running(), await running({ idlePolicy: undefined })];
    fake.advance(300 + 3600);
    expect([idle.vm.state, busy.vm.state]).toEqual(['TERMINATED', 'RUNNING']);
    fake.advance(28_800 - 3900);
    expect(busy.vm).toMatchObject({ state: 'TERMINATED', stateReason: 'MicroVM exceeded maximum lifetime.' });
  });

  it('fails a request before or after the VM has it, and shows each exchange', async () => {
    const { post, evaluate } = await running();
    const seen: string[] = [];
    fake.onExchange(({ request, status, reply }) =>
      seen.push([request, status, reply].map(String).join(' ')),
    );
    fake.failNext('proxy', 'throttle');
    await post('1');
    fake.failNext('proxy', 'unreachable');
    await expect(post('os.mkdir("/work/a")')).rejects.toThrow('fetch failed');
    fake.failNext('proxy', 'lostReply');
    await expect(post('os.mkdir("/work/b")')).rejects.toThrow('fetch failed');
    expect(seen).toEqual(['1 429 Too Many Requests', 'os.mkdir("/work/b") 200 null']);
    expect(await evaluate('os.listdir("/work")')).toEqual(['b']);
  });

  it('lists in pages, ended VMs too', async () => {
    for (let count = 0; count < 3; count++) await run();
    await fake.vms[0].crash();
    const { imageIdentifier } = fake.settings.start;
    const vms = await Array.fromAsync(paginateListMicrovms({ client }, { imageIdentifier }));
    expect(vms.map(({ items }) => items!.length)).toEqual([2, 1]);
    expect(vms[0].items![0]).toMatchObject({ microvmId: fake.vms[0].id, state: 'TERMINATED' });
    const bases = await Array.fromAsync(
      paginateListManagedMicrovmImageVersions({ client }, { imageIdentifier: BASE_IMAGE }),
    );
    expect(bases.map(({ items }) => items!.map(({ imageVersion }) => imageVersion).join())).toEqual([
      '0,1',
      '2,3',
    ]);
  });
});
