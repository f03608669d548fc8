// Uses each package that the build bundles into dist/. Tests run from source, so only this sees those copies.
import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { run, write } from './commands.mjs';
import { assertSmall } from './footprint.mjs';

/** A little above the tests' limit, since an install has newer dependencies than the lock file. */
const LARGEST_BUNDLE_BYTES = 1030 * 1024;

/** A sample of what dist/ holds: packages that are inlined, that those need, and that the console's page bundles. */
const NOTICED = [
  '@modelcontextprotocol/server',
  'ajv',
  'fast-uri',
  '@ai-sdk/openai-compatible',
  'eventsource-parser',
  'markdown-it',
  'mdurl',
  'mime',
  'yaml',
];

function runProgram(project, name, ...args) {
  cpSync(join(import.meta.dirname, 'programs'), join(project, 'programs'), { recursive: true });
  run(project, process.execPath, join('programs', name), ...args);
}

/** Has this package and nothing else, not even its peers. */
export function bareProject(project, spec) {
  write(project, { 'package.json': { type: 'module' } });
  run(project, 'npm', 'install', '--omit=peer', spec);
  assertSmall(project);
  for (const path of ['docs', 'examples', 'dist/THIRD-PARTY-NOTICES.txt'])
    assert.ok(existsSync(join(project, 'node_modules/a2a-cdk', path)), `The package has no ${path}.`);

  runProgram(project, 'sandbox.mjs');
  for (const protocol of ['http/protobuf', 'http/json']) runProgram(project, 'tracing.mjs', protocol);
  runProgram(project, 'doctor.mjs');
  runProgram(project, 'web-app.mjs');
  runProgram(project, 'endpoints.mjs');
  runProgram(project, 'dev-model.mjs');
  const notices = readFileSync(join(project, 'node_modules/a2a-cdk/dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
  for (const name of NOTICED)
    assert.ok(notices.includes(`\n${name} `), `The package has no notice for ${name}.`);
}

/** Synthesizes the default agent in a project that has the peers, and tries what would be deployed. */
export function assertAssetsWork(elsewhere, project) {
  const out = join(project, 'default.out');
  cpSync(join(project, 'node_modules/a2a-cdk/agents'), join(project, 'agents'), { recursive: true });
  write(project, {
    'default.mjs': `
      import { A2AServer } from 'a2a-cdk';
      import { App, Stack } from 'aws-cdk-lib';

      const app = new App({ outdir: 'default.out' });
      new A2AServer(new Stack(app, 'Default'), 'Agent', { entry: 'agents/assistant.ts' });
      app.synth();`,
  });
  run(project, process.execPath, 'default.mjs');
  const assets = readdirSync(out)
    .map((name) => join(out, name))
    .filter((folder) => existsSync(join(folder, 'index.mjs')));
  const workspace = assets.find((folder) => existsSync(join(folder, 'child.js')));

  const [bytes] = assets
    .filter((folder) => folder !== workspace)
    .map((folder) => readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0))
    .toSorted((a, b) => b - a);
  console.log(`the default agent's bundle has ${Math.round(bytes / 1024)} KB`);
  assert.ok(bytes < LARGEST_BUNDLE_BYTES, `The default agent's bundle has ${bytes} bytes.`);

  for (const folder of assets)
    for (const name of readdirSync(folder).filter((file) => /\.m?js$/.test(file)))
      assert.ok(
        !readFileSync(join(folder, name), 'utf8').includes('ai-sdk-openai-compatible'),
        `${join(folder, name)} holds the provider that only dev needs.`,
      );

  // As on Lambda, it has no node_modules above it.
  const moved = join(elsewhere, 'workspace-function');
  renameSync(workspace, moved);
  runProgram(project, 'workspace-function.mjs', moved);
  runProgram(project, 'endpoints-function.mjs', join(elsewhere, 'endpoints.out'));
  runProgram(project, 'sandbox-image.cjs');
}
