import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, truncateSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { FileSystem } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { describe, expect, it } from 'vitest';
import { bundleAgent } from '../../../lib/bundling/agent-bundle.ts';
import { filesAt } from '../../../lib/bundling/inputs/list-files.ts';
import { writeBundle } from '../../../lib/bundling/write-bundle.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { addServer, newBundledStack } from '../stacks.ts';
import { EXPECTED, PROJECT } from './node-like-project.ts';

async function printedBy(cwd: string, ...args: string[]) {
  return JSON.parse((await promisify(execFile)(process.execPath, args, { cwd })).stdout);
}

const underDev = (project: string, entry: string, ...flags: string[]) =>
  printedBy(
    project,
    ...['--experimental-strip-types', resolve('bin/a2a-cdk.ts')],
    ...['dev', entry, '--port', '0', '--no-watch', '--data-dir', scratchFolder(), ...flags],
  );

async function bundle(project: string, settings = {}, entry = 'agent.ts') {
  const folder = scratchFolder();
  const { warnings } = await writeBundle({ entry: join(project, entry), folder, settings, cpu: 'arm64' });
  const packages = existsSync(join(folder, 'node_modules')) ? readdirSync(join(folder, 'node_modules')) : [];
  return { folder, warnings, packages, run: () => printedBy(folder, 'index.mjs') };
}

const printing = (imports: string, value = '0') =>
  `${imports}; console.log(JSON.stringify(${value})); process.exit(0); export default {};`;

describe('a project that does what npm packages do', () => {
  it('gives the expected results in plain Node', async () => {
    const runtime = {
      'node_modules/a2a-cdk/package.json': '{ "exports": { "./runtime": "./runtime.js" } }',
      'node_modules/a2a-cdk/runtime.js': 'exports.defineAgent = () => {};',
    };
    expect(await printedBy(scratchFolder({ ...PROJECT, ...runtime }), 'src/agent.js')).toEqual(EXPECTED);
  });

  it('gives them under dev', async () => {
    expect(await underDev(scratchFolder(PROJECT), 'src/agent.js')).toEqual(EXPECTED);
  });

  it('gives them deployed, from a bundle that is the same wherever the project was', async () => {
    const deeper = Object.entries(PROJECT).map(([path, text]) => [`far/down/${path}`, text]);
    const projects = [scratchFolder(PROJECT), join(scratchFolder(Object.fromEntries(deeper)), 'far/down')];
    const [first, second] = await Promise.all(
      projects.map((each) => bundle(each, { sourceMap: true }, 'src/agent.js')),
    );
    for (const project of projects) rmSync(project, { recursive: true });

    expect(await first.run()).toEqual(EXPECTED);
    expect(FileSystem.fingerprint(first.folder)).toBe(FileSystem.fingerprint(second.folder));
    const files = filesAt(first.folder);
    const namesThisMachine = (file: string) =>
      [projects[0], process.cwd()].some((path) => readFileSync(file, 'utf8').includes(path));
    expect(files.filter(namesThisMachine)).toEqual([]);
    expect(files.filter((file) => /\.env|unread/.test(file))).toEqual([]);
    expect(first.packages).toEqual(
      '.other @scope ancient fonts icons in-worker locales logger pretty registry required-by-hand self-testing sloppy toolkit umd versioned'.split(
        ' ',
      ),
    );
  });
});

it('keeps `files` beside the bundle for the modules that read them there, and gives others their own folder', async () => {
  const reader = (path: string) =>
    `import { readFileSync } from 'node:fs'; export default readFileSync(${path}, 'utf8');`;
  const project = scratchFolder({
    'data/given.txt': 'given',
    'tools/by-url.ts': reader(`new URL('data/given.txt', import.meta.url)`),
    'tools/by-name.ts': reader(`__dirname + '/' + ['data', 'given.txt'].reduce((a, b) => a + '/' + b)`),
    'tools/by-cwd.ts': reader(`'data/given.txt'`),
    'tools/own.ts': reader(`import.meta.dirname + '/own.txt'`),
    'tools/own.txt': 'own',
    'agent.ts': printing(
      `import a from './tools/by-url'; import c from './tools/by-cwd'; import d from './tools/own'`,
      '[a, c, d]',
    ),
    'computed.ts': printing(`import b from './tools/by-name'`, 'b'),
  });
  const settings = { files: { data: join(project, 'data') } };

  expect(await (await bundle(project, settings)).run()).toEqual(['given', 'given', 'own']);
  expect(await (await bundle(project, settings, 'computed.ts')).run()).toBe('given');
  expect(await underDev(project, 'agent.ts')).toEqual(['given', 'given', 'own']);
});

