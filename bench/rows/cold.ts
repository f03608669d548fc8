import type { LambdaFunction } from '../../test/rig/lambda-function.ts';
import type { Rig } from '../../test/rig/rig.ts';
import { type Contender, contenders, peerFunction } from '../contenders.ts';
import { interleave, median, medianOf, ratios } from '../measure.ts';
import { ms, type Row, spread, table, times, verdict } from '../report.ts';
import { tokens } from '../tokens.ts';

// A process start is short and noisy: with nine rounds the ratio moved by half between runs.
const ROUNDS = 31;

async function startCold(target: LambdaFunction, work: () => Promise<unknown>) {
  await target.killAll();
  const first = target.invocations.length;
  await work();
  const load = target.invocations[first].init!.cpuMs;
  return { load, total: load + target.invocations.at(-1)!.cpuMs! };
}

/** Each contender's CPU in each round, less an empty function's. */
export async function coldStarts(rig: Rig, all: Contender[]): Promise<Record<'load' | 'total', number[][]>> {
  const empty = peerFunction(rig, 'empty');
  rig.bedrock.script = () => tokens(1).steps;
  const subjects = [{ function: empty, turn: () => empty.call('{}') }, ...all];
  const [baseline, ...samples] = await interleave(subjects, ROUNDS, (each) =>
    startCold(each.function, () => each.turn()),
  );
  const net = (key: 'load' | 'total') =>
    samples.map((own) => own.map((sample) => sample[key] - medianOf(baseline, key)));
  return { load: net('load'), total: net('total') };
}

export const cold: Row = {
  peers: true,
  async run(rig) {
    const { ours, sdkCalls, bare, sdk, strands } = contenders(rig);
    const all = [ours, sdkCalls, bare, sdk, strands];
    const { load, total } = await coldStarts(rig, all);
    const against = total.map((own) => ratios(own, total.at(-1)!));
    return table(
      ['CPU', ...all.map(({ label }) => label), 'Target'],
      [
        ['Start', ...load.map((own) => spread(own, ms))],
        ['Start and the first turn', ...total.map((own) => spread(own, ms))],
        [
          'The same, against Strands',
          ...against.map((own) => spread(own, times)),
          verdict('≤ 0.6 ×', median(against[0]) <= 0.6),
        ],
      ],
    );
  },
};
