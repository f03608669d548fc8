// Runs real npm packages in plain Node, under `dev` and from the bundle: npm run check:packages [-- package ...]
// It uses dist/, and prints the table in docs/reference/bundling.md.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual, promisify } from 'node:util';
import { filesAt } from '../dist/lib/bundling/inputs/list-files.js';
import { writeBundle } from '../dist/lib/bundling/write-bundle.js';
import { ROOT, run } from './install-check/commands.mjs';
import { startServers } from './package-trial/servers.mjs';
import { TRIALS, VERSIONS } from './package-trial/trials.mjs';

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(TRIALS);
const unknown = names.filter((name) => !TRIALS[name]);
if (unknown.length > 0) throw new Error(`There is no trial of ${unknown.join(', ')}.`);

const work = mkdtempSync(join(tmpdir(), 'a2a-cdk-packages-'));
process.on('exit', () => rmSync(work, { recursive: true, force: true }));
const project = join(work, 'project');
const INSTALL = ['install', '--ignore-scripts', '--no-audit', '--no-fund'];
mkdirSync(project);
writeFileSync(join(project, 'package.json'), JSON.stringify({ type: 'module', dependencies: VERSIONS }));
run(project, 'npm', ...INSTALL);
const ports = await startServers(createRequire(join(project, 'package.json'))('mongodb'));

const fileOf = (name) => `${name.replace(/\W/g, '')}.js`;
const folderOf = (name) => join(work, `${fileOf(name)}.bundle`);
const failures = [];

async function check(name, place, cwd, ...args) {
  const env = { ...process.env, SCRATCH: mkdtempSync(join(work, 'scratch-')) };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, {
    cwd,
    env,
    timeout: 120_000,
  }).catch((error) => error);
  const printed = /^RESULT (.*)/m.exec(stdout)?.[1];
  if (printed && isDeepStrictEqual(JSON.parse(printed), TRIALS[name].expected)) return;
  failures.push(`${name} ${place}: ${printed ?? stderr.slice(-1500)}`);
}

function bundle(name, cpu, settings = {}) {
  rmSync(folderOf(name), { recursive: true, force: true });
  return writeBundle({ entry: join(project, fileOf(name)), folder: folderOf(name), settings, cpu });
}

/** Bundles for Lambda. If that is refused, it does as the error says, and tries again. */
async function rowOf(name) {
  let isRefused = false;
  const { warnings } = await bundle(name, 'arm64').catch((refusal) => {
    const advice = /"npm install ([^"]*)"/.exec(refusal.message)?.[1];
    if (!advice) throw refusal;
    isRefused = true;
    run(project, 'npm', ...INSTALL, ...advice.split(' '));
    return bundle(name, 'arm64');
  });
  const bytes = filesAt(folderOf(name)).reduce((sum, file) => sum + statSync(file).size, 0);
  const hasFolders = readdirSync(folderOf(name)).includes('node_modules');
  const isFolder =
    hasFolders && statSync(join(folderOf(name), 'node_modules', name), { throwIfNoEntry: false });
  const form = isFolder ? 'Folder' : hasFolders ? 'Bundled with folders for dependencies' : 'Bundled';
  // Native code can be run only as built for this machine. What Lambda's bundle lacks is left out here too.
  const externalModules = warnings.flatMap((text) => /^The optional package (\S+)/.exec(text)?.[1] ?? []);
  if (hasFolders) await bundle(name, process.arch, { externalModules });
  return `| \`${name}\` | ${VERSIONS[name]} | ${form}${isRefused ? ', once the arm64 build is installed' : ''} | ${(bytes / 2 ** 20).toFixed(1)} |`;
}

const rows = [];
for (const name of names) {
  writeFileSync(
    join(project, fileOf(name)),
    `const ports = ${JSON.stringify(ports)}, web = 'http://127.0.0.1:${ports.http}';${TRIALS[name].source}
    console.log('RESULT ' + JSON.stringify(result));
    process.exit(0);
    export default {};`,
  );
  const dev = [join(ROOT, 'dist/bin/a2a-cdk.js'), 'dev', fileOf(name), '--port', '0', '--no-watch'];
  await Promise.all([
    check(name, 'in Node', project, fileOf(name)),
    check(name, 'under dev', project, ...dev),
  ]);
  rows.push(await rowOf(name));
}
renameSync(project, join(work, 'moved'));
for (const name of names) await check(name, 'from the bundle', folderOf(name), 'index.mjs');

console.log(['| Package | Version | Ships as | MB |', '|---|---|---|---|', ...rows].join('\n'));
if (failures.length > 0) console.error(failures.join('\n\n'));
process.exit(failures.length > 0 ? 1 : 0);
