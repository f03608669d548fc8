import { setTimeout as sleep } from 'node:timers/promises';
import { answerOf, stateOf } from '../../test/rig/caller.ts';
import type { RigServer } from '../../test/rig/server.ts';
import { peakBytes, sum } from '../measure.ts';
import { figure, MB, type Row, size, table, verdict } from '../report.ts';

const CONTEXTS = 200;
const TURNS = 2;
const API_INSTANCES = 6;
const WORKERS = 3;
/** A prime, so that the kills fall on different steps of a turn. */
const CALLS_BETWEEN_KILLS = 251;
const MAX_SENDS = 20;
const LAST_WAKE_UP_MS = 10_000;

/** The model lists the conversation, so an answer shows any message that was lost or doubled. */
const transcript = (messages: any[]): string =>
  messages.map(({ role, content }) => (role === 'user' ? content[0].text : 'answer')).join(', ');

/** Sends the same message again after any failure, as a careful client does. */
async function sendUntilAnswered(server: RigServer, context: number, turn: number): Promise<any> {
  const text = `${context}.${turn}`;
  const ids = { contextId: `context-${context}`, messageId: text };
  for (let attempt = 0; attempt < MAX_SENDS; attempt++) {
    const caller = server.caller({ instance: `api-${(context + turn + attempt) % API_INSTANCES}` });
    try {
      // A quarter of the turns start on the worker.
      if (context % 4 === 0) await caller.submit(text, ids);
      return await caller.send(text, ids);
    } catch {
      await sleep(100);
    }
  }
}

/** Resolves to the number of turns that did not complete with the right answer. */
async function converse(server: RigServer, context: number): Promise<number> {
  const said: string[] = [];
  let wrong = 0;
  for (let turn = 0; turn < TURNS; turn++) {
    said.push(`${context}.${turn}`);
    const task = await sendUntilAnswered(server, context, turn);
    if (!task || stateOf(task) !== 'COMPLETED' || answerOf(task) !== said.join(', answer, ')) wrong += 1;
  }
  return wrong;
}

export const load: Row = {
  environment: { A2A_LEASE_SECONDS: '3' },
  async run(rig) {
    const server = rig.server();
    server.wakeUps.setConcurrency(WORKERS);
    rig.bedrock.script = ({ messages }) =>
      transcript(messages)
        .split(/(?=,)/)
        .flatMap((text) => [text, { delayMs: 10 }]);

    let [seen, kills, peak] = [0, 0, 0];
    const notePeak = () => {
      peak = Math.max(peak, ...server.api.instances.map((instance) => peakBytes(server.api, instance)));
    };
    const stopKilling = rig.intercept(async ({ instance }) => {
      if (++seen % CALLS_BETWEEN_KILLS > 0) return;
      notePeak();
      kills += 1;
      await instance!.kill();
    });
    const contexts = Array.from({ length: CONTEXTS }, (_, context) => converse(server, context));
    const wrong = sum(await Promise.all(contexts));
    stopKilling();
    notePeak();

    // A short turn whose instance died at its very end is listed only by its wake-up.
    await sleep(LAST_WAKE_UP_MS);
    const { totalSize } = await server.caller().call('ListTasks', { pageSize: 1 });
    const turns = CONTEXTS * TURNS;
    return table(
      [`${CONTEXTS} contexts, ${turns} turns, ${kills} kills`, 'Result', 'Target'],
      [
        ['Turns lost, failed or with a wrong history', figure(wrong), verdict('None', wrong === 0)],
        ['Tasks stored', figure(totalSize), verdict('One for each turn', totalSize === turns)],
        ['Peak memory of an api instance', size(peak), verdict('≤ 256 MB', peak <= 256 * MB)],
      ],
    );
  },
};
