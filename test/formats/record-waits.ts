// node --import tsx test/formats/record-waits.ts NAME adds a recording of today's journals and waits. It never replaces one.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stateOf } from '../rig/caller.ts';
import { pack } from './keeper.ts';
import { startWaiter, type WaitsRecording } from './waiter.ts';

const target = new URL(`../fixtures/formats/waits/${process.argv[2]}.json`, import.meta.url);
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
  POWERTOOLS_LOG_LEVEL: 'ERROR',
});
const folder = mkdtempSync(join(tmpdir(), 'a2a-formats-'));
const { caller, seen, post } = await startWaiter(folder, true);

const tasks: WaitsRecording['tasks'] = {};
for (const contextId of ['sleeping', 'posted', 'tool', 'crashed'])
  tasks[contextId] = (await caller.submit('order', { contextId })).id;
tasks.asking = (await caller.send('order', { contextId: 'asking' })).id;
assert.equal(stateOf(await caller.send('Monday', { taskId: tasks.asking })), 'INPUT_REQUIRED');
for (let looks = 0; !['woken', 'posted', 'open', 'charge', 'read'].every((name) => seen[name]); looks++) {
  assert.ok(looks < 300, 'A step did not run.');
  await sleep(100);
}
// Another turn runs in a context only once the first has stopped to wait.
for (const contextId of ['sleeping', 'posted', 'tool']) await caller.send('ping', { contextId });
assert.equal((await post(seen.posted, { early: true })).status, 202);

// Taken while two steps run, as a crash would leave it.
const recording: WaitsRecording = { at: Date.now(), tasks, seen, files: pack(folder) };
writeFileSync(target, `${JSON.stringify(recording, null, 1)}\n`, { flag: 'wx' });
rmSync(folder, { recursive: true });
process.exit();