it('follows linked packages, and takes nodeModules and inlineModules', async () => {
  const store = 'node_modules/.pnpm/outer@1/node_modules';
  const project = scratchFolder({
    [`${store}/outer/package.json`]: '{ "dependencies": { "inner": "1" } }',
    [`${store}/outer/index.js`]: `module.exports = require(['inner'].pop());`,
    'node_modules/.pnpm/inner@1/node_modules/inner/index.js': `module.exports = 'inner';`,
    'node_modules/plugin/index.js': `module.exports = 'plugin';`,
    'node_modules/curious/index.js': `module.exports = typeof String(__dirname);`,
    'agent.ts': printing(
      `import outer from 'outer'; import curious from 'curious'; const { default: plugin } = await import(['plu', 'gin'].join(process.env.NONE ?? ''))`,
      '[outer, curious, plugin]',
    ),
  });
  symlinkSync(join(project, store, 'outer'), join(project, 'node_modules/outer'), 'junction');
  symlinkSync(
    join(project, 'node_modules/.pnpm/inner@1/node_modules/inner'),
    join(project, store, 'inner'),
    'junction',
  );

  const { packages, run } = await bundle(project, { nodeModules: ['plugin'], inlineModules: ['curious'] });

  expect(packages).toEqual(['inner', 'outer', 'plugin']);
  expect(await run()).toEqual(['inner', 'string', 'plugin']);
  await expect(bundle(project, { nodeModules: ['plugn'] })).rejects.toThrow(
    /names plugn, which is not installed/,
  );
});

it("ships what the `file` and `copy` loaders put aside, and reads the project's tsconfig.json", async () => {
  const project = scratchFolder({
    'tsconfig.json':
      '{ "compilerOptions": { "experimentalDecorators": true, "paths": { "~/*": ["./lib/*"] } } }',
    'logo.svg': 'Logo',
    'rates.cjson': '',
    'lib/service.ts': `
      export const injected: number[] = [];
      const inject = (_: unknown, __: unknown, at: number) => void injected.push(at);
      export class Service { constructor(@inject name: string) {} static folder = typeof __dirname; }`,
    'agent.ts': printing(
      `import { readFileSync } from 'node:fs'; import logo from './logo.svg'; import { injected, Service } from '~/service'; const rates = require('./rates.cjson')`,
      `[readFileSync(new URL(logo, import.meta.url), 'utf8'), rates, injected, Service.name, Service.folder]`,
    ),
  });
  const { run } = await bundle(project, { loader: { '.svg': 'file', '.cjson': 'copy' } });
  expect(await run()).toEqual(['Logo', {}, [0], 'Service', 'string']);
});

