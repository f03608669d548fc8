// Writes to the data folder given until it is killed, and prints each write that was acknowledged.
import { openDatabase } from '../../../lambda/stores/embedded/open-database.ts';
import { SqliteTaskStore } from '../../../lambda/stores/embedded/task-store.ts';

const tasks = new SqliteTaskStore((await openDatabase(process.argv[2]!)).database);
const later = Date.now() + 86_400_000;

await Promise.all(
  ['01', '02', '03', '04', '05'].map(async (task) => {
    for (let position = 0; position < 100_000; position++) {
      await tasks.appendEntry(task, { position, body: 'x'.repeat(2000) }, later);
      const place = { task, owner: 'aa', context: 'cc', position, updatedAt: position };
      await tasks.putSummary({ ...place, state: 'TASK_STATE_WORKING', expiresAt: later }, later);
      console.log(`${task} ${position}`);
    }
  }),
);
