import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { DATABASE_FILE } from '../../lambda/stores/embedded/database/database.ts';
import type { Costs, Memory } from '../embedded-server.ts';
import { interleave, median } from '../measure.ts';
import { figure, ms, type Row, size, table, verdict } from '../report.ts';

const TASKS = [1000, 10_000];
const ROUNDS = 3;
/** Every turn leaves a timer for half a minute, so memory first rises with the rate of turns. */
const WARM_TURNS = 5000;
const CALLS = { turn: 'A turn', get: 'GetTask', list: 'First ListTasks page of 20', start: 'Start-up' };

async function runServer<Result>(...args: string[]): Promise<Result> {
  const script = join(import.meta.dirname, '../embedded-server.ts');
  const command = ['--expose-gc', '--import', import.meta.resolve('tsx'), script, ...args];
  return JSON.parse((await promisify(execFile)(process.execPath, command)).stdout);
}

function memoryTable(samples: Memory[]): string {
  const shown = samples.filter(({ turns }) => [...TASKS, WARM_TURNS].includes(turns));
  const [, warm, last] = shown;
  const line = (title: string, key: 'rss' | 'heap') => [
    title,
    ...shown.map((sample) => size(sample[key])),
    verdict('≤ 1.1 × over the second half', last[key] <= 1.1 * warm[key]),
  ];
  return table(
    ['After', ...shown.map(({ turns }) => `${figure(turns)} turns`), 'Target'],
    [line('Resident memory', 'rss'), line('Heap after a collection', 'heap')],
  );
}

function costTable(samples: Costs[][], bytes: number[]): string {
  const lines = Object.entries(CALLS).map(([call, title]) => {
    const [time, statements] = (['ms', 'statements'] as const).map((key) =>
      samples.map(([, ...rounds]) => median(rounds.map((costs) => costs[call as keyof Costs][key]))),
    );
    // A first page counts all of the caller's tasks, for its totalSize.
    const allowed = call === 'list' ? 10 : 2;
    const met = statements[1] <= statements[0] && time[1] <= allowed * time[0];
    const target = verdict(`Same statements, ≤ ${allowed} × time`, met);
    return [title, time.map(ms).join(' → '), statements.join(' → '), target];
  });
  const among = `Among ${TASKS.map((tasks) => figure(tasks)).join(' → ')} tasks (${bytes.map(size).join(' → ')})`;
  return table([among, 'Time', 'SQL statements', 'Target'], lines);
}

/** It runs servers of its own, and has no use for the rig. */
export const embedded = {
  async run() {
    const root = mkdtempSync(join(tmpdir(), 'a2a-bench-embedded-'));
    try {
      const folders = TASKS.map((tasks) => join(root, String(tasks)));
      await runServer(folders[0], String(TASKS[0]));
      const memory = await runServer<Memory[]>(folders[1], String(TASKS[1]));
      // The first round starts with the wake-ups that filling left, and is dropped.
      const costs = await interleave(folders, 1 + ROUNDS, (folder) => runServer<Costs>(folder));
      const bytes = folders.map((folder) => statSync(join(folder, DATABASE_FILE)).size);
      return `${memoryTable(memory)}\n\n${costTable(costs, bytes)}`;
    } finally {
      rmSync(root, { recursive: true, force: true });
    }
  },
} satisfies Row;
