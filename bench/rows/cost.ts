import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { sendRequest } from '../../test/rig/caller.ts';
import type { Rig } from '../../test/rig/rig.ts';
import { type Charge, customMetrics, idleCharges, onLambda, total, usageCharges } from '../bill.ts';
import { lastInvocation } from '../measure.ts';
import { FULL_CORE_MB, HOURS_A_MONTH, PRICES } from '../prices.ts';
import { dollars, figure, ms, type Row, table, verdict } from '../report.ts';
import { tokens } from '../tokens.ts';

const TURNS = 2;
const [INPUT_TOKENS, OUTPUT_TOKENS] = [2000, 500];
const MODEL_COST = INPUT_TOKENS * PRICES.modelInputToken + OUTPUT_TOKENS * PRICES.modelOutputToken;
const MEMORY_SIZES = [256, 512, 1024, FULL_CORE_MB];

const percent = (share: number): string => `${figure(100 * share, 1)}%`;
const precisely = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

function lines(charges: Charge[], scale = 1): string[][] {
  return charges.map(({ item, quantity, price }) => [
    item,
    precisely(quantity * scale),
    `$${price.toLocaleString('en-US', { maximumSignificantDigits: 6 })}`,
    dollars(quantity * scale * price),
  ]);
}

/** Runs the turns and the wake-ups that follow them. Resolves to the bytes that the caller got. */
async function runTurns(rig: Rig): Promise<number> {
  const server = rig.server();
  const { steps } = tokens(OUTPUT_TOKENS, { pauseMs: 20 });
  rig.bedrock.script = () => steps;
  server.wakeUps.setConcurrency(1);
  let bytes = 0;
  for (let turn = 0; turn < TURNS; turn++) {
    const response = await server
      .caller()
      .post('SendStreamingMessage', sendRequest(tokens(INPUT_TOKENS).text));
    const body = await response.text();
    assert.match(body, /TASK_STATE_COMPLETED/);
    bytes += Buffer.byteLength(body);
    await lastInvocation(server.api);
  }
  while ((await server.wakeUps.backlog()) > 0) await sleep(250);
  return bytes;
}

export const cost: Row = {
  async run(rig) {
    const responseBytes = await runTurns(rig);
    const { api } = rig.server();
    const defaultMemory = api.resource.properties.MemorySize;
    const usageAt = (memory: number) => usageCharges(rig, memory, responseBytes);
    const shareAt = (memory: number) => total(usageAt(memory)) / TURNS / MODEL_COST;
    const share = shareAt(defaultMemory);
    const turns = table(
      ['1,000 turns', 'Quantity', 'Price', 'Cost', 'Target'],
      [
        ...lines(usageAt(defaultMemory), 1000 / TURNS),
        ['**All but the model**', '', '', dollars(1000 * share * MODEL_COST)],
        ['The model', '', '', dollars(1000 * MODEL_COST, 2)],
        ['Against the model', '', '', percent(share), verdict('≤ 3%', share <= 0.03)],
      ],
    );

    const [{ init }] = api.invocations;
    const memory = table(
      ['`memorySize`', 'Starting an instance', 'All but the model, for 1,000 turns', 'Against the model'],
      MEMORY_SIZES.map((size) => [
        figure(size) + (size === defaultMemory ? ' (default)' : ''),
        ms(onLambda(init!.cpuMs, size)),
        dollars(1000 * shareAt(size) * MODEL_COST, 2),
        percent(shareAt(size)),
      ]),
    );

    const metrics = customMetrics(rig).size;
    const monthly = metrics * PRICES.customMetricMonth;
    const busy = table(
      ['Custom metrics', 'For each hour with a turn', 'For a month of such hours'],
      [[figure(metrics), dollars(monthly / HOURS_A_MONTH), dollars(monthly, 2)]],
    );

    const charges = await idleCharges(rig);
    const idle = table(
      ['An idle month', 'Quantity', 'Price', 'Cost', 'Target'],
      [
        ...lines(charges),
        ['**Total**', '', '', dollars(total(charges), 2), verdict('≤ $1', total(charges) <= 1)],
      ],
    );
    return [idle, turns, busy, memory].join('\n\n');
  },
};
