import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildAgentCode } from '../../lib/bundling/agent-code.ts';
import { packageOf, projectOf } from '../../lib/bundling/inputs/installed-packages.ts';
import type { AgentBundlingOptions } from '../../lib/bundling/inputs/options.ts';
import { type PackageScans, type Survey, surveyAgent } from '../../lib/bundling/survey/survey.ts';

/** Builds the agent into one module, which finds its files and packages where they are on this machine. */
export async function buildInPlace(
  entry: string,
  bundling: AgentBundlingOptions,
  scans: PackageScans,
): Promise<{ code: string; survey: Survey }> {
  const survey = await surveyAgent(entry, bundling, scans);
  const { scripts } = await buildAgentCode(survey, {
    splitting: false,
    sourceMap: true,
    sourceRoot: pathToFileURL(join(projectOf(entry), '/')).href,
    banner: `const require = process.getBuiltinModule('node:module').createRequire(${JSON.stringify(entry)});`,
    placeOfModule: (file) => pathToFileURL(readsBesideEntry(survey, file) ? entry : file).href,
    placeInPackage: (_, file) => pathToFileURL(file).href,
    sharedAs: ({ file }, { kind }) => (kind === 'require-call' ? file : pathToFileURL(file).href),
  });
  return { code: scripts.get('agent.js')!, survey };
}

/** A module that is written for `bundling.files` expects them beside the bundle, for which the entry stands. */
function readsBesideEntry({ entry, located }: Survey, file: string): boolean {
  const { paths, found } = located.get(file)!;
  const isOnlyBesideEntry = (path: string): boolean =>
    !path.startsWith('..') &&
    existsSync(join(dirname(entry), path)) &&
    !existsSync(join(dirname(file), path));
  return found.length === 0 && paths.some(isOnlyBesideEntry);
}

/** Makes CommonJS packages load afresh, as bundled ones do, so that nothing is registered with them twice. */
export function forgetPackages(roots: Set<string>): void {
  const { cache } = createRequire(import.meta.url);
  for (const file of Object.keys(cache)) {
    // Most addons cannot be loaded twice.
    if (roots.has(packageOf(file)?.root ?? '') && !file.endsWith('.node')) delete cache[file];
  }
}