it('runs what only a bundler could, as 0.1.0 did, and keeps one copy of a shared package', async () => {
  const compiled = (name: string) => ({
    [`node_modules/${name}/package.json`]: '{ "main": "c.js", "module": "m.js" }',
    [`node_modules/${name}/c.js`]: `'use strict'; exports.__esModule = true; exports.default = () => 'main'; exports.named = 'main';`,
    [`node_modules/${name}/m.js`]: `export default () => 'module'; export const named = 'module';`,
  });
  const project = scratchFolder({
    'package.json': '{ "type": "module" }',
    ...Object.fromEntries(
      ['flavored', 'fast', '@smithy/errors'].map((name) => [`node_modules/${name}/package.json`, '{}']),
    ),
    ...compiled('called'),
    ...compiled('read'),
    'node_modules/loose/index.js': `export { value } from './value'; export const where = () => import.meta.url;`,
    'node_modules/loose/value.js': `export const value = 'loose';`,
    'node_modules/flavored/index.js': `'use strict'; exports.folder = __dirname; exports.flavor = process.env.FLAVOR;`,
    'node_modules/fast/index.js': `try { module.exports = require('./fast.node'); } catch { module.exports = 'fallback'; }`,
    'node_modules/fast/fast.node': 'Built for another machine, and long enough.',
    'node_modules/@smithy/errors/index.js': `'use strict'; exports.Refusal = class {};`,
    'node_modules/kit/package.json': '{ "dependencies": { "@smithy/errors": "1" } }',
    'node_modules/kit/index.js': `exports.folder = __dirname; exports.refusal = new (require('@smithy/errors').Refusal)();`,
    'src/logo.svg': 'Logo',
    'src/agent.ts': printing(
      `import { readFileSync } from 'node:fs'; import called from 'called'; import read from 'read'; import { value } from 'loose';
      import { flavor } from 'flavored'; import fast from 'fast'; import { refusal } from 'kit';
      import { Refusal } from '@smithy/errors'; import logo from './logo.svg'`,
      `[called(), read.named, read.default(), value, flavor, fast, refusal instanceof Refusal, readFileSync(new URL(logo, import.meta.url), 'utf8')]`,
    ),
  });
  const settings = { define: { 'process.env.FLAVOR': '"plum"' }, loader: { '.svg': 'file' } };
  const { run } = await bundle(project, settings, 'src/agent.ts');
  expect(await run()).toEqual(['module', 'main', 'main', 'loose', 'plum', 'fallback', true, 'Logo']);
});

it("ships what a module reads beside `files`, none of a linked package's secrets, and warns of what cannot work", async () => {
  const project = scratchFolder({
    'package.json': '{ "type": "module" }',
    'data/rates.csv': '',
    'prompts/a.md': 'Prompt',
    'packages/texts/b.md': 'Text',
    'packages/texts/.env': 'KEY=1',
    'node_modules/.keep': '',
    'src/tools/find.js': `import 'a2a-cdk/runtime';`,
    'src/load.ts': `export const load = (name) => import(new URL('tools/', import.meta.url).href + name);`,
    'src/both.ts': `export const places = [new URL('data/rates.csv', import.meta.url), new URL('../prompts/a.md', import.meta.url)];`,
    'src/agent.ts': printing(
      `import { readFileSync } from 'node:fs'; import { createRequire } from 'node:module'; import './load'; import './both';
      if (process.argv[1] === import.meta.filename) console.error('A program')`,
      `[new URL('../prompts/a.md', import.meta.url), createRequire(import.meta.url).resolve('texts/b.md')].map((path) => readFileSync(path, 'utf8'))`,
    ),
  });
  symlinkSync(join(project, 'packages/texts'), join(project, 'node_modules/texts'), 'junction');
  const { run, folder, warnings } = await bundle(
    project,
    { files: { data: join(project, 'data') } },
    'src/agent.ts',
  );

  expect(await run()).toEqual(['Prompt', 'Text']);
  expect(readdirSync(join(folder, 'node_modules/texts'))).toEqual(['b.md']);
  expect(warnings).toEqual([
    expect.stringMatching(/load\.ts .*imports a2a-cdk/),
    expect.stringMatching(/both\.ts .*above its own folder/),
  ]);
});

it('does not take a module for the program', async () => {
  const project = scratchFolder({
    'old.cjs': 'module.exports = !module.parent || require.main === module;',
    'agent.ts': printing(`import old from './old.cjs'`, '[old, require.main === module, import.meta.main]'),
  });
  expect(await (await bundle(project)).run()).toEqual([false, false, false]);
});

it('counts only the tools that the agent takes from a file that exports them all', () => {
  const project = scratchFolder({
    'tools.ts': `export * from 'a2a-cdk/tools';`,
    'agent.ts': `import { shell } from './tools'; export default shell();`,
  });
  const { tools, discard } = bundleAgent(join(project, 'agent.ts'));
  discard();
  expect(tools.map(({ name }) => name)).toEqual(['shell']);
});

