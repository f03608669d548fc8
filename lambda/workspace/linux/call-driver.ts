// Takes a context's open call as far as it can go. Any instance may do so, and several at once: the workspace
// accepts a step only from one whose view still holds, and the guest starts a call's code once.
import { randomUUID } from 'node:crypto';
import { log } from '../../telemetry/log.ts';
import { CANCELED } from '../limits.ts';
import type { Amendment, CallToDrive, Machine, Standing } from '../linux-protocol.ts';
import { type Ask, type InputOf, type Program, type RunResult, WORK_MOUNT } from '../protocol.ts';
import { type Ended, type Guest, guestClient, Overtaken } from './guest-client.ts';
import { diskBytesFor, guestLimits, HOUSEKEEPING_SECONDS } from './limits.ts';
import { type Machines, SandboxLost, SandboxRefused, StartThrottled } from './machines.ts';
import { fetchChanges, problemWith, sendFiles } from './transfer.ts';

const LOST =
  'The sandbox was lost during this call, which was not run again. What it did outside the sandbox may have happened.';

export const newMachine = ({ plan }: Machines): Machine => ({ ticket: randomUUID(), plan });

export interface Surroundings {
  ask: Ask;
  machines: Machines;
  signal: AbortSignal;
}

/** Its methods throw `Overtaken` when the call must be looked up again. */
export class CallDriver {
  readonly #with: Surroundings;
  readonly #view: CallToDrive;
  readonly #program: Program;
  readonly #standing: Standing;
  readonly #guest: Guest;

  constructor(surroundings: Surroundings, view: CallToDrive, program: Program) {
    const { ledgerId, machine, call } = view;
    const { machines, signal } = surroundings;
    [this.#with, this.#view, this.#program] = [surroundings, view, program];
    this.#standing = { ledgerId, ticket: machine.ticket, serial: call.serial, isStarted: call.isStarted };
    this.#guest = guestClient(machines, machine, this.#standing, signal);
  }

  /** `mayReplace` is false once several new sandboxes in a row have failed. */
  async drive(mayReplace: boolean): Promise<RunResult> {
    try {
      if (this.#view.isCanceled) return await this.#cancel();
      if (!this.#standing.isStarted) await this.#findMachine();
      await this.#prepare();
      return await this.#keep(await this.#run());
    } catch (error) {
      if (error instanceof SandboxRefused)
        return this.#stop(error.message, !(error instanceof StartThrottled));
      if (!(error instanceof SandboxLost)) throw error;
      log.info('A Linux sandbox is replaced.', {
        reason: error.message,
        duringCall: this.#standing.isStarted,
      });
      // In this order, so that a context never has two.
      await this.#with.machines.end(this.#view.machine);
      if (this.#standing.isStarted) return this.#stop(LOST, true);
      if (!mayReplace) return this.#stop(`No sandbox would work, so nothing ran (${error.message}).`, true);
      await this.#amend({ replacement: newMachine(this.#with.machines) });
      throw new Overtaken();
    }
  }

  async #findMachine(): Promise<void> {
    const { ask, machines, signal } = this.#with;
    const { machine } = this.#view;
    if (!machines.suits(machine))
      throw new SandboxLost('Another process started it, or its settings are old.');
    if (!machine.address) {
      machine.address = await machines.start(machine, diskBytesFor(this.#view.quotaBytes), signal);
      await this.#amend({ address: machine.address }).catch(async (error: unknown) => {
        // A rival has given this one up, perhaps before it existed.
        if (error instanceof Overtaken && (await ask('machine', {}, signal))?.ticket !== machine.ticket)
          await machines.end(machine);
        throw error;
      });
    }
    if (this.#deadline() > (machine.address?.endsAt ?? Infinity)) throw new SandboxLost('Its time is up.');
  }

  async #prepare(): Promise<void> {
    const { entries, keptSerial } = this.#view;
    const needs = new Set((await this.#guest('prepare', { entries, keptSerial })).needs);
    const files = entries.filter(({ path }) => needs.has(path));
    await sendFiles(this.#with.ask, this.#guest, files, this.#with.signal);
  }

  async #run(): Promise<Ended> {
    const request = { program: this.#program, limits: guestLimits(this.#view.quotaBytes) };
    if (!this.#standing.isStarted) await this.#amend({ isStarted: true });
    this.#standing.isStarted = true;
    for (const deadline = this.#deadline(); Date.now() < deadline;) {
      const reply = await this.#guest('run', request);
      if (reply.status === 'ended') return reply;
    }
    throw new SandboxLost('It did not stop a call at its time limit.');
  }

  async #keep({ result, changes }: Ended): Promise<RunResult> {
    const { output, cwd } = result;
    const stopped = changes && problemWith(changes);
    if (stopped) return this.#close({ result: { output, cwd, stopped } });
    const { ask, signal } = this.#with;
    return this.#close({
      result,
      changes: changes && (await fetchChanges(ask, this.#guest, changes, signal)),
    });
  }

  async #cancel(): Promise<RunResult> {
    if (this.#standing.isStarted) await this.#guest('stop', {});
    return this.#stop(CANCELED);
  }

  #stop(stopped: string, hasNoMachine?: boolean): Promise<RunResult> {
    return this.#close({ result: { output: '', cwd: WORK_MOUNT, stopped }, hasNoMachine });
  }

  async #close(closing: Omit<InputOf<'closeCall'>, 'standing'>): Promise<RunResult> {
    const result = await this.#with.ask(
      'closeCall',
      { standing: this.#standing, ...closing },
      this.#with.signal,
    );
    if (typeof result === 'string') throw new Overtaken();
    return result;
  }

  async #amend(amendment: Amendment): Promise<void> {
    const reply = await this.#with.ask(
      'amendCall',
      { standing: this.#standing, amendment },
      this.#with.signal,
    );
    if (reply !== 'amended') throw new Overtaken();
  }

  /** By when a call that starts now has surely ended. */
  #deadline(): number {
    return Date.now() + (this.#program.timeoutSeconds + HOUSEKEEPING_SECONDS) * 1000;
  }
}
