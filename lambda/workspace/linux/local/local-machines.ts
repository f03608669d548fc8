// Each context's sandbox as a confined process, which only the process that started it can reach.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { inOrder } from '../../../core/in-order.ts';
import { log } from '../../../telemetry/log.ts';
import { type Machines, SandboxLost, SandboxRefused } from '../machines.ts';
import { confine } from './confine.ts';
import { GuestProcess } from './guest-process.ts';

export const MAX_LOCAL_SANDBOXES = 16;
const IDLE_MS = 30 * 60_000;
/** A call is several requests, with work on the workspace between them. */
const BETWEEN_REQUESTS_MS = 2000;

interface Held {
  guest: GuestProcess;
  idleTimer: NodeJS.Timeout;
  usedAt: number;
}

/** By ticket. */
const held = new Map<string, Held>();

export const localMachines: Machines = {
  plan: { kind: 'local', host: hostname(), pid: process.pid, run: randomUUID() },
  suits: ({ plan }) => plan.run === localMachines.plan.run,

  async start({ ticket }, diskBytes, signal) {
    try {
      // One at a time, so that the count holds.
      await inOrder('local sandboxes', signal, () => startGuest(ticket, diskBytes, signal));
    } catch (error) {
      if (error instanceof SandboxRefused) log.warn(error.message);
      throw error;
    }
    return { id: String(process.pid), endpoint: '' };
  },

  async send({ ticket }, request, signal) {
    const sandbox = held.get(ticket);
    if (!sandbox) throw new SandboxLost('It has ended.');
    try {
      return await sandbox.guest.send(request, signal);
    } finally {
      sandbox.usedAt = Date.now();
      sandbox.idleTimer.refresh();
    }
  },

  async end({ ticket }) {
    await held.get(ticket)?.guest.end();
  },

  isHeldElsewhere({ plan: { kind, host, pid } }) {
    if (kind !== 'local' || host !== hostname() || pid === process.pid) return false;
    try {
      return process.kill(Number(pid), 0);
    } catch {
      return false;
    }
  },
};

async function startGuest(ticket: string, diskBytes: number, signal: AbortSignal): Promise<void> {
  if (held.has(ticket)) return;
  await makeRoom(signal);
  const guest = await GuestProcess.start(await confine(diskBytes));
  const idleTimer = setTimeout(() => void guest.end(), IDLE_MS).unref();
  held.set(ticket, { guest, idleTimer, usedAt: Date.now() });
  void guest.ended.then(() => {
    clearTimeout(idleTimer);
    held.delete(ticket);
  });
}

/** Ends the one that has been idle longest, and waits while all are in use. */
async function makeRoom(signal: AbortSignal): Promise<void> {
  while (held.size >= MAX_LOCAL_SANDBOXES) {
    const [idlest] = [...held.values()]
      .filter(({ guest, usedAt }) => !guest.isBusy && Date.now() - usedAt > BETWEEN_REQUESTS_MS)
      .sort((left, right) => left.usedAt - right.usedAt);
    await (idlest ? idlest.guest.end() : sleep(100, undefined, { signal }));
  }
}
