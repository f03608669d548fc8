// Done while Lambda starts an instance, these overlap, and provisioned concurrency takes them off the caller's path.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Behavior } from '../../core/contracts/behavior.ts';

/** Lambda allows a start 10 s in all. The request itself does whatever is left undone. */
const MAX_WAIT_MS = 2000;

export async function prepareFirstRequest(
  { model, execute }: Behavior,
  auth: { preload(): Promise<unknown> },
): Promise<void> {
  const callsBedrock = typeof model === 'object' ? model.provider === 'aws.bedrock' : !execute;
  await Promise.race([
    Promise.all([auth.preload(), callsBedrock && import('../../models/bedrock/connection.ts')]),
    sleep(MAX_WAIT_MS, undefined, { ref: false }),
  ]);
}
