// The console's page imports packages that users do not install, so it ships as a bundle.
import { buildSync } from 'esbuild';

/** Returns the names of the packages whose code the bundle holds. */
export function buildConsolePage() {
  const { metafile } = buildSync({
    entryPoints: ['cli/console/page/main.ts'],
    outdir: 'dist/cli/console/page',
    bundle: true,
    format: 'esm',
    tsconfigRaw: {},
    metafile: true,
    logLevel: 'warning',
  });
  // A package that is nested in another is one of that one's dependencies, which the notices follow.
  const names = Object.keys(metafile.inputs).flatMap(
    (file) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file)?.[1] ?? [],
  );
  return [...new Set(names)];
}