describe('native code', () => {
  const addon = (machine: number) =>
    Buffer.from([...Buffer.from('\x7fELF'), ...Array(14).fill(0), machine, 0]);
  const [ARM, INTEL] = [addon(183), addon(62)];
  const NATIVE = {
    'agent.ts': printing(`import 'wrapper'`),
    'node_modules/wrapper/package.json': '{ "dependencies": { "fast": "1" } }',
    'node_modules/wrapper/index.js': `try { require('fast'); } catch {}`,
    'node_modules/fast/index.js': `require('./build/Release/fast');`,
    'node_modules/fast/build/Release/fast.node': INTEL,
  };

  it('is refused when it is not built for Lambda, unless a layer supplies it', async () => {
    const project = scratchFolder(NATIVE);
    await expect(bundle(project)).rejects.toThrow(
      /fast has a native addon.*linux-arm64.*'bundling.externalModules'/,
    );
    expect((await bundle(project, { externalModules: ['fast'] })).packages).toEqual([]);
  });

  it('ships when it is, without what its build left behind', async () => {
    const built = {
      'node_modules/fast/build/Release/fast.node': ARM,
      'node_modules/fast/build/Makefile': '',
    };
    const { folder } = await bundle(scratchFolder({ ...NATIVE, ...built }));
    expect(readdirSync(join(folder, 'node_modules/fast/build'), { recursive: true })).toEqual([
      'Release',
      'Release/fast.node',
    ]);
  });

  it('is left out with a warning when it is optional', () => {
    const optional = { 'node_modules/wrapper/package.json': '{ "optionalDependencies": { "fast": "1" } }' };
    const stack = newBundledStack();
    addServer(stack, { entry: join(scratchFolder({ ...NATIVE, ...optional }), 'agent.ts') });
    Annotations.fromStack(stack).hasWarning('*', Match.stringLikeRegexp('optional package fast is left out'));
  });

  it('is refused when one package can do without it, but another in the bundle requires it', async () => {
    const project = scratchFolder({
      ...NATIVE,
      'node_modules/wrapper/package.json': '{ "dependencies": { "engine": "1", "fast": "1" } }',
      'node_modules/wrapper/index.js': `require('engine');`,
      'node_modules/engine/package.json': '{ "optionalDependencies": { "fast": "1" } }',
      'node_modules/engine/index.js': 'require(process.env.ADDON);',
    });
    await expect(bundle(project)).rejects.toThrow(/fast has a native addon/);
  });

  it("comes from the package for Lambda's platform, which the error says how to install", async () => {
    const build = (cpu: string, binary: Buffer) => ({
      [`node_modules/images-linux-${cpu}/package.json`]: JSON.stringify({ os: ['linux'], cpu: [cpu] }),
      [`node_modules/images-linux-${cpu}/images.node`]: binary,
    });
    const optionalDependencies = {
      'images-linux-x64': '2.0.0',
      'images-linux-arm64': '2.0.0',
      'images-linux-arm64-musl': '2.0.0',
    };
    const files = {
      'agent.ts': printing(`import 'images'`),
      'node_modules/images/package.json': JSON.stringify({ optionalDependencies }),
      'node_modules/images/index.js': 'require(`images-linux-${process.arch}/images.node`);',
      ...build('x64', INTEL),
    };

    await expect(bundle(scratchFolder(files))).rejects.toThrow(
      /^images has native code.*"npm install --no-save --force images-linux-arm64@2.0.0"/,
    );
    expect(await bundle(scratchFolder({ ...files, ...build('arm64', ARM) }))).toMatchObject({
      packages: ['images', 'images-linux-arm64'],
      warnings: [],
    });
  });
});

it("refuses a bundle over Lambda's limit, naming the largest part", async () => {
  const project = scratchFolder({
    'agent.ts': printing(`import 'models'`),
    'node_modules/models/index.js': 'console.log(__dirname);',
    'node_modules/models/weights.bin': '',
  });
  truncateSync(join(project, 'node_modules/models/weights.bin'), 260 * 1024 * 1024);
  await expect(bundle(project)).rejects.toThrow(/Lambda allows 250. The largest parts are models \(261 MB\)/);
});

it('names a package that another imports and that is not installed', async () => {
  const project = scratchFolder({
    'agent.ts': printing(`import 'loaders'`),
    'node_modules/loaders/index.js': `import 'parser';`,
  });
  await expect(bundle(project)).rejects.toThrow(
    /Could not resolve "parser".*node_modules\/loaders.*npm install/s,
  );
});
