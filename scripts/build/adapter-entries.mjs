// Writes the entry points by which Node itself loads an adapter. They check the framework's version first: a static
// import of one that is missing or too old would fail before any code ran, with no word of what to install.
import { mkdirSync, writeFileSync } from 'node:fs';
import { buildSync } from 'esbuild';

const CHECK = '../lib/bundling/frameworks/frameworks.js';

export async function writeAdapterEntries() {
  const { ADAPTERS } = await import('../../dist/lib/bundling/frameworks/frameworks.js');
  mkdirSync('dist/entries');
  for (const adapter of ADAPTERS) {
    const module = `lambda/adapters/${adapter}/index.js`;
    const options = {
      entryPoints: [`dist/${module}`],
      platform: 'node',
      tsconfigRaw: {},
      logLevel: 'warning',
    };
    const { metafile } = buildSync({ ...options, format: 'esm', write: false, metafile: true });
    const names = Object.values(metafile.outputs)[0].exports;
    const lines = [
      `import { assertInstalled } from '${CHECK}';`,
      `assertInstalled('${adapter}', import.meta.dirname);`,
      `export const { ${names.join(', ')} } = await import('../${module}');`,
    ];
    writeFileSync(`dist/entries/${adapter}.js`, `${lines.join('\n')}\n`);

    // CommonJS code gets a framework's CommonJS build, where it has one, and so must its adapter.
    buildSync({
      ...options,
      outfile: `dist/entries/${adapter}.cjs`,
      bundle: true,
      packages: 'external',
      format: 'cjs',
      target: 'node22',
      banner: { js: `"use strict";\nrequire('${CHECK}').assertInstalled('${adapter}', __dirname);` },
    });
  }
}
