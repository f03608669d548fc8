// The deployed bundles and the image's guest program, on the stand-in for Lambda MicroVMs.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { A2AServer, AgentAuth } from 'a2a-cdk';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { bytesOf } from '../rig/bedrock/bedrock-request.ts';
import { answerOf, stateOf } from '../rig/caller.ts';
import { listen } from '../rig/loopback.ts';
import { managedConnector } from '../rig/microvms/images.ts';
import type { Microvms } from '../rig/microvms/microvms.ts';
import type { Vm } from '../rig/microvms/vm.ts';
import { isAllowed } from '../rig/permissions.ts';
import { type Rig, startRig } from '../rig/rig.ts';
import { BASE_VERSION } from '../rig/template.ts';
import { describeLinux, python as interpreter } from '../support/linux-programs.ts';
import { settled } from './support/conversation.ts';

const AGENT = join(import.meta.dirname, 'support/linux-agent.ts');
const SLOW = { timeout: 90_000, interval: 250 };
const WORKBOOK = `
import io, sys, pandas
book = io.BytesIO()
pandas.DataFrame({"region": ["north", "south", "north"], "amount": [10.25, 5, 1.5]}).to_excel(book, index=False)
sys.stdout.buffer.write(book.getvalue())`;
/** /tmp is never rolled back or copied, so it shows how often the command really started. */
const GATED =
  'echo started >> /tmp/starts; until [ -e /tmp/go ]; do sleep 0.05; done; echo once >> log; cat log';

let rig: Rig;
let microvms: Microvms;

const python = (code, more = {}) => ({ tool: 'python_repl', input: { code, ...more } });
const bash = (command) => ({ tool: 'shell', input: { command } });
const lastResults = () => rig.bedrock.calls.at(-1)!.toolResults.map(({ text }) => text);
const actionsSince = (count: number) => rig.calls.slice(count).map(({ action }) => action);

/** A new context. `vms()` are those started since, in any context. */
function newContext(name = 'ann') {
  const contextId = randomUUID();
  const before = microvms.vms.length;
  const caller = (instance?: string) => rig.server().caller({ name, instance });
  const vms = () => microvms.vms.slice(before);
  const submit = (call) => caller().submit(JSON.stringify([call]), { contextId });
  return {
    contextId,
    caller,
    vms,
    submit,
    /** Gives what the model was told of the call. */
    make: async (call, instance = 'first'): Promise<string> => {
      expect(stateOf(await caller(instance).send(JSON.stringify([call]), { contextId }))).toBe('COMPLETED');
      return lastResults()[0];
    },
    resultOf: async (id: string): Promise<string> => {
      expect(stateOf(await settled(caller(), id))).toBe('COMPLETED');
      return lastResults()[0];
    },
    /** Resolves once GATED is waiting. */
    startGated: async () => {
      const { id } = await submit(bash(GATED));
      await expect.poll(() => startsIn(vms().at(-1)!)).toBe(1);
      return { id, vm: vms().at(-1)! };
    },
  };
}

const startsIn = ({ machine }: Vm) =>
  readFileSync(machine.pathOf('/tmp/starts'), 'utf8').split('started').length - 1;
const release = ({ machine }: Vm) => writeFileSync(machine.pathOf('/tmp/go'), '');
const commandsIn = ({ machine }: Vm) =>
  machine.processes().map((id) => readFileSync(`/proc/${id}/cmdline`, 'utf8'));

