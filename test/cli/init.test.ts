import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { loadCases } from '../../cli/eval/cases/load-cases.ts';
import { scratchFolder } from '../support/scratch.ts';
import { cli } from './run-cli.ts';

// That the project installs, passes its test and serves is shown by scripts/check-install.mjs.
const GIT_URL = 'https://git.example/team/a2a-cdk.git';
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');

it.each([
  ['Café Orders', 'cafe-orders', 'CafeOrders'],
  ["2nd'try", 'agent-2nd-try', 'Agent2ndTry'],
  ['注文', 'my-agent', 'MyAgent'],
])('names the project in %s', async (folderName, name, stack) => {
  const folder = join(scratchFolder(), folderName);

  expect((await cli(['init', folder, '--from', GIT_URL])).code).toBe(0);
  expect(JSON.parse(read(folder, 'package.json'))).toMatchObject({
    name,
    dependencies: { 'a2a-cdk': `git+${GIT_URL}` },
  });
  expect(read(folder, 'app.ts')).toContain(`'${stack}'`);
});

it('includes a case, and a script that runs it', async () => {
  const folder = scratchFolder();

  await cli(['init', folder, '--from', GIT_URL]);

  expect(JSON.parse(read(folder, 'package.json')).scripts.eval).toBe('a2a-cdk eval evals');
  expect(await loadCases(join(folder, 'evals'))).toMatchObject([{ name: 'Answers a bare order id' }]);
});

it('copies a tarball into the project, and takes no registry name or version', async () => {
  const folder = scratchFolder({ 'kit.tgz': 'bytes' });

  for (const from of ['a2a-cdk', '^0.1.0', 'npm:a2a-cdk']) {
    expect((await cli(['init', join(folder, 'new'), '--from', from])).code).toBe(2);
  }
  const { out } = await cli(['init', join(folder, 'new'), '--from', join(folder, 'kit.tgz'), '--json']);

  expect(JSON.parse(out).files).toContain('vendor/kit.tgz');
  expect(read(folder, 'new/package.json')).toContain('"a2a-cdk": "file:vendor/kit.tgz"');
});

it("adds to a project that has installed the package, and keeps what is the user's", async () => {
  const manifest = {
    scripts: { dev: 'mine', test: 'echo "Error: no test specified" && exit 1' },
    devDependencies: { 'a2a-cdk': 'file:../kit.tgz' },
  };
  const folder = scratchFolder({ 'package.json': `\uFEFF${JSON.stringify(manifest)}`, 'README.md': 'Mine.' });

  expect((await cli(['init', folder, '--from', 'github:owner/kit'])).err).toContain('Leave --from out');
  await cli(['init', folder]);

  const { scripts, dependencies, devDependencies } = JSON.parse(read(folder, 'package.json'));
  expect(scripts).toMatchObject({ dev: 'mine', test: expect.stringContaining('tsx --test') });
  expect(devDependencies['a2a-cdk']).toBe('file:../kit.tgz');
  expect(Object.keys(dependencies)).toEqual(['aws-cdk-lib', 'constructs', 'zod']);
  expect(read(folder, 'README.md')).toBe('Mine.');
});

it('writes nothing where it would replace a file', async () => {
  const folder = scratchFolder({ 'cdk.json': '{}' });

  expect(await cli(['init', folder, '--from', GIT_URL])).toMatchObject({
    code: 1,
    err: expect.stringContaining('already has cdk.json'),
  });
  expect(readdirSync(folder)).toEqual(['cdk.json']);
});
