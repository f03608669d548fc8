import { dirname, join, posix } from 'node:path';
import { isWithin, pathFrom, projectOf, upFrom } from '../inputs/installed-packages.ts';
import { filesAt, isPrivate } from '../inputs/list-files.ts';
import type { ModuleReach } from '../survey/module-reach.ts';
import type { Survey } from '../survey/survey.ts';

export const MAIN_FILE = 'index.mjs';

export interface ModuleLayout {
  /** The path in the bundle that each module is told it has. */
  readonly paths: Map<string, string>;
  /** The source of each file that they read, by its path in the bundle. */
  readonly files: Map<string, string>;
  readonly warnings: string[];
}

/** Puts the files that the agent's own modules read where those will look: the bundle mirrors the project. */
export function layOutModules({ entry, located, options }: Survey): ModuleLayout {
  const targets = Object.keys(options.files ?? {}).map((target) =>
    posix.join('/', target.replaceAll('\\', '/')),
  );
  const atTop = new Set(
    [...located].filter(([, reach]) => mayReadTargets(reach, targets)).map(([file]) => file),
  );
  const mirrored = [...located].flatMap(([file, { found }]) => (atTop.has(file) ? [] : [file, ...found]));
  const top = upFrom(projectOf(entry)).find((folder) => mirrored.every((path) => isWithin(folder, path)));
  if (!top) throw new Error('The agent reads files on more than one drive; move them to one.');

  const paths = new Map<string, string>();
  const files = new Map<string, string>();
  const warnings: string[] = [];
  for (const [module, { found, needsRuntime }] of located) {
    if (needsRuntime)
      warnings.push(
        `${module} seems to load scripts by their paths, and one of those imports a2a-cdk, which only bundled code can. Import them by name, or as in import(\`./tools/\${name}.ts\`).`,
      );
    const path = atTop.has(module) ? MAIN_FILE : pathFrom(top, module);
    paths.set(module, path);
    for (const file of found.flatMap((each) => filesAt(each, isPrivate))) {
      const target = posix.join(path, '..', pathFrom(dirname(module), file));
      const isGiven = targets.some((given) => given !== '/' && isWithin(given, `/${target}`));
      if (isGiven || target.startsWith('../')) continue;
      // Lambda looks for its handler under these names.
      if (/^index(\.m?js)?$/.test(target) || (files.get(target) ?? file) !== file)
        warnings.push(
          `${file} is left out, though ${module} seems to read it: ${target} is taken in the bundle. Rename it.`,
        );
      else files.set(target, file);
    }
  }
  const looksUp = (module: string): boolean =>
    located.get(module)!.paths.some((path) => path.startsWith('..'));
  for (const module of [...atTop].filter(looksUp))
    warnings.push(
      `${module} may read 'bundling.files', so it is placed beside them, and the files that it reads above its own folder are left out. Read those in another module, or list them in 'bundling.files' too.`,
    );
  return { paths, files, warnings };
}

/** `bundling.files` lie beside the bundle's main file, so a module that may be reading one is told it is that file. */
function mayReadTargets({ paths }: ModuleReach, targets: string[]): boolean {
  if (paths.length === 0) return targets.length > 0;
  return paths
    .filter((path) => !path.startsWith('..'))
    .map((path) => join('/', path))
    .some((path) => targets.some((target) => join(target).startsWith(path) || isWithin(target, path)));
}
