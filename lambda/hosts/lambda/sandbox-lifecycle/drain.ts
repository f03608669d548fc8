import { setTimeout as sleep } from 'node:timers/promises';
import type { MicrovmService } from './microvm-service.ts';

export interface DrainTimes {
  /** A listing lags behind a start, and so does the loss of the agent's permission behind its policy. */
  readonly stragglersMs: number;
  readonly pollMs: number;
}

const TIMES: DrainTimes = { stragglersMs: 20_000, pollMs: 3000 };

/**
 * Ends the image's VMs, and waits until they are gone. It leaves those that start later than a straggler could:
 * after a change of network, the agent is still at work on the new one.
 */
export async function drain(service: MicrovmService, imageArn: string, times = TIMES): Promise<void> {
  const cutoff = Date.now() + times.stragglersMs;
  let obstacle = 'they could not be listed';
  const note = (error: Error): undefined => {
    if (error.name === 'AccessDeniedException') throw error;
    if (!service.deadline.aborted) obstacle = String(error);
  };
  while (!service.deadline.aborted) {
    const isLastCall = Date.now() > cutoff;
    const left = (await service.liveVms(imageArn).catch(note))?.filter(
      ({ startedAt }) => (startedAt?.getTime() ?? 0) <= cutoff,
    );
    if (left?.length === 0 && isLastCall) return;
    if (left?.length) obstacle = `${left.length} still live, such as ${left[0]!.microvmId}`;
    // One at a time, since the service takes only a few calls a second.
    for (const { microvmId, state } of left ?? [])
      if (state !== 'TERMINATING') await service.terminate(microvmId).catch(note);
    await sleep(times.pollMs);
  }
  throw new Error(`The MicroVMs of ${imageArn} did not end in time (${obstacle}). Try again.`);
}
