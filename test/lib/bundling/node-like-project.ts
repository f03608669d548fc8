// A project that does what npm packages and their users do. Each probe is one way in which a bundle can differ.

const manifest = (fields = {}) => JSON.stringify({ version: '1.0.0', ...fields });
const esm = (fields = {}) => manifest({ type: 'module', main: 'index.js', ...fields });
const READS_ITS_FILE = `exports.text = () => require('fs').readFileSync(__dirname + '/data/text.txt', 'utf8');`;

const PACKAGES = {
  'plain/index.js': `exports.read = () => 'rows';`,
  'lazy/index.js': `globalThis.lazyLoads = 1; exports.read = () => 'lazy rows';`,
  'compiled/index.js': `Object.defineProperty(exports, '__esModule', { value: true }); exports.default = 'inner'; exports.named = 1;`,
  'two-builds/package.json': manifest({ main: 'main.js', module: 'module.js' }),
  'two-builds/main.js': `module.exports = () => 'main';`,
  'two-builds/module.js': `export default () => 'module';`,
  'wraps-two-builds/index.js': `module.exports = require('two-builds')();`,
  'conditions/package.json': manifest({
    exports: { module: './bundler.mjs', import: './import.mjs', require: './require.js' },
  }),
  'conditions/bundler.mjs': `export default 'bundler';`,
  'conditions/import.mjs': `export default 'import';`,
  'conditions/require.js': `module.exports = 'require';`,
  'dialects/index.js': `
    exports.driver = (name) => (name === 'absent' ? require('absent-driver') : require('plain').read());
    exports.later = () => import('absent-driver');
    try { require('absent-speedup'); } catch (error) { exports.fallback = error.code; }`,
  'names/index.js': `
    class QuotaError extends Error { static self = QuotaError; name = this.constructor.name; }
    module.exports = { QuotaError, helper: function helper() {}, isProgram: require.main === module };`,

  'fonts/package.json': manifest({ dependencies: { registry: '1', versioned: '1' } }),
  'fonts/index.js': `${READS_ITS_FILE} exports.registry = require('registry'); exports.version = require('versioned');`,
  'fonts/data/text.txt': 'Helvetica',
  'fonts/node_modules/versioned/index.js': `module.exports = 'one';`,
  'versioned/index.js': `module.exports = String(__filename) && 'two';`,
  'registry/index.js': `module.exports = new Map();`,
  'old-fonts/index.js': `module.exports = require('fonts').text();`,
  'old-fonts/node_modules/fonts/index.js': READS_ITS_FILE,
  'old-fonts/node_modules/fonts/data/text.txt': 'Courier',
  '@scope/viewer/package.json': esm(),
  '@scope/viewer/index.js': `
    import { readFile } from 'node:fs/promises';
    export const text = await readFile(new URL('text.txt', import.meta.url), 'utf8');
    export const sawPolyfill = globalThis.polyfill;
    export const dirname = typeof __dirname;
    export let count = 0;
    export default () => ++count;`,
  '@scope/viewer/text.txt': 'A page',
  'icons/package.json': esm(),
  'icons/index.js': `export default new URL('star.svg', import.meta.url).pathname.split('/').at(-2);`,
  'theme/package.json': esm(),
  'theme/index.js': `export { default as folder } from 'icons';`,
  'locales/index.js': `exports.greet = (code) => require('./locale/' + code);`,
  'locales/locale/fr.js': `module.exports = 'salut';`,
  'umd/index.js': `(function (factory) { factory(require, exports); })(function (require, exports) { exports.part = require('./part'); });`,
  'umd/part.js': `module.exports = 'part';`,
  'self-testing/index.js': `exports.isDebugging = !module.parent;`,
  'wraps-self-testing/index.js': `exports.isDebugging = require('self-testing').isDebugging;`,
  'sloppy/index.js': `module.exports = () => { for (step = 0; step < 3; step++); return step; };`,
  'ancient/index.js': `with (Math) module.exports = max(010, 1);`,
  'logger/index.js': `
    const { Worker } = require('worker_threads');
    module.exports = (target) => new Promise((resolve, reject) =>
      new Worker(require.resolve('./worker'), { workerData: target }).once('message', resolve).once('error', reject));`,
  'logger/worker.js': `const { parentPort, workerData } = require('worker_threads'); parentPort.postMessage(require(workerData));`,
  'pretty/index.js': `module.exports = 'pretty';`,
  'required-by-hand/index.js': `module.exports = 'by hand';`,
  'in-worker/index.js': `module.exports = 'from a worker';`,
  'toolkit/package.json': esm(),
  'toolkit/index.js': `
    import { readFileSync } from 'node:fs';
    export { defineAgent } from 'a2a-cdk/runtime';
    export const help = readFileSync(new URL('help.md', import.meta.url), 'utf8');`,
  'toolkit/help.md': 'Help',
};

