import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { textOf } from '../../test/rig/caller.ts';
import type { Rig } from '../../test/rig/rig.ts';
import { interleave } from '../measure.ts';
import { type Row, table, verdict } from '../report.ts';
import { compare, complete, HEAD, measure, type Usage } from '../tenfold.ts';

const DRAFTS = [10, 100];
const isWaiting = ({ statusUpdate }: any): boolean => textOf(statusUpdate?.status.message) === 'Waiting';

/** What it costs to read a running task, and to handle its wake-up. */
async function readingDrafts(rig: Rig, drafts: number): Promise<[read: Usage, wakeUp: Usage]> {
  const firstCall = rig.calls.length;
  const writer = rig.server().caller({ instance: 'writer' });
  const stream = writer.stream([{ data: { drafts, waitMs: 600_000 } }]);
  await stream.until(isWaiting);
  const { id } = await stream.task();
  const read = await measure(rig, async (caller) =>
    assert.equal(textOf((await caller.get(id)).artifacts[0]).trim(), `${drafts}`),
  );
  const sent = rig.calls.slice(firstCall).find(({ action }) => action === 'sqs:SendMessage')!;
  const record = { body: sent.input.MessageBody, attributes: { ApproximateReceiveCount: '1' } };
  const { worker } = rig.server();
  await worker.killAll();
  const wakeUp = await measure(rig, async () => {
    const { payload } = await worker.call(JSON.stringify({ Records: [record] }));
    assert.equal(payload, '{"batchItemFailures":[]}');
  });
  await rig.server().caller({ instance: 'canceler' }).cancel(id);
  await stream.ended;
  return [read, wakeUp];
}

/** Blocking messages, each on an instance of its own, sent at once to a context that is busy for two seconds. */
function waiting(rig: Rig, messages: number): Promise<Usage> {
  const callers = Array.from({ length: messages }, (_, n) =>
    rig.server().caller({ instance: `waiter-${n}` }),
  );
  const cold = [...callers];
  return measure(rig, async (first) => {
    // In the round that is dropped. So many cold starts at once would starve the stand-ins of CPU.
    for (const caller of cold.splice(0)) await complete(caller, [{ data: {} }]);
    const contextId = randomUUID();
    await first.stream([{ data: { waitMs: 2000 } }], { contextId }).until(isWaiting);
    await Promise.all(callers.map((caller) => complete(caller, [{ data: {} }], { contextId })));
  });
}

export const growth: Row = {
  entry: join(import.meta.dirname, '../drafting-agent.ts'),
  // Keeps each message's last wake-up, which is the same at any size, out of a later round.
  environment: { A2A_LEASE_SECONDS: '600' },
  async run(rig) {
    const atSizes = async (sizes: number[], usageAt: (size: number) => Promise<Usage>) =>
      (await interleave(sizes, 1, usageAt)).flat();
    rig.server().wakeUps.setConcurrency(2);
    const lines = await atSizes([5, 50], (messages) => waiting(rig, messages));
    rig.server().wakeUps.setConcurrency(0);
    const writes = await atSizes(DRAFTS, (drafts) =>
      measure(rig, (caller) => complete(caller, [{ data: { drafts } }])),
    );
    const running = (await interleave(DRAFTS, 1, (drafts) => readingDrafts(rig, drafts))).flat();
    const [reads, wakeUps] = [0, 1].map((index) => running.map((usages) => usages[index]));
    return table(HEAD, [
      compare('Publishing 10 → 100 drafts of 1 MB', writes),
      compare(
        'GetTask of a running task with 10 → 100 such drafts',
        reads,
        verdict('Same calls', reads[0].calls === reads[1].calls),
      ),
      compare(
        'A wake-up of that task',
        wakeUps,
        verdict(
          'Same calls, ≤ 1.1 × bytes',
          wakeUps[0].calls === wakeUps[1].calls && wakeUps[1].bytes <= 1.1 * wakeUps[0].bytes,
        ),
      ),
      compare('5 → 50 messages waiting in one context', lines),
    ]);
  },
};
