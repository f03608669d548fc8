import assert from 'node:assert/strict';
import { type EventStream, streamedAnswer } from '../../test/rig/caller.ts';
import type { Rig } from '../../test/rig/rig.ts';
import { median, now, percentile } from '../measure.ts';
import { figure, ms, type Row, table, verdict } from '../report.ts';
import { tokens } from '../tokens.ts';

const TURNS = 2;
const REPLY = tokens(400, { pauseMs: 20 });

/** When the stream's answer grew, and to what length. */
async function arrivals(stream: EventStream): Promise<{ at: number; length: number }[]> {
  const growth = [];
  for (let length = 0; length < REPLY.text.length;) {
    await stream.until(() => streamedAnswer(stream.events).length > length);
    length = streamedAnswer(stream.events).length;
    growth.push({ at: now(), length });
  }
  assert.equal(streamedAnswer(stream.events), REPLY.text);
  return growth;
}

async function lagsOfTurn(rig: Rig): Promise<number[]> {
  const server = rig.server();
  const subscribed = Promise.withResolvers<void>();
  rig.bedrock.script = () => [{ until: subscribed.promise }, ...REPLY.steps];
  const runner = server.caller({ instance: 'runner' }).stream('Tell me a story.');
  const follower = server.caller({ instance: 'other' }).subscribe((await runner.task()).id);
  await follower.task();
  subscribed.resolve();
  const [first, second] = await Promise.all([arrivals(runner), arrivals(follower)]);
  return first.map(({ at, length }) => second.find((seen) => seen.length >= length)!.at - at);
}

export const subscriber: Row = {
  async run(rig) {
    const lags: number[] = [];
    for (let turn = 0; turn < TURNS; turn++) lags.push(...(await lagsOfTurn(rig)));
    const p95 = percentile(lags, 95);
    return table(
      ['', 'Chunks', 'Median', 'p95', 'Most', 'Target'],
      [
        [
          "Behind the running instance's own stream",
          figure(lags.length),
          ...[median(lags), p95, Math.max(...lags)].map(ms),
          verdict('p95 ≤ 300 ms', p95 <= 300),
        ],
      ],
    );
  },
};