const OWN_FILES = {
  'package.json': manifest({ type: 'module', dependencies: { pretty: '1' } }),
  '.env': 'SECRET=1',
  'unread.txt': 'Nobody reads this.',
  'shared/terms.txt': 'Terms',
  'src/settings.json': '{ "limit": 3 }',
  'src/polyfill.js': `globalThis.polyfill = 'ready';`,
  'src/database.js': `export const sawPolyfill = globalThis.polyfill;`,
  'src/report.js': `export { sawPolyfill } from './database.js';`,
  'src/awaiting.js': `import './settled.js'; export const value = await Promise.resolve('awaited');`,
  'src/settled.js': `globalThis.settled = true;`,
  'src/Zoë prompts/system.md': 'Be brief.',
  'src/Zoë prompts/tones/warm.md': 'Be warm.',
  'src/Zoë prompts/legal.txt': 'No advice.',
  'src/Zoë prompts/index.js': `#!/usr/bin/env node
    import { existsSync, readFileSync } from 'node:fs';
    import { createRequire } from 'node:module';
    import path from 'node:path';
    import { fileURLToPath } from 'node:url';
    const require = createRequire(import.meta.url);
    const __dirname = path.dirname(fileURLToPath(import.meta.url));
    const text = (file) => readFileSync(file, 'utf8');
    const beside = (name) => text(path.join(import.meta.dirname, name));
    existsSync(path.join(__dirname, '../../.env'));
    export const read = (tone) => [
      text(new URL('system.md', import.meta.url)),
      text(\`\${__dirname}/tones/\${tone}.md\`),
      text(path.resolve(__dirname, '..', '..', 'shared', 'terms.txt')),
      text(new URL(import.meta.resolve('./system.md'))),
      beside('legal.txt'),
      require('../settings').limit,
      require('required-by-hand'),
      path.basename(import.meta.filename),
    ];`,
  'src/texts/read.js': `
    import { readFileSync } from 'node:fs';
    export const readBeside = (url, name) => readFileSync(new URL(name, url), 'utf8');`,
  'src/texts/handed.txt': 'Handed on',
  'src/texts/first.txt': 'First',
  'src/texts/second.txt': 'Second',
  'src/texts/index.js': `
    import { readBeside } from './read.js';
    export default readBeside(import.meta.url, 'handed.txt');`,
  'src/texts/scopes.js': `
    import { existsSync, readFileSync } from 'node:fs';
    export function first() { const file = import.meta.dirname + '/first.txt'; return existsSync(file) && readFileSync(file, 'utf8'); }
    export function second() { const file = import.meta.dirname + '/second.txt'; return existsSync(file) && readFileSync(file, 'utf8'); }`,
  'src/legacy/system.md': 'Be formal.',
  'src/legacy/index.cjs': `
    const { readFileSync } = require('node:fs');
    exports.texts = [require('node:path').join(__dirname, 'system.md'), require.resolve('./system.md')].map((file) => readFileSync(file, 'utf8'));
    exports.theme = require('theme');
    exports.condition = require('conditions');
    exports.runtime = require('a2a-cdk/runtime');`,
  'src/threads/index.js': `
    import { once } from 'node:events';
    import { Worker } from 'node:worker_threads';
    export const ask = async () => (await once(new Worker(new URL('./worker.js', import.meta.url)), 'message'))[0];`,
  'src/threads/worker.js': `import { parentPort } from 'node:worker_threads'; import { word } from './word.js'; parentPort.postMessage(word);`,
  'src/threads/word.js': `export { default as word } from 'in-worker';`,
  'src/agent.js': `
    import './polyfill.js';
    import './settled.js';
    import { sawPolyfill } from './database.js';
    import bump, * as viewer from '@scope/viewer';
    import { defineAgent } from 'a2a-cdk/runtime';
    import { read } from 'plain';
    import compiled from 'compiled';
    import twoBuilds from 'two-builds';
    import wrapsTwoBuilds from 'wraps-two-builds';
    import condition from 'conditions';
    import dialects from 'dialects';
    import names from 'names';
    import fonts, { text } from 'fonts';
    import oldFonts from 'old-fonts';
    import registry from 'registry';
    import versioned from 'versioned';
    import { greet } from 'locales';
    import umd from 'umd';
    import selfTesting from 'wraps-self-testing';
    import sloppy from 'sloppy';
    import ancient from 'ancient';
    import logger from 'logger';
    import * as toolkit from 'toolkit';
    import settings from './settings.json' with { type: 'json' };
    import * as prompts from './Zoë prompts/index.js';
    import handedOn from './texts/index.js';
    import { first, second } from './texts/scopes.js';
    import legacy from './legacy/index.cjs';
    import { ask } from './threads/index.js';

    const codeOf = async (work) => { try { await work(); } catch (error) { return error.code; } };
    const forThePage = () => { function inner() { const add = (n) => n + 1; return add(1); } return inner(); };
    const probes = {
      'named imports of CommonJS': () => read(),
      'a lazy import of CommonJS': async () => [globalThis.lazyLoads ?? 0, (await import('lazy')).read(), (await import('lazy')).default.read()],
      'the default export of compiled CommonJS': async () => [compiled.default, (await import('compiled')).default.default],
      'the main field': () => [twoBuilds(), wrapsTwoBuilds],
      'export conditions': () => [condition, legacy.condition],
      'optional packages': async () => [dialects.driver('plain'), dialects.fallback, await codeOf(() => dialects.driver('absent')), await codeOf(dialects.later)],
      'names': () => [new names.QuotaError().name, names.helper.name, forThePage.name],
      'a function sent as text': () => new Function('return (' + forThePage + ')()')(),
      'require.main and module.parent': () => [names.isProgram, selfTesting.isDebugging],
      "a package's own files": async () => [text(), viewer.text, (await import('fonts')).text(), (await import('@scope/viewer')).text],
      'two versions of a package': () => [oldFonts, fonts.version, versioned],
      'one copy of a shared dependency': () => fonts.registry === registry,
      'require of an ES module': () => legacy.theme.folder,
      'live bindings': () => [bump(), viewer.count],
      'no __dirname in an ES module': () => viewer.dirname,
      'computed and indirect require': () => [greet('fr'), umd.part],
      'code that is not strict': () => [sloppy(), ancient],
      'worker threads': async () => [await logger('pretty'), await ask()],
      'import order': async () => [sawPolyfill, viewer.sawPolyfill, (await import('./report.js')).sawPolyfill],
      'top-level await': async () => (await import('./awaiting.js')).value,
      'JSON': async () => [settings.limit, (await import('./settings.json', { with: { type: 'json' } })).default.limit],
      "the agent's own files": () => [...prompts.read(process.env.TONE ?? 'warm'), ...legacy.texts, handedOn, first(), second()],
      'one copy of the runtime': () => [toolkit.defineAgent === defineAgent, legacy.runtime.defineAgent === defineAgent, toolkit.help],
    };
    const results = {};
    for (const [name, probe] of Object.entries(probes)) {
      try { results[name] = await probe(); } catch (error) { results[name] = String(error); }
    }
    console.log(JSON.stringify(results));
    process.exit(0);
    export default defineAgent({ name: 'probe', description: 'Probes.', execute: () => 'ok' });`,
};

