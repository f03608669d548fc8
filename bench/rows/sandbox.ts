import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { workspaceClient } from '../../lambda/workspace/client.ts';
import { DEFAULT_QUOTA_BYTES } from '../../lambda/workspace/limits.ts';
import { localMachines } from '../../lambda/workspace/linux/local/local-machines.ts';
import { endSandbox, runInLinux } from '../../lambda/workspace/linux/run-call.ts';
import { serveRequest } from '../../lambda/workspace/operations.ts';
import type { Program } from '../../lambda/workspace/protocol.ts';
import { interleave, median, now, percentile, sum } from '../measure.ts';
import { HOURS_A_MONTH, PRICES } from '../prices.ts';
import { dollars, figure, ms, type Row, table, verdict } from '../report.ts';

const ROUNDS = 50;
const FILES = 'for n in $(seq 1000); do head -c 1024 /dev/urandom > $n.bin; done';
const ANALYSIS = `
import pandas as pd
sales = pd.DataFrame({"region": [f"r{n % 50}" for n in range(100_000)], "amount": range(100_000), "rate": 0.2})
chart = sales.groupby("region").amount.sum().head(8).plot.bar()
chart.figure.savefig("chart.png")`;

/** The cost rests on these, which only AWS can measure. */
const ASSUMED = {
  calls: 60,
  vmGb: 2,
  snapshotGb: 2,
  idleMinutes: 5,
  suspendedHours: 1,
  invocationSeconds: 0.2,
};
const WORKSPACE_FUNCTION_GB = 2;

function context(root: string) {
  const requests: any[] = [];
  const workspace = workspaceClient(randomUUID(), (request, signal) => {
    requests.push(request);
    return serveRequest({ root, quotaBytes: DEFAULT_QUOTA_BYTES }, request, signal);
  });
  async function call(language: Program['language'], source: string) {
    const program = { language, source, reset: false, timeoutSeconds: 60 };
    const [startedAt, first] = [now(), requests.length];
    const result = await workspace.run(
      randomUUID(),
      program,
      new AbortController().signal,
      runInLinux(localMachines),
    );
    assert.equal(
      result.exitCode,
      0,
      `${result.stopped ?? result.output}\nThis row needs pandas and matplotlib in the first python3 on PATH.`,
    );
    const made = requests.slice(first);
    const moved = made.flatMap(({ input }) => [...(input.ranges ?? []), ...(input.changes?.written ?? [])]);
    return { ms: now() - startedAt, requests: made.length, moved };
  }
  const end = () =>
    workspace.run(
      'end',
      {} as Program,
      new AbortController().signal,
      (ask) => endSandbox(localMachines, ask) as any,
    );
  return { call, end };
}

function costs(requestsInCall: number): string {
  const { calls, vmGb, snapshotGb, idleMinutes, suspendedHours, invocationSeconds } = ASSUMED;
  const invocation =
    PRICES.lambdaRequest + invocationSeconds * WORKSPACE_FUNCTION_GB * PRICES.lambdaArmGbSecond;
  const hour = {
    'the VM, and its idle minutes': (1 + idleMinutes / 60) * vmGb * PRICES.microvmGbHour,
    'one start and one suspension':
      snapshotGb *
      (PRICES.snapshotGbRead +
        PRICES.snapshotGbWrite +
        (suspendedHours / HOURS_A_MONTH) * PRICES.snapshotGbMonth),
    [`${calls} calls of ${requestsInCall} workspace requests`]: calls * requestsInCall * invocation,
  };
  const month = {
    'two versions of the image': 2 * snapshotGb * PRICES.snapshotGbMonth,
    'the DNS Firewall': PRICES.firewallDomainMonth,
  };
  const row = (name: string, parts: Record<string, number>) => [
    name,
    dollars(sum(Object.values(parts)), 2),
    Object.entries(parts)
      .map(([part, cost]) => `${dollars(cost)} for ${part}`)
      .join('; '),
  ];
  return table(
    ['On AWS, it adds', 'Cost', 'Of which'],
    [row("An hour's analysis", hour), row('An idle month', month)],
  );
}

export const sandbox: Row = {
  async run() {
    const root = mkdtempSync(join(tmpdir(), 'a2a-bench-sandbox-'));
    const [empty, crowded, analysed] = [context(root), context(root), context(root)];
    try {
      await empty.call('python', 'count = 0');
      await crowded.call('shell', FILES);
      await analysed.call('python', `count = 0${ANALYSIS}`);
      const cases = {
        'Python: `count += 1`': () => empty.call('python', 'count += 1'),
        'The same, holding a table of 100,000 rows and a chart': () => analysed.call('python', 'count += 1'),
        'Shell: `true`': () => empty.call('shell', 'true'),
        'Shell: change one file among 1,000': () =>
          crowded.call('shell', 'head -c 1024 /dev/urandom > 500.bin'),
      };
      for (const warmUp of Object.values(cases)) await warmUp();
      const samples = await interleave(Object.values(cases), ROUNDS, (call) => call());
      const rows = Object.keys(cases).map((name, index) => {
        const [times, { moved }] = [samples[index].map((sample) => sample.ms), samples[index].at(-1)!];
        const paths = moved.map(
          ({ path, size, length }) => `\`${path.split('/').at(-1)}\` (${figure(size ?? length)} bytes)`,
        );
        return [
          name,
          ms(median(times)),
          ms(percentile(times, 95)),
          paths.join(', ') || 'Nothing',
          verdict('≤ 100 ms', median(times) <= 100),
        ];
      });
      return `${table(['A warm call', 'Median', '95th percentile', 'Moved', 'Target'], rows)}\n\n${costs(samples[0][0].requests)}`;
    } finally {
      for (const { end } of [empty, crowded, analysed]) await end();
      rmSync(root, { recursive: true });
    }
  },
};
