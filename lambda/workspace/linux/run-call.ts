import { setTimeout as sleep } from 'node:timers/promises';
import { StoreUnavailable, willResume } from '../../core/errors.ts';
import type { Runner, RunRequest } from '../client.ts';
import { ERASED, WorkspaceError } from '../limits.ts';
import type { CallToDrive, Machine } from '../linux-protocol.ts';
import type { Ask, RunResult } from '../protocol.ts';
import { CallDriver, newMachine, type Surroundings } from './call-driver.ts';
import { Overtaken } from './guest-client.ts';
import { HOUSEKEEPING_SECONDS } from './limits.ts';
import type { Machines } from './machines.ts';
import { microvmSettings } from './microvm/settings.ts';

/** One that has expired, and two new ones. */
const MAX_MACHINES = 3;
const MAX_SETBACKS = 20;
const CANCEL_MS = 5000;
const POLL_MS = 100;

/** MicroVMs where a stack has set them up, else confined processes. */
export async function chooseMachines(): Promise<Machines> {
  const settings = microvmSettings();
  if (settings) return (await import('./microvm/microvms.ts')).microvms(settings.start);
  return (await import('./local/local-machines.ts')).localMachines;
}

export async function endSandbox(machines: Machines, ask: Ask): Promise<void> {
  const machine = await ask('machine', {});
  if (machine) await machines.end(machine);
}

/** Runs calls in each context's Linux sandbox: `workspace.run(id, program, signal, runInLinux(machines))`. */
export function runInLinux(machines: Machines): Runner {
  return async (ask, request, signal) => {
    const seen: Seen = { tickets: new Set() };
    try {
      return await untilClosed({ ask, machines, signal }, request, seen);
    } catch (error) {
      const cause: unknown = signal.aborted ? signal.reason : error;
      if (error instanceof WorkspaceError && error.message === ERASED) {
        // The erasure may have come before this one was recorded.
        if (seen.machine) await machines.end(seen.machine);
      } else if (!willResume(cause)) {
        // Nobody will ask for its result, and the context's next call would finish it.
        const briefly = { ask, machines, signal: AbortSignal.timeout(CANCEL_MS) };
        await Promise.allSettled([cancel(briefly, request, seen)]);
      }
      throw cause;
    }
  };
}

interface Seen {
  ledgerId?: string;
  machine?: Machine;
  tickets: Set<string>;
}

async function lookUp(
  { ask, machines, signal }: Surroundings,
  { callKey, program }: RunRequest,
  seen: Seen,
): Promise<{ result: RunResult } | CallToDrive> {
  // The other side waits for the lock before it says `busy`, so this does not spin.
  for (;;) {
    signal.throwIfAborted();
    const view = await ask(
      'openCall',
      { callKey, program, spare: newMachine(machines), ledgerId: seen.ledgerId },
      signal,
    );
    if (view === 'busy') continue;
    if ('result' in view) return view;
    [seen.ledgerId, seen.machine] = [view.ledgerId, view.machine];
    seen.tickets.add(view.machine.ticket);
    return view;
  }
}

async function untilClosed(surroundings: Surroundings, request: RunRequest, seen: Seen): Promise<RunResult> {
  for (let setbacks = 0; setbacks < MAX_SETBACKS;) {
    const view = await lookUp(surroundings, request, seen);
    if ('result' in view) return view.result;
    const { callKey, program = request.program, isStarted, openedAt } = view.call;
    const isOwn = callKey === request.callKey;

    const isOverdue = Date.now() > openedAt + (program.timeoutSeconds + HOUSEKEEPING_SECONDS) * 1000;
    if ((isStarted || !isOwn) && !isOverdue && surroundings.machines.isHeldElsewhere?.(view.machine)) {
      await sleep(POLL_MS, undefined, { signal: surroundings.signal });
      continue;
    }
    try {
      const result = await new CallDriver(surroundings, view, program).drive(
        seen.tickets.size < MAX_MACHINES,
      );
      if (isOwn) return result;
      seen.tickets.clear();
    } catch (error) {
      if (!(error instanceof Overtaken)) throw error;
      setbacks++;
    }
  }
  throw new StoreUnavailable("The sandbox's call or files kept changing.");
}

/** What this leaves undone, the context's next call does. */
async function cancel(surroundings: Surroundings, request: RunRequest, seen: Seen): Promise<void> {
  await surroundings.ask('cancel', { callKey: request.callKey }, surroundings.signal);
  const view = await lookUp(surroundings, request, seen);
  if ('call' in view && view.call.callKey === request.callKey)
    await new CallDriver(surroundings, view, request.program).drive(true);
}
