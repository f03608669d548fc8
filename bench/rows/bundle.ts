import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Rig } from '../../test/rig/rig.ts';
import { type Contender, contenders } from '../contenders.ts';
import { sum } from '../measure.ts';
import { KB, type Row, size, table, verdict } from '../report.ts';

export function bundleBytes(rig: Rig, contender: Contender): number {
  const folder = rig.template.assetDirectory(contender.function.resource.properties.Code);
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  return sum(
    entries.map((entry) => (entry.isFile() ? statSync(join(entry.parentPath, entry.name)).size : 0)),
  );
}

export const bundle: Row = {
  peers: true,
  async run(rig) {
    const { ours, bare, sdk, strands } = contenders(rig);
    const all = [ours, bare, sdk, strands];
    const sizes = all.map((each) => bundleBytes(rig, each));
    return table(
      ['', ...all.map(({ label }) => label), 'Target'],
      [['Every file, minified', ...sizes.map(size), verdict('≤ 1,000 KB', sizes[0] <= 1000 * KB)]],
    );
  },
};
