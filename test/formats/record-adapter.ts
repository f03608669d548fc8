// node --import tsx test/formats/record-adapter.ts FRAMEWORK VERSION adds a recording of what an adapter stores today.
// It never replaces one.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startAdapted } from './adapted.ts';
import { pack, type Recording } from './keeper.ts';

const [framework, version] = process.argv.slice(2);
const target = new URL(`../fixtures/formats/adapters/${framework}.${version}.json`, import.meta.url);
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
  POWERTOOLS_LOG_LEVEL: 'ERROR',
});
const folder = mkdtempSync(join(tmpdir(), 'a2a-formats-'));
const { caller, runs } = await startAdapted(framework, folder, true);

const tasks: Recording['tasks'] = {};
for (let index = 0; index < 6; index++)
  await caller.send(`turn-${index} ${'x'.repeat(800)}`, { contextId: 'long' });
for (const name of ['theirs', 'ours']) tasks[name] = (await caller.send(`use ${name}, go`)).id;
tasks.hang = (await caller.submit('use hang, go')).id;
for (let looks = 0; !runs.includes('hang'); looks++) {
  assert.ok(looks < 300, 'The tool did not run.');
  await sleep(100);
}

// Taken while a tool runs, as a crash would leave it.
const recording: Recording = { at: Date.now(), tasks, files: pack(folder) };
writeFileSync(target, `${JSON.stringify(recording, null, 1)}\n`, { flag: 'wx' });
rmSync(folder, { recursive: true });
process.exit();
