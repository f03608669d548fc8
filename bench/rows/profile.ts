import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import type { Profiler, Runtime } from 'node:inspector';
import { SourceMap } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Rig } from '../../test/rig/rig.ts';
import { ours } from '../contenders.ts';
import { figure, type Row, table } from '../report.ts';
import { tokens } from '../tokens.ts';

const PARTS = {
  sdk: 'The AWS SDK',
  node: 'Node by itself: sockets, promises, garbage collection and the runtime',
  loading: 'Reading and compiling modules',
  own: 'a2a-cdk',
  libraries: 'Other libraries',
};
type Part = keyof typeof PARTS;

const CASES = [
  { title: '1 token', reply: tokens(1), instances: 1, after: 60, until: 260 },
  { title: '2,000 tokens at once', reply: tokens(2000), instances: 1, after: 12, until: 52 },
  { title: 'Import and the first turn', reply: tokens(1), instances: 15, until: 1 },
];

const maps = new Map<string, SourceMap>();

/** Undefined for a frame of Node's, which counts toward whoever called it. */
function partOf({ url, lineNumber, columnNumber, functionName }: Runtime.CallFrame): Part | undefined {
  if (url.startsWith('node:internal/modules/')) return 'loading';
  if (!url.startsWith('file:') || url.endsWith('lambda-runtime.mjs')) return undefined;
  // A chunk's top level is many modules', of which most are libraries'.
  if (!functionName && lineNumber + columnNumber === 0) return 'loading';
  if (!maps.has(url))
    maps.set(url, new SourceMap(JSON.parse(readFileSync(`${fileURLToPath(url)}.map`, 'utf8'))));
  const { originalSource = '' } = maps.get(url)!.findEntry(lineNumber, columnNumber) as {
    originalSource?: string;
  };
  if (/node_modules\/@(aws-sdk|smithy|aws)\//.test(originalSource)) return 'sdk';
  return /node_modules|bundled\//.test(originalSource) ? 'libraries' : 'own';
}

function samplesIn({ nodes }: Profiler.Profile): Part[] {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const below = ({ callFrame, hitCount = 0, children = [] }: Profiler.ProfileNode, caller: Part): Part[] => {
    if (callFrame.functionName === '(idle)' || callFrame.url.endsWith('profiler.mjs')) return [];
    const part = partOf(callFrame) ?? caller;
    return [...Array<Part>(hitCount).fill(part), ...children.flatMap((id) => below(byId.get(id)!, part))];
  };
  return below(nodes[0], 'node');
}

async function sample(rig: Rig, file: string, { reply, instances, after, until }: (typeof CASES)[number]) {
  const subject = ours(rig);
  rig.bedrock.script = () => reply.steps;
  Object.assign(subject.function.environment, {
    NODE_OPTIONS: `--import ${new URL('../profiler.mjs', import.meta.url).href}`,
    BENCH_PROFILE: JSON.stringify({ file, after, until }),
  });
  let samples: Part[] = [];
  for (let instance = 0; instance < instances; instance++) {
    await subject.function.killAll();
    for (let turn = 0; turn < until; turn++) await subject.turn();
    samples = samples.concat(samplesIn(JSON.parse(readFileSync(file, 'utf8'))));
  }
  return samples;
}

export const profile: Row = {
  sourceMap: true,
  async run(rig) {
    const folder = mkdtempSync(join(tmpdir(), 'a2a-profile-'));
    const columns: Part[][] = [];
    try {
      for (const each of CASES) columns.push(await sample(rig, join(folder, 'profile.json'), each));
    } finally {
      rmSync(folder, { recursive: true });
    }
    const share = (samples: Part[], part: string) =>
      `${figure((100 * samples.filter((each) => each === part).length) / samples.length)}%`;
    return table(
      ['Share of the samples', ...CASES.map(({ title }) => title)],
      [
        ...Object.entries(PARTS).map(([part, title]) => [title, ...columns.map((own) => share(own, part))]),
        ['Samples', ...columns.map(({ length }) => figure(length))],
      ],
    );
  },
};
