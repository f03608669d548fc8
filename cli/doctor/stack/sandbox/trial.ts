import type { MicrovmSettings } from '../../../../lambda/workspace/linux/microvm/settings.ts';
import { fail, type Finding, ok, skip, warn } from '../../check.ts';
import { checkEnd, terminateOnSignal } from './ending.ts';
import { GUEST_PROBE, type GuestReport, reachProbe, type ReachReport, RECALL, REMEMBER } from './probes.ts';
import { judgeCredentials, judgeNetwork } from './reach.ts';
import { TrialVm } from './trial-vm.ts';

async function timed<Result>(work: () => Promise<Result>): Promise<[time: string, result: Result]> {
  const startedAt = performance.now();
  const result = await work();
  return [`${((performance.now() - startedAt) / 1000).toFixed(2)} s`, result];
}

/** The checks that share one VM. `start` comes first and `end` last, whatever those between them find. */
export class Trial {
  #settings!: MicrovmSettings;
  #vm?: TrialVm;
  #isWorking = false;
  #reach?: Promise<ReachReport>;
  #stopListening = (): void => {};

  async start(settings: MicrovmSettings): Promise<Finding> {
    this.#settings = settings;
    const vm = (this.#vm = new TrialVm(settings.start));
    this.#stopListening = terminateOnSignal(vm);
    const [cold] = await timed(() => vm.start().then(() => vm.python('print(1)')));
    const [warm] = await timed(() => vm.python('print(2)'));
    this.#isWorking = true;
    return ok(`A VM started and ran code in ${cold}. The next call took ${warm}.`);
  }

  retry(): Promise<Finding> {
    return this.#withVm(async (vm) => {
      await vm.start();
      return vm.ids.size === 1
        ? ok('A repeated request gave the same VM.')
        : fail(
            'A repeated request started a second VM, so a retry can leave one behind.',
            'Please report it.',
          );
    });
  }

  python(): Promise<Finding> {
    return this.#withVm(async (vm) => {
      const [time, { user, mayBeRoot, machine, versions }] = await timed(() =>
        vm.python<GuestReport>(GUEST_PROBE),
      );
      if (mayBeRoot) return fail(`Code runs as user ${user}, with root's privileges.`, 'Please report it.');
      const names = Object.entries(versions).map((pair) => pair.join(' '));
      return ok(`User ${user} on ${machine} charted a workbook in ${time}, with ${names.join(', ')}.`);
    });
  }

  network(): Promise<Finding> {
    return this.#withVm(async (vm) => judgeNetwork(await this.#reachOf(vm), this.#settings));
  }

  credentials(): Promise<Finding> {
    return this.#withVm(async (vm) => judgeCredentials(await this.#reachOf(vm), this.#settings));
  }

  resume(): Promise<Finding> {
    return this.#withVm(async (vm) => {
      await vm.python(REMEMBER);
      const [down] = await timed(() => vm.suspend());
      const [up, count] = await timed(() => vm.python<number>(RECALL));
      const seen = `It was suspended in ${down}, and a call resumed it in ${up}`;
      return count === 1
        ? ok(`${seen}, with its variables.`)
        : warn(`${seen}, but Python had started again.`, 'Only variables that can be saved will last.');
    });
  }

  async end(): Promise<Finding> {
    try {
      if (this.#vm?.ids.size) return await checkEnd(this.#vm, this.#isWorking);
      await this.#vm?.terminate();
      return skip('No VM was started.');
    } finally {
      this.#stopListening();
    }
  }

  async #withVm(check: (vm: TrialVm) => Promise<Finding>): Promise<Finding> {
    return this.#isWorking ? check(this.#vm!) : skip('Not checked, since no VM ran code.');
  }

  #reachOf(vm: TrialVm): Promise<ReachReport> {
    return (this.#reach ??= vm.python<ReachReport>(reachProbe()));
  }
}
