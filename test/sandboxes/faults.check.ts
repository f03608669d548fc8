// The protocol between a driver, the workspace and a MicroVM, with a fault at every step.
import { randomBytes } from 'node:crypto';
import { existsSync, lstatSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { StoreUnavailable, TurnStopped } from '../../lambda/core/errors.ts';
import { WorkspaceError } from '../../lambda/workspace/limits.ts';
import type { Machines } from '../../lambda/workspace/linux/machines.ts';
import { chooseMachines, runInLinux } from '../../lambda/workspace/linux/run-call.ts';
import { describeEach, service } from './conversation.ts';

/** As with a real death, it gets no chance to cancel its call. */
const died = () => Promise.reject(new StoreUnavailable('died'));
const never = new AbortController().signal;
const script = (source) => ({ language: 'shell' as const, source, reset: false, timeoutSeconds: 60 });
/** /tmp is not rolled back, so it counts the runs. The copy is too large to travel with the result. */
const COUNTED = script('echo run >> /tmp/runs; echo once >> log; cp input output; cat log');

/** An instance of its own. `around` wraps each request that it makes, to the workspace or to AWS. */
async function instance({ direct }, around = (_name, send) => send()) {
  const real = await chooseMachines();
  const machines: Machines = {
    ...real,
    start: (...given) => around('start', () => real.start(...given)),
    send: (...given) => around((given[1] as any).operation, () => real.send(...given)),
    end: (...given) => around('end', () => real.end(...given)),
  };
  const ask: any = (operation, input) =>
    around(operation, async () => {
      const reply = await direct({ format: 1, contextKey: 'one', operation, input });
      if (reply.refusal) throw new WorkspaceError(reply.refusal);
      return reply.result;
    });
  return (callKey, program, signal = never) => runInLinux(machines)(ask, { callKey, program }, signal);
}

describeEach(['MicroVM'], (converse) => {
  const input = randomBytes(300_000);
  const STEPS = [
    'openCall',
    'start',
    'amendCall',
    'prepare',
    'readRanges',
    'put',
    'amendCall',
    'run',
    'get',
    'stagePieces',
    'closeCall',
  ];
  const eachStep = STEPS.map((name, step) => ({ name, step }));

  /** `fault` takes the place of one step. */
  async function withFault(faultyStep: number, fault: (send, context) => unknown) {
    const context = converse();
    await context.workspace.write('shell/input', input);
    const [before, steps] = [service.fake!.vms.length, [] as string[]];
    const run = await instance(context, (name, send) =>
      steps.push(name) - 1 === faultyStep ? fault(send, context) : send(),
    );
    const outcome = await run('call', COUNTED).catch((error) => error);
    return { ...context, outcome, steps, vms: () => service.fake!.vms.slice(before) };
  }

  async function expectOneRun({ bash, text, workspace, vms }) {
    expect([await bash('cat /tmp/runs'), await text('log'), vms().length]).toEqual(['run', 'once\n', 1]);
    expect(input.equals(await workspace.read('shell/output'))).toBe(true);
  }

  it('takes these steps', async () => {
    expect((await withFault(-1, () => {})).steps).toEqual(STEPS);
  });

  it.each(eachStep)('runs once when its instance dies after step $step, $name', async ({ step }) => {
    const context = await withFault(step, async (send) => (await send(), died()));
    expect(context.outcome.message).toBe('died');
    expect(await (await instance(context))('call', COUNTED)).toMatchObject({ output: 'once\n', exitCode: 0 });
    await expectOneRun(context);
  });

  it.each(eachStep)('runs once when step $step, $name, is sent twice', async ({ step }) => {
    const context = await withFault(step, async (send) => (await send(), send()));
    expect(context.outcome).toMatchObject({ output: 'once\n', exitCode: 0 });
    await expectOneRun(context);
  });

  it.each(eachStep)(
    'runs once when it stalls before step $step, $name, and another instance goes on',
    async ({ step }) => {
      const context = await withFault(step, async (send, stalled) => {
        const other = await instance(stalled);
        await other('call', COUNTED);
        await other('next', script('echo later > input'));
        return send();
      });
      expect(context.outcome).toMatchObject({ output: 'once\n', exitCode: 0 });
      await expectOneRun(context);
      expect(await context.bash('cat input')).toBe('later');
    },
  );

  it.each(eachStep.slice(2))(
    'runs at most once when its VM is lost before step $step, $name',
    async ({ step }) => {
      const { outcome, text, vms } = await withFault(
        step,
        async (send) => (await service.fake!.vms.at(-1)!.crash(), send()),
      );
      // From the mark that it has started until its files are fetched.
      const isLost = step >= 6 && step <= 8;
      expect(outcome.stopped ?? outcome.output).toMatch(isLost ? 'lost during this call' : /^once\n$/);
      expect(await text('log')).toBe(isLost ? undefined : 'once\n');
      expect(vms()).toHaveLength(step < 6 ? 2 : 1);
    },
  );

  it.each(eachStep.slice(1))(
    'leaves no VM and no file when it is erased before step $step, $name',
    async ({ step }) => {
      const { outcome, root, vms } = await withFault(
        step,
        async (send, { workspace }) => (await workspace.erase(), send()),
      );
      expect(outcome.message).toBe('The workspace was erased.');
      expect(readdirSync(root)).toEqual([]);
      expect(vms().map(({ state }) => state)).toEqual([expect.stringMatching(/^TERMINAT/)]);
    },
  );

  it('finishes a call whose instance died before it runs the next', async () => {
    const context = await withFault(STEPS.indexOf('run'), () => died());
    expect(await context.bash('cat log')).toBe('once');
    expect(await (await instance(context))('call', COUNTED)).toMatchObject({ output: 'once\n' });
    await expectOneRun(context);
  });

  it('never runs a call later of which the model was told that it failed', async () => {
    const { outcome, bash } = await withFault(STEPS.indexOf('prepare'), () =>
      Promise.reject(new Error('odd')),
    );
    expect([outcome.message, await bash('ls . /tmp')]).toEqual(['odd', '.:\ninput\n\n/tmp:']);
  });

  it('sends a file again that changes on its way', async () => {
    const { text } = await withFault(STEPS.indexOf('readRanges'), async (send, { workspace }) => {
      await workspace.write('shell/input', 'newer');
      return send();
    });
    expect(await text('output')).toBe('newer');
  });

  it('starts one VM for eight racing instances, and runs each of their calls once', async () => {
    const context = converse();
    const before = service.fake!.vms.length;
    const runs = await Promise.all(Array.from({ length: 8 }, () => instance(context)));
    const results = await Promise.all(
      runs.map((run, n) => run(`call${n % 4}`, script(`echo ${n % 4} | tee -a log /tmp/runs`))),
    );
    expect(results.map(({ output }) => output).join('')).toBe('0\n1\n2\n3\n'.repeat(2));
    expect(await context.bash('sort log; cmp log /tmp/runs')).toBe('0\n1\n2\n3');
    expect(service.fake!.vms.length - before).toBe(1);
  });

  it('lets a call go on through a handover, and gives its result to the next instance', async () => {
    const context = converse();
    const handover = new AbortController();
    const first = await instance(context, (name, send) => {
      if (name !== 'run') return send();
      return send().then(
        () => (handover.abort(new TurnStopped('handover')), Promise.reject(new Error('dropped'))),
      );
    });
    await expect(
      first('call', script('echo $RANDOM | tee -a log /tmp/runs'), handover.signal),
    ).rejects.toThrow('handover');
    expect(existsSync(join(context.root, 'one/shell/log'))).toBe(false);
    const { output } = await (await instance(context))('call', script('echo $RANDOM | tee -a log /tmp/runs'));
    expect(`${await context.bash('cat /tmp/runs')}\n`).toBe(output);
  });

  it('ends a VM before it starts one with new settings', async () => {
    const { bash } = converse();
    await bash('WORD=kept');
    const old = service.fake!.vms.at(-1)!;
    const settings = structuredClone(service.fake!.settings);
    settings.start.idlePolicy.maxIdleDurationSeconds = 600;
    vi.stubEnv('A2A_LINUX_SANDBOX', JSON.stringify(settings));
    onTestFinished(() => void vi.stubEnv('A2A_LINUX_SANDBOX', JSON.stringify(service.fake!.settings)));
    expect(await bash('echo $WORD')).toMatch(/^\[This is a new sandbox.*\]\nkept$/);
    expect(old.state).toMatch(/^TERMINAT/);
  });

  it('keeps a VM of a newer image, as old code finds it during a rollout', async () => {
    const machines = await chooseMachines();
    const [{ plan }, suits] = [machines, (machine) => machines.suits(machine)];
    const ofVersion = (imageVersion) => ({
      ticket: '',
      plan: { ...plan, start: { ...(plan.start as object), imageVersion } },
    });
    expect([
      suits(ofVersion('10.0')),
      suits(ofVersion('0.5')),
      suits({ ticket: '', plan: { kind: 'local' } }),
    ]).toEqual([true, false, false]);
  });

  it.each(['given', 'ValidationException', 'ConflictException', 'ResourceNotFoundException'] as const)(
    'replaces a VM that ended while suspended, if a token for it is %s',
    async (answer) => {
      const { python } = converse();
      await python('word = "kept"');
      service.fake!.tokenOfEndedVm = answer;
      service.fake!.advance(2 * 3600);
      expect(await python('print(word)')).toMatch(/^\[This is a new sandbox[^]*\]\nkept$/);
    },
  );

  it('replaces a VM whose guest cannot stop a call', async () => {
    const { bash } = converse();
    await bash('WORD=kept');
    const [cancel, old] = [new AbortController(), service.fake!.vms.at(-1)!];
    const stuck = bash('rm /state/shell.json; mkfifo /state/shell.json', { signal: cancel.signal });
    await expect
      .poll(() => lstatSync(old.machine.pathOf('/state/shell.json'), { throwIfNoEntry: false })?.isFIFO())
      .toBe(true);
    cancel.abort(new TurnStopped('canceled'));
    await stuck;
    expect(await bash('echo $WORD')).toMatch(/kept$/);
  });

  it('asks AWS nothing about a VM whose eight hours are over, and starts none in order to erase', async () => {
    const { bash, workspace, root } = converse();
    await bash('true');
    const [path, old] = [join(root, 'one/.a2a/linux/ledger.json'), service.fake!.vms.at(-1)!];
    writeFileSync(path, readFileSync(path, 'utf8').replace(/"endsAt":\d+/, '"endsAt":1'));
    await old.crash();
    const before = service.fake!.calls.length;
    service.fake!.refuseNext('RunMicrovm', 'ResourceNotFoundException');
    expect(await bash('true')).toContain('its image is gone');
    await workspace.erase();
    expect(service.fake!.calls.slice(before).map(({ action }) => action)).toEqual(['lambda:RunMicrovm']);
  });

  it('fits each request and reply in a Lambda payload, with the most files at the longest paths', async () => {
    const context = converse();
    let most = 0;
    const direct = async (request) => {
      const reply = await context.direct(request);
      most = Math.max(most, ...[request, reply].map((each) => Buffer.byteLength(JSON.stringify(each))));
      return reply;
    };
    const run = await instance({ direct });
    const folder = `${'"'.repeat(200)}/${'a'.repeat(250)}`;
    const made = await run(
      'make',
      script(`mkdir -p '${folder}'; cd '${folder}'; seq -f '%050.0f' 4980 | xargs touch`),
    );
    expect([made.stopped, (await run('count', script('ls | wc -l'))).output]).toEqual([undefined, '4980\n']);
    expect(most).toBeLessThan(6 * 1024 * 1024);
  });

  it('replaces a VM that the service calls running, but that stays silent', async () => {
    const { bash } = converse();
    await bash('WORD=kept');
    const [old, send] = [service.fake!.vms.at(-1)!, fetch];
    const silence = () => Promise.reject(new DOMException('No answer.', 'TimeoutError'));
    vi.stubGlobal('fetch', (...given: [any, any]) => (old.state === 'RUNNING' ? silence() : send(...given)));
    onTestFinished(() => void vi.stubGlobal('fetch', send));
    expect(await bash('echo $WORD')).toMatch(/^\[This is a new sandbox.*\]\nkept$/);
    expect(old.state).toMatch(/^TERMINAT/);
  });

  it('ends a VM that it starts after a rival has given that one up', async () => {
    const { outcome, vms } = await withFault(STEPS.indexOf('start'), async (send, stalled) => {
      service.fake!.refuseNext('RunMicrovm', 'ServiceQuotaExceededException');
      await (
        await instance(stalled)
      )('call', COUNTED);
      return send();
    });
    expect(outcome.stopped).toContain('nothing ran');
    expect(vms().map(({ state }) => state)).toEqual([expect.stringMatching(/^TERMINAT/)]);
  });

  it('says that nothing ran when no VM can be started, and works once one can', async () => {
    const { bash } = converse();
    service.fake!.refuseNext('RunMicrovm', 'ServiceQuotaExceededException');
    expect(await bash('touch a')).toMatch(
      /^Error: \[Stopped. No sandbox could be started, so nothing ran: the account's quota/,
    );
    expect(await bash('ls')).toBe('[No output.]');
  });
});
