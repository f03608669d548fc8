import assert from 'node:assert/strict';
import type { Rig } from '../../test/rig/rig.ts';
import { type Contender, contenders, type TurnResult } from '../contenders.ts';
import { interleave, median, medianOf, ratios } from '../measure.ts';
import { figure, KB, ms, type Row, size, spread, table, times, verdict } from '../report.ts';
import { type ScriptedReply, tokens } from '../tokens.ts';

/** V8 goes on compiling for this long, on threads whose time counts as the process's. */
const WARM_UPS = [
  { reply: tokens(1), rounds: 60 },
  { reply: tokens(2000), rounds: 12 },
];

export const ONE_TOKEN = { title: '1 token', reply: tokens(1), rounds: 101 };
export const AT_ONCE = { title: '2,000 tokens at once', reply: tokens(2000), rounds: 31 };
// One round of the bare loop can cost twice as much as another.
const PACED = { title: '2,000 tokens, 1 ms apart', reply: tokens(2000, { pauseMs: 1 }), rounds: 15 };

export async function warmUp(rig: Rig, all: Contender[]): Promise<void> {
  for (const { reply, rounds } of WARM_UPS) {
    rig.bedrock.script = () => reply.steps;
    await interleave(all, rounds, (each) => each.turn());
  }
}

/** For each contender, its timed rounds and one more whose writes are counted. */
export async function replies(
  rig: Rig,
  all: Contender[],
  { reply, rounds }: { reply: ScriptedReply; rounds: number },
): Promise<{ counted: TurnResult[]; samples: TurnResult[][]; cpu: number[][] }> {
  rig.bedrock.script = () => reply.steps;
  const turn = async (contender: Contender, count: boolean) => {
    const result = await contender.turn({ count });
    assert.equal(result.answer, reply.text, `${contender.label} gave a wrong answer.`);
    return result;
  };
  const counted = (await interleave(all, 1, (each) => turn(each, true))).flat();
  const samples = await interleave(all, rounds, (each) => turn(each, false));
  return { counted, samples, cpu: samples.map((own) => own.map(({ cpuMs }) => cpuMs)) };
}

export const reply: Row = {
  peers: true,
  async run(rig) {
    const { ours, sdkCalls, bare, sdk, strands } = contenders(rig);
    const cases = [
      { ...ONE_TOKEN, all: [ours, sdkCalls, bare, sdk, strands], base: strands, maxCpu: 1.5, maxWrites: 8 },
      { ...AT_ONCE, all: [ours, sdkCalls, bare, sdk, strands], base: bare, maxCpu: 1.5 },
      { ...PACED, all: [ours, bare, sdk, strands], base: bare, maxCpu: 2, maxWrites: 40, maxKb: 100 },
    ];
    await warmUp(rig, cases[0].all);

    const tables: string[] = [];
    for (const { title, all, base, maxCpu, maxWrites, maxKb, ...run } of cases) {
      const { counted, samples, cpu } = await replies(rig, all, run);
      const [{ writes, bytes, actions }] = counted;
      if (title === ONE_TOKEN.title)
        assert.deepEqual(counted[1].actions, actions, 'The floor no longer makes the calls of a turn.');
      const against = cpu.map((own) => ratios(own, cpu[all.indexOf(base)]));
      const lines = [
        ['CPU', ...cpu.map((own) => spread(own, ms))],
        [
          `CPU against ${base === bare ? 'the bare loop' : base.label}`,
          ...against.map((own) => spread(own, times)),
          verdict(`≤ ${maxCpu} ×`, median(against[0]) <= maxCpu),
        ],
        ['Time to the last event', ...samples.map((own) => ms(medianOf(own, 'ms')))],
        ['AWS calls', ...counted.map((own) => figure(own.actions.length))],
        [
          'Store writes',
          ...counted.map((own) => figure(own.writes)),
          maxWrites ? verdict(`≤ ${maxWrites}`, writes <= maxWrites) : '',
        ],
        [
          'Bytes written',
          ...counted.map((own) => size(own.bytes)),
          maxKb ? verdict(`≤ ${maxKb} KB`, bytes <= maxKb * KB) : '',
        ],
      ];
      tables.push(table([title, ...all.map(({ label }) => label), 'Target'], lines));
    }
    return tables.join('\n\n');
  },
};
