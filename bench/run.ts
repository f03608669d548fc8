// npm run bench -- [row]... [--write]
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { A2AServer } from '../lib/index.ts';
import { startRig } from '../test/rig/rig.ts';
import { synthesize } from '../test/rig/synthesize.ts';
import { buildPeers, peerVersion } from './peers.ts';
import { figure, type Row } from './report.ts';
import { adapter } from './rows/adapter.ts';
import { bundle } from './rows/bundle.ts';
import { calls } from './rows/calls.ts';
import { cold } from './rows/cold.ts';
import { cost } from './rows/cost.ts';
import { embedded } from './rows/embedded.ts';
import { fairness } from './rows/fairness.ts';
import { growth } from './rows/growth.ts';
import { latency } from './rows/latency.ts';
import { load } from './rows/load.ts';
import { profile } from './rows/profile.ts';
import { reply } from './rows/reply.ts';
import { sandbox } from './rows/sandbox.ts';
import { scaling } from './rows/scaling.ts';
import { steps } from './rows/steps.ts';
import { subscriber } from './rows/subscriber.ts';
import { workspace } from './rows/workspace.ts';

const ROWS: Record<string, Row> = {
  bundle,
  cold,
  calls,
  latency,
  reply,
  profile,
  adapter,
  scaling,
  growth,
  steps,
  workspace,
  sandbox,
  embedded,
  fairness,
  subscriber,
  load,
  cost,
};
const ENTRY = join(import.meta.dirname, '../agents/assistant.ts');
const PAGE = join(import.meta.dirname, '../docs/performance.md');

function describeMachine(): string {
  return (
    `Measured on ${new Date().toISOString().slice(0, 10)} with Node ${process.versions.node} on ` +
    `${process.platform} ${process.arch}, ${availableParallelism()} cores of ${cpus()[0].model.trim()}, ` +
    `with a load average of ${figure(loadavg()[0], 1)} at the start. The peers are @a2a-js/sdk ` +
    `${peerVersion('a2a-sdk-v1')} and Strands Agents ${peerVersion('@strands-agents/sdk')}.`
  );
}

function publish(name: string, markdown: string): void {
  const [open, close] = [`<!-- bench:${name} -->`, '<!-- /bench -->'];
  const block = `${open}\n\n${markdown}\n\n${close}`;
  console.log(`${block}\n`);
  if (!values.write) return;
  const page = readFileSync(PAGE, 'utf8');
  if (!page.includes(open)) throw new Error(`${PAGE} has no ${open} to write to.`);
  writeFileSync(
    PAGE,
    page.replace(new RegExp(`${open}[^]*?${close}`), () => block),
  );
}

async function runRow(row: Row, assembly: string): Promise<string> {
  const rig = await startRig({ stack: { assembly, name: 'Rig' }, environment: row.environment });
  try {
    rig.server().wakeUps.setConcurrency(0);
    return await row.run(rig);
  } finally {
    await rig.close();
  }
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { write: { type: 'boolean' } },
});
const names = positionals.length > 0 ? positionals : Object.keys(ROWS);
const unknown = names.filter((name) => !Object.hasOwn(ROWS, name));
if (unknown.length > 0) {
  console.error(`There is no row ${unknown.join(', ')}. Choose from ${Object.keys(ROWS).join(', ')}.`);
  process.exit(2);
}

// Nothing here may reach AWS, whatever credentials the machine has.
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  CDK_DISABLE_VERSION_CHECK: '1',
  CDK_NOTICES: 'false',
});
const directory = mkdtempSync(join(tmpdir(), 'a2a-bench-'));
process.on('exit', () => rmSync(directory, { recursive: true, force: true }));
// Exit handlers remove the folder and end the functions' frozen processes.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

publish('machine', describeMachine());
const addPeers = names.some((name) => ROWS[name].peers) ? await buildPeers(directory) : undefined;
const assemblies = new Set<string>();

async function assemblyOf({ entry = ENTRY, peers, sourceMap }: Row): Promise<string> {
  const assembly = join(directory, `${basename(entry)}-${peers}-${sourceMap}.out`);
  if (assemblies.has(assembly)) return assembly;
  assemblies.add(assembly);
  await synthesize((stack) => {
    new A2AServer(stack, 'Agent', { entry, bundling: { sourceMap } });
    if (peers) addPeers!(stack);
  }, assembly);
  return assembly;
}

for (const name of names) {
  const startedAt = Date.now();
  publish(name, await runRow(ROWS[name], await assemblyOf(ROWS[name])));
  console.error(`${name} took ${figure((Date.now() - startedAt) / 1000)} s\n`);
}
