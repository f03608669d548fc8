// Ends doctor's VM, whichever way doctor ends.
import { constants } from 'node:os';
import { messageOf } from '../../../exit.ts';
import { fail, type Finding, ok, warn } from '../../check.ts';
import { LIFE_MINUTES, type TrialVm } from './trial-vm.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** Those that lambda/workspace/linux/microvm/microvms.ts takes to mean that the VM may be gone. */
const EXPECTED_REFUSALS = /^(ResourceNotFound|Conflict|Validation)Exception$/;

function leftRunning({ ids }: TrialVm, error: unknown): Finding {
  return fail(
    `Could not terminate ${[...ids].join(' and ')}: ${messageOf(error)}`,
    `AWS ends it within ${LIFE_MINUTES} minutes. To end it now, use credentials that allow lambda:TerminateMicrovm.`,
  );
}

/** Returns a function that stops listening. A second signal ends the process at once. */
export function terminateOnSignal(vm: TrialVm): () => void {
  const stopListening = (): void => SIGNALS.forEach((signal) => process.off(signal, leave));
  function leave(signal: (typeof SIGNALS)[number]): void {
    stopListening();
    void vm
      .terminate()
      .catch((error: unknown) => {
        const { detail, fix } = leftRunning(vm, error);
        console.error(`${detail}\n${fix}`);
      })
      .finally(() => process.exit(128 + constants.signals[signal]));
  }
  for (const signal of SIGNALS) process.on(signal, leave);
  return stopListening;
}

/** AWS does not document how an ended VM answers, and the agent must tell that from an outage. */
export async function checkEnd(vm: TrialVm, isWorking: boolean): Promise<Finding> {
  const token = isWorking ? await vm.token().catch(() => undefined) : undefined;
  try {
    await vm.terminate();
  } catch (error) {
    return leftRunning(vm, error);
  }
  if (!token) return ok('The VM was terminated.');

  await vm.reaches('TERMINATED');
  const status = await vm.knock(token);
  const refusal = await vm.token().then(
    () => undefined,
    (error: Error) => error.name,
  );
  const seen = `The VM was terminated. Its endpoint then gave ${status ? `HTTP ${status}` : 'no answer'}, and a new token ${refusal ? `got ${refusal}` : 'was granted'}.`;
  return status === 200 || (refusal && !EXPECTED_REFUSALS.test(refusal))
    ? warn(seen, 'The agent does not expect that, and may not replace a VM that has ended. Please report it.')
    : ok(seen);
}