const mains = Object.keys(PACKAGES).filter((path) => path.endsWith('/index.js'));
const manifests = Object.fromEntries(
  mains.map((path) => [path.replace('index.js', 'package.json'), manifest()]),
);

export const PROJECT = {
  ...OWN_FILES,
  ...Object.fromEntries(
    Object.entries({ ...manifests, ...PACKAGES }).map(([path, text]) => [`node_modules/${path}`, text]),
  ),
};

export const EXPECTED = {
  'named imports of CommonJS': 'rows',
  'a lazy import of CommonJS': [0, 'lazy rows', 'lazy rows'],
  'the default export of compiled CommonJS': ['inner', 'inner'],
  'the main field': ['main', 'main'],
  'export conditions': ['import', 'require'],
  'optional packages': ['rows', 'MODULE_NOT_FOUND', 'MODULE_NOT_FOUND', 'ERR_MODULE_NOT_FOUND'],
  names: ['QuotaError', 'helper', 'forThePage'],
  'a function sent as text': 2,
  'require.main and module.parent': [false, false],
  "a package's own files": ['Helvetica', 'A page', 'Helvetica', 'A page'],
  'two versions of a package': ['Courier', 'one', 'two'],
  'one copy of a shared dependency': true,
  'require of an ES module': 'icons',
  'live bindings': [1, 1],
  'no __dirname in an ES module': 'undefined',
  'computed and indirect require': ['salut', 'part'],
  'code that is not strict': [3, 8],
  'worker threads': ['pretty', 'from a worker'],
  'import order': ['ready', 'ready', 'ready'],
  'top-level await': 'awaited',
  JSON: [3, 3],
  "the agent's own files": [
    ...['Be brief.', 'Be warm.', 'Terms', 'Be brief.', 'No advice.', 3, 'by hand', 'index.js'],
    ...['Be formal.', 'Be formal.', 'Handed on', 'First', 'Second'],
  ],
  'one copy of the runtime': [true, true, 'Help'],
};
