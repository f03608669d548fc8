import { setTimeout as sleep } from 'node:timers/promises';
import { contenders } from '../contenders.ts';
import { interleave, isStoreCall, median } from '../measure.ts';
import { ms, type Row, spread, table, verdict } from '../report.ts';
import { tokens } from '../tokens.ts';

const DELAY_MS = 10;
const [WARM_UPS, ROUNDS] = [60, 101];

export const latency: Row = {
  peers: true,
  async run(rig) {
    const { ours, sdkCalls, bare } = contenders(rig);
    rig.bedrock.script = () => tokens(1).steps;
    let contexts = 0;
    // Two turns in each context, so that its history stays short.
    const inOldContext = async () => {
      const contextId = `talk-${contexts++}`;
      await ours.turn({ contextId });
      return ours.turn({ contextId });
    };
    // It answers only at the end, so this is the time until its text has been stored.
    const floor = async () => {
      const first = rig.calls.length;
      await sdkCalls.turn();
      const calls = rig.calls.slice(first);
      const stored = calls[calls.findIndex(({ action }) => action.startsWith('bedrock:')) + 1];
      const servedFrom = sdkCalls.function.invocations.at(-1)!.startedAt!;
      return { firstTextMs: stored.endedAt! - servedFrom };
    };
    const subjects = [() => bare.turn(), () => ours.turn(), inOldContext, floor];
    await interleave(subjects, WARM_UPS, (turn) => turn());
    rig.intercept((call) => (isStoreCall(call) ? sleep(DELAY_MS) : undefined));
    const [base, ...own] = await interleave(subjects, ROUNDS, async (turn) => (await turn()).firstTextMs);
    const over = own.map((samples) => samples.map((value, round) => value - base[round]));
    return table(
      [
        `With ${DELAY_MS} ms added to each store call`,
        'New context',
        'Existing context',
        sdkCalls.label,
        'Target',
      ],
      [
        [
          "Time to the first token, over the bare loop's",
          ...over.map((samples) => spread(samples, ms)),
          verdict(
            '≤ 45 ms',
            over.slice(0, 2).every((samples) => median(samples) <= 45),
          ),
        ],
      ],
    );
  },
};
