import { join } from 'node:path';
import { contenders } from '../contenders.ts';
import { ratios } from '../measure.ts';
import { figure, ms, type Row, size, spread, table, times } from '../report.ts';
import { bundleBytes } from './bundle.ts';
import { coldStarts } from './cold.ts';
import { AT_ONCE, ONE_TOKEN, replies, warmUp } from './reply.ts';

const timed = (title: string, [own, theirs]: number[][]): string[] => [
  title,
  spread(own, ms),
  spread(theirs, ms),
  spread(ratios(own, theirs), times),
];

export const adapter: Row = {
  peers: true,
  entry: join(import.meta.dirname, '../strands-agent.ts'),
  async run(rig) {
    const { ours, strands } = contenders(rig);
    const both = [ours, strands];
    const lines = [
      ['Bundle', ...both.map((each) => size(bundleBytes(rig, each)))],
      timed('CPU for the start and the first turn', (await coldStarts(rig, both)).total),
    ];
    await warmUp(rig, both);
    for (const each of [ONE_TOKEN, AT_ONCE]) {
      const { counted, cpu } = await replies(rig, both, each);
      lines.push(timed(`CPU for ${each.title}`, cpu), [
        `Store writes for ${each.title}`,
        ...counted.map(({ writes, bytes }) => `${figure(writes)}, of ${size(bytes)}`),
      ]);
    }
    return table(['One Strands agent', 'Under `fromStrands`', "On Strands' own server", 'Ratio'], lines);
  },
};
