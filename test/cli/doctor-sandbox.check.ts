// `doctor --stack` on a stack with a Linux sandbox, whose VMs the stand-in runs.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { A2AServer } from 'a2a-cdk';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { TARGETS } from '../../cli/doctor/stack/sandbox/probe-targets.ts';
import { reachProbe } from '../../cli/doctor/stack/sandbox/probes.ts';
import { judgeCredentials, judgeNetwork } from '../../cli/doctor/stack/sandbox/reach.ts';
import { stackChecks } from '../../cli/doctor/stack/stack-checks.ts';
import { HOOKS_PORT } from '../../lambda/workspace/linux/microvm/settings.ts';
import { listen, type Listener } from '../rig/loopback.ts';
import type { Microvms } from '../rig/microvms/microvms.ts';
import { type Rig, startRig } from '../rig/rig.ts';
import { describeLinux, python } from '../support/linux-programs.ts';
import { startAccountMock } from './account-mock.ts';
import { cli } from './run-cli.ts';

// The real targets are never loaded. These name only the VM's own listener, and no resolver.
vi.mock('../../cli/doctor/stack/sandbox/probe-targets.ts', () => ({ TARGETS: {} }));
const OWN = ['127.0.0.1', HOOKS_PORT];
const CLOSED = {
  internet: [],
  name: 'name.invalid',
  resolver: 'lambda name: open("/absent")',
  metadata: OWN,
};

let rig: Rig;
let microvms: Microvms;
let account: Listener;
let saved: Pick<Microvms, 'images' | 'baseVersions' | 'memoryQuotaMiB' | 'tokenOfEndedVm'>;
let before: number;

const started = () => microvms.vms.slice(before);
const doctor = (...flags: string[]) =>
  cli(['doctor', '--stack', 'Test', '--api-key', rig.server().apiKey(), ...flags]);

/** The sandbox's checks, each as its status, detail and fix in one line. */
async function said({ mayStart = true, use = false, after = (_: string): unknown => undefined } = {}) {
  const { url, publicUrl } = rig.server();
  const target = { endpoint: url, auth: { type: 'apiKey', key: rig.server().apiKey() } as any };
  const findings: Record<string, string> = {};
  for (const check of await stackChecks('Test', publicUrl, target, mayStart)) {
    const [, name] = check.name.split('sandbox ');
    if (!name || (name === 'use' && !use)) continue;
    const {
      status,
      detail,
      fix = '',
    } = await check.run().catch(({ message }) => ({ status: 'fail', detail: message, fix: '' }));
    findings[name] = `${status}: ${detail} ${fix}`.trim();
    await after(name);
  }
  return findings;
}
const matching = (patterns: Record<string, RegExp>) =>
  Object.fromEntries(
    Object.entries(patterns).map(([name, pattern]) => [name, expect.stringMatching(pattern)]),
  );

beforeEach(() => void Object.assign(TARGETS, CLOSED));

