// Builds dist/. `npm ci` and a git install run this, so it must work on Node 20.
import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { writeAdapterEntries } from './build/adapter-entries.mjs';
import { buildBrowserClient } from './build/browser-client.mjs';
import { bundlePackages } from './build/bundle-packages.mjs';
import { buildConsolePage } from './build/console-page.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
rmSync('dist', { recursive: true, force: true });

const tsc = ['node_modules/typescript/bin/tsc', '--project', 'tsconfig.build.json'];
if (spawnSync(process.execPath, tsc, { stdio: ['ignore', 2, 2] }).status !== 0) process.exit(1);
chmodSync('dist/bin/a2a-cdk.js', 0o755);

function copy(from, to, wanted) {
  cpSync(from, to, { recursive: true, filter: (path) => statSync(path).isDirectory() || wanted(path) });
}
for (const folder of ['cli', 'lambda']) copy(folder, `dist/${folder}`, (path) => !path.endsWith('.ts'));

await bundlePackages(buildConsolePage());
await writeAdapterEntries();
await buildBrowserClient('dist/browser');

// The Jest that `cdk init` sets up cannot load ES modules, so the constructs ship as CommonJS too.
buildSync({
  entryPoints: ['lib/index.ts'],
  outfile: 'dist/cjs/index.js',
  bundle: true,
  packages: 'external',
  format: 'cjs',
  platform: 'node',
  target: 'node20',
  define: {
    'import.meta.dirname': '__dirname',
    'import.meta.filename': '__filename',
    'import.meta.url': 'importMetaUrl',
  },
  banner: { js: `"use strict";\nconst importMetaUrl = require('node:url').pathToFileURL(__filename).href;` },
  logLevel: 'warning',
});
// The same declarations, under a package.json that makes TypeScript read them as CommonJS.
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
for (const folder of ['lambda', 'lib']) {
  copy(`dist/${folder}`, `dist/cjs/types/${folder}`, (path) => path.endsWith('.d.ts'));
}
