// The port to wherever sandboxes run: MicroVMs on AWS, or confined processes on this machine.
import type { Machine } from '../linux-protocol.ts';

/** The sandbox has ended, or can no longer be used. */
export class SandboxLost extends Error {
  override readonly name = 'SandboxLost';
}

/** No sandbox can be had now. A model may read the message. */
export class SandboxRefused extends Error {
  override readonly name = 'SandboxRefused';
}

/** The one refusal that does not mean that there is no such sandbox. */
export class StartThrottled extends SandboxRefused {}

/** Each method is safe to repeat. An outage is a `StoreUnavailable`, so that the turn is tried again. */
export interface Machines {
  /** How a new one is started. */
  readonly plan: Machine['plan'];
  /** One that does not is replaced before its next call. */
  suits(machine: Machine): boolean;
  /** The same ticket always gives the same one. */
  start(machine: Machine, diskBytes: number, signal: AbortSignal): Promise<Machine['address']>;
  /** Gives the guest program's reply. */
  send(machine: Machine, request: object, signal: AbortSignal): Promise<unknown>;
  end(machine: Machine): Promise<void>;
  /** Whether only another process, which still lives, can reach it. */
  isHeldElsewhere?(machine: Machine): boolean;
}
