import { setTimeout as sleep } from 'node:timers/promises';
import type { AwsCall } from '../../test/rig/aws-endpoint.ts';
import type { Rig } from '../../test/rig/rig.ts';
import { isStoreCall, lastInvocation, now } from '../measure.ts';
import { type Row, table, verdict } from '../report.ts';

/** Every store call is held this long, so that calls which overlap are told from calls which wait. */
const HOLD_MS = 150;

/** The longest chain of calls in which each began after the one before was let go. */
function sequential(calls: AwsCall[], from: number, to: number): number {
  let chain = 0;
  let free = from;
  for (const { startedAt } of calls.filter(isStoreCall)) {
    // A timer can fire a little early.
    const released = startedAt + HOLD_MS - 5;
    if (startedAt < free || released > to) continue;
    chain += 1;
    free = released;
  }
  return chain;
}

async function countTurn(rig: Rig, instance: string, contextId: string) {
  const server = rig.server();
  const seen = Promise.withResolvers<void>();
  let [calledAt, tokenAt] = [0, 0];
  rig.bedrock.script = async () => {
    calledAt = now();
    await sleep(2 * HOLD_MS);
    tokenAt = now();
    return ['First', { until: seen.promise }, ' and last.'];
  };
  const sentAt = now();
  const stream = server.caller({ instance }).stream('Hello', { contextId });
  await stream.until((event) => event.artifactUpdate);
  const seenAt = now();
  seen.resolve();
  await lastInvocation(server.api);
  return [sequential(rig.calls, sentAt, calledAt), sequential(rig.calls, tokenAt, seenAt)];
}

export const calls: Row = {
  async run(rig) {
    for (const instance of ['one', 'two']) await rig.server().caller({ instance }).send('Warm up');
    rig.intercept((call) => (isStoreCall(call) ? sleep(HOLD_MS) : undefined));
    const cases = [
      await countTurn(rig, 'one', 'talk'),
      await countTurn(rig, 'one', 'talk'),
      await countTurn(rig, 'two', 'talk'),
    ];
    const line = (title: string, index: number, most: number) => {
      const counts = cases.map((each) => each[index]);
      return [title, ...counts.map(String), verdict(`≤ ${most}`, Math.max(...counts) <= most)];
    };
    return table(
      [
        'Store calls in sequence',
        'New context',
        'Existing context',
        'The same, on another instance',
        'Target',
      ],
      [line('Before the model is called', 0, 2), line("From the model's first token to the caller", 1, 1)],
    );
  },
};