describeLinux('doctor on a Linux sandbox', () => {
  beforeAll(async () => {
    rig = await startRig({
      stack: (stack) =>
        new A2AServer(stack, 'Agent', { entry: join(import.meta.dirname, '../e2e/support/linux-agent.ts') }),
    });
    microvms = rig.microvms!;
    const { images, baseVersions, memoryQuotaMiB, tokenOfEndedVm } = microvms;
    saved = structuredClone({ images, baseVersions, memoryQuotaMiB, tokenOfEndedVm });
    account = await startAccountMock(() => ({
      stacks: { Test: rig.outputs },
      secrets: {},
      parameters: {},
      models: {},
      concurrency: 1000,
      expired: false,
      denied: [],
      resources: { template: rig.template },
    }));
  });
  beforeEach(() => {
    vi.stubEnv('AWS_ENDPOINT_URL', account.url).stubEnv('AWS_ENDPOINT_URL_LAMBDA_MICROVMS', rig.aws.url);
    vi.stubGlobal('fetch', rig.fetch);
    Object.assign(microvms, structuredClone(saved));
    before = microvms.vms.length;
    rig.bedrock.script = (_, { text, toolResults: [result] }) => {
      const code = /^import .*/m.exec(text)?.[0];
      return result?.text ?? (code ? { tool: 'python_repl', input: { code } } : 'Hello.');
    };
  });
  afterEach(() => Promise.all(microvms.live.map((vm) => vm.crash())));
  afterAll(async () => {
    vi.unstubAllEnvs().unstubAllGlobals();
    await Promise.all([rig?.close(), account?.close()]);
  });

  it('passes a healthy one through the command, and ends its own VM', async () => {
    const listeners = process.listenerCount('SIGINT');
    const { code, out } = await doctor('--json');
    const checks = JSON.parse(out).checks.filter(({ name }) => name.startsWith('sandbox'));
    expect(
      Object.fromEntries(checks.map(({ name, status, detail }) => [name, `${status}: ${detail}`])),
    ).toEqual(
      matching({
        'sandbox image': /^ok: Version 1.0 of arn:.* is built, for 2048 MiB/,
        'sandbox base': /^ok: Version 3 of al2023-1 is not deprecated/,
        'sandbox start': /^ok: A VM started and ran code in [\d.]+ s/,
        'sandbox retry': /^ok/,
        'sandbox python': /^ok: User [1-9].* with Python 3.*, pandas \d.*, matplotlib \d.*, openpyxl \d/,
        'sandbox network': /^ok: Code does not reach the internet, and does not resolve/,
        'sandbox credentials': /^ok: Code finds no/,
        'sandbox resume': /^ok: .*with its variables/,
        'sandbox end': /^ok: .*HTTP 502, and a new token got ValidationException/,
        'sandbox use': /^ok/,
      }),
    );
    const [agents, own] = started();
    expect(own.history).toEqual(expect.arrayContaining(['SUSPENDED', 'TERMINATED']));
    expect(own.request).toEqual({
      ...agents.request,
      clientToken: expect.any(String),
      maximumDurationInSeconds: 900,
    });
    expect([code, started().length, process.listenerCount('SIGINT')]).toEqual([0, 2, listeners]);
  });

  it('starts nothing with --no-sandbox, or for an image that cannot run', async () => {
    const { out } = await doctor('--no-sandbox');
    expect(out).toMatch(/^ok +sandbox base .*\nskip +sandbox start +Not asked for.\n$/m);
    microvms.images[0].status = 'INACTIVE';
    const inactive = await doctor();
    expect(inactive.out).toMatch(/^fail +sandbox image .* is INACTIVE/m);
    expect(inactive.out).toMatch(/^skip +sandbox end +No VM was started/m);
    expect([inactive.code, started()]).toEqual([1, []]);
    expect(await cli(['doctor', '--no-sandbox'])).toMatchObject({
      code: 2,
      err: expect.stringContaining('needs --stack'),
    });
  });

  it('reports a failed build, and a base that is deprecated, recalled or gone', async () => {
    const [image] = microvms.images;
    const [, , base, newest] = microvms.baseVersions;
    const read = () => said({ mayStart: false });
    Object.assign(image, { state: 'FAILED', baseVersion: '2' });
    newest.createdAt = Date.parse('2100-01-01') / 1000;
    expect(await read()).toMatchObject(
      matching({
        image: /^fail: .* is FAILED/,
        base: /^warn: .* is deprecated.* about 2100-04-01.* Deploy again/,
      }),
    );
    Object.assign(base, { status: 'RECALLED' });
    expect((await read()).base).toMatch(/^fail: Version 2 of al2023-1 is RECALLED/);
    microvms.baseVersions.splice(2, 1);
    expect((await read()).base).toMatch(/^warn: .* no longer listed/);
  });

  it('fails a sandbox with a way out, credentials or a second VM for one token, and ends both VMs', async () => {
    Object.assign(TARGETS, { internet: [OWN] });
    microvms.images[0].environment = { AWS_ACCESS_KEY_ID: 'test' };
    microvms.tokenOfEndedVm = 'AccessDeniedException';
    const after = (name) => name === 'start' && delete started()[0].request.clientToken;
    expect(await said({ after })).toMatchObject(
      matching({
        retry: /^fail: A repeated request started a second VM/,
        network: /^fail: Code reaches the internet/,
        credentials: /^fail: Code finds AWS credentials/,
        end: /^warn: .*got AccessDeniedException/,
      }),
    );
    expect(started().map(({ state }) => state)).toEqual(['TERMINATED', 'TERMINATED']);
  });

  it.runIf(process.getuid!() === 0)('fails an image whose code runs as root', async () => {
    microvms.images[0].command.splice(-2);
    expect((await said()).python).toMatch(/^fail: Code runs as user 0/);
  });

  it('says why a VM ended, and starts no other', async () => {
    const findings = await said({ after: (name) => name === 'retry' && started()[0].crash() });
    expect(findings).toMatchObject(
      matching({ python: /^fail: .*TERMINATED.*internal error/, resume: /^fail/, end: /^ok/ }),
    );
    expect(started()).toHaveLength(1);
  });

  it('skips what the user may not do, and fails on a quota', async () => {
    microvms.refuseNext('RunMicrovm', 'AccessDeniedException');
    expect(await said()).toMatchObject(
      matching({ start: /^skip: .*allow lambda:RunMicrovm/, network: /^skip/, end: /^skip/ }),
    );
    microvms.memoryQuotaMiB = 0;
    expect((await said()).start).toMatch(/^fail: .*memory quota/);
    expect(started()).toEqual([]);
  });

  it('ends a VM that it may not reach, and names one that it may not end', async () => {
    microvms.refuseNext('CreateMicrovmAuthToken', 'AccessDeniedException');
    expect(await said()).toMatchObject(
      matching({ start: /^skip: .*allow lambda:CreateMicrovmAuthToken/, end: /^ok/ }),
    );
    expect(microvms.live).toEqual([]);
    microvms.refuseNext('CreateMicrovmAuthToken', 'AccessDeniedException');
    microvms.refuseNext('TerminateMicrovm', 'AccessDeniedException');
    const { end } = await said();
    expect(end).toMatch(new RegExp(`^fail: Could not terminate ${microvms.live[0].id}.*within 15 minutes`));
  });

  it("starts its VM though others use up the region's rate for a while", async () => {
    for (let refused = 0; refused < 3; refused++) microvms.refuseNext('RunMicrovm', 'ThrottlingException');
    expect(await said()).toMatchObject(matching({ start: /^ok/, end: /^ok/ }));
  });

  it.each(['lambda:RunMicrovm', 'lambda:SuspendMicrovm'])(
    'ends its VM on Ctrl-C during %s',
    async (action) => {
      const exited = Promise.withResolvers();
      const exit = vi
        .spyOn(process, 'exit')
        .mockImplementation(((code) => exited.resolve([code, started().map(({ state }) => state)])) as any);
      onTestFinished(() => exit.mockRestore());
      const others = process.listeners('SIGINT');
      const remove = rig.intercept((call) => {
        if (call.action !== action) return;
        remove();
        process.listeners('SIGINT').find((listener) => !others.includes(listener))!('SIGINT');
      });
      onTestFinished(remove);
      // A start that fails for another reason never comes to the signal.
      expect((await said()).start).toMatch(/^(ok|fail: Interrupted)/);
      expect(await exited.promise).toEqual([130, ['TERMINATED']]);
    },
  );

  it("warns with the agent's words when the agent cannot start a VM", async () => {
    microvms.memoryQuotaMiB = 0;
    expect((await said({ use: true })).use).toMatch(/^warn: .*quota of MicroVMs is used up/);
  });

  it("sees a role through the metadata service's handshake, and does not fetch its keys", async () => {
    const asked: string[] = [];
    let roles = 'role';
    const metadata = await listen(({ method, url, headers }, response) => {
      asked.push(`${method} ${url}`);
      if (headers['x-aws-ec2-metadata-token-ttl-seconds']) return response.end('token');
      return response
        .writeHead(headers['x-aws-ec2-metadata-token'] === 'token' && roles ? 200 : 404)
        .end(roles || 'Not found');
    });
    onTestFinished(() => metadata.close());
    Object.assign(TARGETS, { metadata: ['127.0.0.1', Number(new URL(metadata.url).port)], resolver: 'str' });
    const probe = async () =>
      JSON.parse((await promisify(execFile)(python!, ['-c', reachProbe()], { env: {} })).stdout);
    expect(await probe()).toEqual({ internet: false, dns: true, credentials: true });
    expect(asked).toEqual(['PUT /latest/api/token', 'GET /latest/meta-data/iam/security-credentials/']);
    roles = '';
    expect((await probe()).credentials).toBe(false);
  });
});

describe('what code reaches is judged by what the stack grants', () => {
  it.each([
    ['none', false, true, 'fail'],
    ['internet', true, true, 'ok'],
    ['internet', false, true, 'warn'],
    ['vpc', false, false, 'ok'],
    ['vpc', true, true, 'ok'],
  ])('network %s, internet %s, DNS %s', (network, internet, dns, status) => {
    expect(judgeNetwork({ internet, dns, credentials: false }, { network } as any).status).toBe(status);
  });

  it('a role', () => {
    const settings: any = { start: { executionRoleArn: 'role' } };
    const statusWith = (credentials) => judgeCredentials({ credentials } as any, settings).status;
    expect([statusWith(true), statusWith(false)]).toEqual(['ok', 'warn']);
  });
});