describeLinux('an agent with linuxSandbox()', () => {
  beforeAll(async () => {
    rig = await startRig({
      stack: (stack) =>
        new A2AServer(stack, 'Agent', {
          entry: AGENT,
          auth: AgentAuth.apiKey({ callers: ['ann', 'bob', 'leaving', 'busy', 'ops'] }),
        }),
      environment: { A2A_LEASE_SECONDS: '3', A2A_ERASURE_WAIT_SECONDS: '6' },
      // The model makes the calls that the message lists.
      model: (_, { text, toolResults }) =>
        toolResults.length > 0 ? 'Done.' : JSON.parse(text.split('\n')[0]),
    });
    microvms = rig.microvms!;
  });
  afterEach(async ({ task }) => {
    if (task.result?.state === 'fail') {
      const guests = microvms.live.map(({ machine }) => machine.output);
      console.error([...rig.logs.slice(-20).map(({ line }) => line), ...guests].join('\n'));
    }
    await Promise.all(microvms.live.map((vm) => vm.crash()));
  });
  afterAll(() => rig?.close());

  it('starts no VM before a tool needs one', async () => {
    const task = await rig.server().caller({ instance: 'first' }).send('"Hello."');
    expect(stateOf(task)).toBe('COMPLETED');
    expect(actionsSince(0).filter((action) => action.includes('Microvm'))).toEqual([]);
  });

  it('turns a workbook into a total, and a chart for the model and the caller', async () => {
    const { caller, contextId, vms } = newContext();
    const code = `
import pandas
sales = pandas.read_excel("attachments/sales.xlsx")
sales.groupby("region").amount.sum().plot.bar().figure.savefig("chart.png")
print(sales.amount.sum())`;
    const task = await caller('first').send(
      [
        { text: JSON.stringify([python(code, { show: ['chart.png'], publish: ['chart.png'] })]) },
        {
          raw: execFileSync(interpreter!, ['-c', WORKBOOK]).toString('base64'),
          filename: 'sales.xlsx',
          mediaType: 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet',
        },
      ],
      { contextId },
    );

    const [{ text, content }] = rig.bedrock.calls.at(-1)!.toolResults;
    expect(text).toContain('16.75');
    const { image } = content.find((block) => block.image);
    expect(bytesOf(image).subarray(1, 4).toString()).toBe('PNG');
    const [file] = task.artifacts.find(({ name }) => name === 'chart.png').parts;
    expect(file).toMatchObject({ mediaType: 'image/png', raw: image.source.bytes });
    expect(vms()).toHaveLength(1);
  });

  it("answers the image's hooks, and starts VMs with no way out, no role and no logs", async () => {
    const { make, vms } = newContext();
    expect(await make(bash('id -u; env | grep -c AWS_'))).toMatch(/^[1-9]\d*\n0\b/);
    const [{ request, egress, image }] = vms();
    expect(egress).toEqual(rig.template.all('AWS::Lambda::NetworkConnector').map(({ arn }) => arn));
    expect(request.logging).toEqual({ disabled: {} });
    expect(request.executionRoleArn).toBeUndefined();

    const unused = microvms.start({}, image);
    await expect.poll(() => unused.state).toBe('RUNNING');
    expect(await unused.hook('validate')).toBe(200);
  });

  it("keeps a context's variables across instances, and from other contexts and callers", async () => {
    const { make, vms, contextId } = newContext();
    await make(python('numbers = (n for n in range(9)); open("note", "w").write("plum"); next(numbers)'));
    await rig.server().api.killAll();
    expect(await make(python('next(numbers)'), 'second')).toBe('1');
    expect(await make(bash('cat note'))).toBe('plum');
    expect(vms()).toHaveLength(1);

    const look = python('import os; print("numbers" in globals(), os.path.exists("note"))');
    expect(await newContext().make(look)).toBe('False False');
    await rig
      .server()
      .caller({ name: 'bob', instance: 'first' })
      .send(JSON.stringify([look]), { contextId });
    expect(lastResults()).toEqual(['False False']);
    expect(vms()).toHaveLength(3);
  });

  describe('starts one VM', () => {
    it('when two instances get messages at once', async () => {
      const { caller, contextId, vms } = newContext();
      const calls = JSON.stringify([bash('echo a >> log'), python('print("b", file=open("log", "a"))')]);
      await Promise.all(['first', 'second'].map((name) => caller(name).send(calls, { contextId })));
      await caller('first').send(JSON.stringify([bash('sort log')]), { contextId });
      expect(lastResults()).toEqual(['a\na\nb\nb']);
      expect(vms()).toHaveLength(1);
    });

    it("when RunMicrovm's reply is lost", async () => {
      const { make, vms } = newContext();
      const before = rig.calls.length;
      microvms.failNext('RunMicrovm', 'lostReply');
      expect(await make(bash('echo hello'))).toBe('hello');
      expect(actionsSince(before).filter((action) => action === 'lambda:RunMicrovm')).toHaveLength(2);
      expect(vms()).toHaveLength(1);
    });

    it('when a runner stalls in RunMicrovm, and wakes after another took over', async () => {
      const { submit, resultOf, make, vms } = newContext();
      const stalled = Promise.withResolvers<any>();
      const remove = rig.intercept(async ({ action, instance }) => {
        if (action !== 'lambda:RunMicrovm') return;
        remove();
        await instance!.signal('SIGSTOP');
        stalled.resolve(instance);
      });
      const { id } = await submit(bash('echo started >> /tmp/starts; echo once >> log; cat log'));
      const instance = await stalled.promise;
      expect(await resultOf(id)).toBe('once');
      const invocation = instance.current;
      await instance.signal('SIGCONT');
      await invocation.done;
      expect(await make(bash('cat log'))).toBe('once');
      expect(vms().map(startsIn)).toEqual([1]);
    });
  });

  it('runs a call once when its runner is killed, and gives the next runner its result', async () => {
    const { startGated, resultOf, vms } = newContext();
    const { id, vm } = await startGated();
    await rig.server().worker.killAll();
    release(vm);
    expect(await resultOf(id)).toBe('once');
    expect(vms().map(startsIn)).toEqual([1]);
  });

  it('runs a call once when the proxy loses each first reply, or throttles', async () => {
    const { make, vms } = newContext();
    await make(bash('true'));
    const seen = new Set<string>();
    const firstTime = ({ request }) => !seen.has(String(request)) && seen.add(String(request));
    microvms.failNext('proxy', 'throttle');
    onTestFinished(microvms.interceptProxy((exchange) => (firstTime(exchange) ? 'lostReply' : undefined)));
    expect(await make(bash('echo started >> /tmp/starts; echo once >> log; cat log'))).toBe('once');
    expect(vms().map(startsIn)).toEqual([1]);
  });

  it('resumes an idle VM with its processes, though its token has expired', async () => {
    const { make, vms } = newContext();
    await make(python('numbers = (n for n in range(9)); next(numbers)'));
    const [vm] = vms();
    microvms.advance(vm.request.idlePolicy.maxIdleDurationSeconds);
    expect(vm.state).toBe('SUSPENDED');
    vm.tokens.clear();
    expect(await make(python('next(numbers)'))).toBe('1');
    expect(vms().map(({ state }) => state)).toEqual(['RUNNING']);
  });

  describe('replaces a lost VM, and tells the model', () => {
    const save = python('kept = 42; numbers = (n for n in range(9)); open("note", "w").write("plum")');
    const look = python('print(kept, open("note").read(), "numbers" in globals())');

    it.each(['given', 'ValidationException', 'ResourceNotFoundException', 'ConflictException'] as const)(
      'between calls, where a request for its token gets: %s',
      async (answer) => {
        const { make, vms } = newContext();
        microvms.tokenOfEndedVm = answer;
        await make(save);
        microvms.advance(8 * 3600);
        const told = await make(look);
        expect(told).toMatch(/new sandbox[^]*\/tmp[^]*42 plum False$/);
        expect(told).toContain('numbers');
        expect(vms().map(({ state }) => state)).toEqual(['TERMINATED', 'RUNNING']);
        expect(await make(look)).toBe('42 plum False');
      },
    );

    it('during a call, which it does not run again', async () => {
      const { make, startGated, resultOf, vms } = newContext();
      await make(save);
      const { id, vm } = await startGated();
      await vm.crash();
      expect(await resultOf(id)).toMatch(/sandbox was lost during this call, which was not run again/);
      expect(await make(look)).toMatch(/42 plum False$/);
      expect(existsSync(vms()[1].machine.pathOf('/tmp/starts'))).toBe(false);
    });
  });

  it('stops the code on a cancel, and keeps the VM', async () => {
    const { make, startGated, caller, vms } = newContext();
    const { id, vm } = await startGated();
    await caller().cancel(id);
    expect(stateOf(await settled(caller(), id))).toBe('CANCELED');
    await expect.poll(() => commandsIn(vm).filter((command) => /bash|sleep/.test(command))).toEqual([]);
    expect(await make(bash('ls log'))).toContain('No such file');
    expect(vms()).toEqual([vm]);
  });

  describe("ends a caller's VMs in an erasure", () => {
    async function erase(caller: string) {
      const { url } = rig.server();
      const { headers } = rig.server().caller({ name: 'ops' });
      await fetch(`${url}admin/callers/${caller}`, { method: 'DELETE', headers });
      const status = async () => (await fetch(`${url}admin/callers/${caller}/erasure`, { headers })).json();
      await expect.poll(status, SLOW).toMatchObject({ state: 'complete' });
    }

    it("running or suspended, and no other caller's", async () => {
      const { make, vms } = newContext('leaving');
      await make(bash('true'));
      microvms.advance(vms()[0].request.idlePolicy.maxIdleDurationSeconds);
      await newContext('leaving').make(bash('true'));
      await newContext('ann').make(bash('true'));
      expect(vms().map(({ state }) => state)).toEqual(['SUSPENDED', 'RUNNING', 'RUNNING']);
      microvms.refuseNext('TerminateMicrovm', 'InternalServerException');
      await erase('leaving');
      expect(vms().map(({ state }) => state)).toEqual(['TERMINATED', 'TERMINATED', 'RUNNING']);
    });

    it('in the middle of a call', async () => {
      const { startGated, vms } = newContext('busy');
      await startGated();
      await erase('busy');
      expect(vms().map(({ state }) => state)).toEqual(['TERMINATED']);
    });
  });

  it('says that the quota is used up, and starts once there is room', async () => {
    const { make, vms } = newContext();
    const { memoryQuotaMiB } = microvms;
    const restore = () => void (microvms.memoryQuotaMiB = memoryQuotaMiB);
    onTestFinished(restore);
    microvms.memoryQuotaMiB = 0;
    const logged = rig.logs.length;
    const told = await make(bash('echo hello'));
    expect(told).toMatch(/quota/i);
    expect(told).not.toContain('arn:');
    expect(rig.logs.slice(logged).map(({ line }) => line)).toContainEqual(expect.stringMatching(/quota/i));
    restore();
    expect(await make(bash('echo hello'))).toBe('hello');
    expect(vms()).toHaveLength(1);
  });

  it('may not start a VM with the internet, a shell or a role', async () => {
    const { api, worker } = rig.server();
    const may = (action: string, resource: string) =>
      Promise.all(
        [api, worker].map((each) =>
          isAllowed(rig.template, each.resource.properties.Role, { action, resource }),
        ),
      );
    const pass = (name: string) => may('lambda:PassNetworkConnector', managedConnector(name));
    expect(await pass('HTTP_INGRESS')).toEqual([true, true]);
    expect(await pass('INTERNET_EGRESS')).toEqual([false, false]);
    expect(await pass('SHELL_INGRESS')).toEqual([false, false]);
    expect(await may('iam:PassRole', api.resource.properties.Role)).toEqual([false, false]);
  });

  it("finds the newest base, and ends the image's VMs before it is deleted", async () => {
    const answers: any[] = [];
    const cloudFormation = await listen(async (request, response) =>
      response.end(void answers.push(await json(request))),
    );
    onTestFinished(() => cloudFormation.close());
    async function ask(RequestType: string, ResourceType: string) {
      const [{ properties }] = rig.template.all(ResourceType);
      const handler = rig.functions.find(({ resource }) => resource.arn === properties.ServiceToken)!;
      const event = {
        RequestType,
        ResourceType,
        ResourceProperties: properties,
        ResponseURL: cloudFormation.url,
      };
      await handler.call(JSON.stringify(event));
      return answers.at(-1);
    }
    expect(await ask('Create', 'Custom::MicrovmBaseVersion')).toMatchObject({
      Data: { Version: BASE_VERSION },
    });
    await newContext().make(bash('true'));
    expect(await ask('Delete', 'Custom::MicrovmDrain')).toMatchObject({ Status: 'SUCCESS' });
    expect(microvms.live).toEqual([]);
  });

  it('made only calls that IAM and Bedrock would accept, and needed each MicroVM grant', async () => {
    expect(await rig.denied()).toEqual([]);
    expect(rig.bedrock.calls.flatMap(({ refusals }) => refusals)).toEqual([]);
    const role = rig.template.find('AWS::IAM::Role', rig.server().api.resource.properties.Role)!;
    const unused = rig.unusedGrants()[role.path];
    expect(unused.filter((action) => /Microvm|NetworkConnector/.test(action))).toEqual([]);
  });
});

describeLinux('a sandbox that is granted the internet and a role', () => {
  it('starts under the synthesized policy', async () => {
    const granted = await startRig({
      stack(stack) {
        const role = new Role(stack, 'Code', {
          assumedBy: new ServicePrincipal('lambda.amazonaws.com').withSessionTags(),
        });
        return new A2AServer(stack, 'Agent', { entry: AGENT, linuxSandbox: { network: 'internet', role } });
      },
      model: (_, { toolResults: [result] }) => result?.text ?? bash('echo hello'),
    });
    onTestFinished(() => granted.close());
    expect(answerOf(await granted.server().caller().send('Go.'))).toBe('hello');
    expect(granted.microvms!.vms).toMatchObject([
      {
        egress: [managedConnector('INTERNET_EGRESS')],
        request: { executionRoleArn: expect.stringContaining(':role/code') },
      },
    ]);
    expect(await granted.denied()).toEqual([]);
  });
});
