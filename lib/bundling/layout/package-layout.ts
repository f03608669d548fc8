import { basename, join, posix } from 'node:path';
import {
  isListed,
  manifestIn,
  type Need,
  type Package,
  packageOf,
  pathFrom,
} from '../inputs/installed-packages.ts';
import { filesAt, isPrivate } from '../inputs/list-files.ts';
import { type Cpu, isForLambda, nativeProblem } from './native-code.ts';
import type { Survey } from '../survey/survey.ts';

/** What node-gyp leaves beside an addon. It is large, and names the folders of the machine that built it. */
const BUILD_LEFTOVERS = /^build\/(Makefile|config\.gypi|.*\.(mk|Makefile)|\w+\/(\.deps|obj|obj\.target))$/;

export interface PackageLayout {
  /** The folder in the bundle from which it loads each package, by root. */
  readonly folders: Map<string, string>;
  /** The source of each file, by its path in the bundle. */
  readonly files: Map<string, string>;
  readonly warnings: string[];
}

/** Arranges the packages that are not bundled so that each finds the versions that it finds in the project. */
export function layOutPackages(survey: Survey, cpu: Cpu): PackageLayout {
  const { externalModules = [], loader, sourceMap } = survey.options;
  const contents = once(({ root }) =>
    filesAt(
      root,
      (path) =>
        pathFrom(root, path) === 'node_modules' ||
        // A package that is linked from the workspace is a working folder, not what npm would publish.
        (isPrivate(path) && !packageOf(join(root, 'package.json'))) ||
        BUILD_LEFTOVERS.test(pathFrom(root, path)) ||
        (!sourceMap && /\.[cm]?[jt]s\.map$/.test(path)),
    ),
  );
  const isAddon = (file: string): boolean =>
    file.endsWith('.node') && !loader?.['.node'] && !isListed(externalModules, basename(file));
  const problemOf: (each: Package) => string | undefined = once((each) => {
    const own = nativeProblem(each, contents(each).filter(isAddon), cpu);
    const unmet = survey.needsOf(each).find((need) => !need.optional && problemOf(need));
    return own ?? (unmet && `${each.name} needs ${unmet.name}. ${problemOf(unmet)}`);
  });

  const problems = new Set<string>();
  const warnings = new Set<string>();
  const fits = (need: Need): boolean => {
    const problem = problemOf(need);
    if (!problem) return true;
    if (!need.optional) problems.add(problem);
    else if (isForLambda(manifestIn(need.root), cpu))
      warnings.add(`The optional package ${need.name} is left out. ${problem}`);
    return false;
  };

  const placed = new Map<string, Package>();
  const folders = new Map<string, string>();
  const place = (folder: string, each: Package): void => {
    placed.set(folder, each);
    if (!folders.has(each.root)) folders.set(each.root, folder);
  };
  for (const need of survey.used.filter(fits)) {
    if (folders.has(need.root)) continue;
    const top = `node_modules/${need.name}`;
    place(placed.has(top) ? `node_modules/.other/${placed.size}/${top}` : top, need);
  }
  // Breadth first, so that no package is put where it would hide one that has been counted on.
  for (const [folder, dependent] of placed) {
    const above = folder.split('/').map((_, at, parts) => parts.slice(0, parts.length - at).join('/'));
    for (const need of survey.needsOf(dependent).filter(fits)) {
      const top = `node_modules/${need.name}`;
      const seen = [...above, ''].map((each) => placed.get(posix.join(each, top))).find(Boolean);
      // Versions that need each other in a ring would nest for ever.
      const isRing = above.filter((each) => placed.get(each)?.root === need.root).length > 1;
      if (seen?.root !== need.root && !isRing) place(seen ? `${folder}/${top}` : top, need);
    }
  }
  if (problems.size > 0) throw new Error([...problems].join('\n'));

  const files = [...placed].flatMap(([folder, each]) =>
    contents(each).map((file) => [`${folder}/${pathFrom(each.root, file)}`, file] as const),
  );
  return { folders, files: new Map(files), warnings: [...warnings] };
}

/** Works each answer out once. A package that is asked about while that goes on gives undefined. */
function once<T>(work: (each: Package) => T): (each: Package) => T {
  const answers = new Map<string, T | undefined>();
  return (each) => {
    if (!answers.has(each.root)) answers.set(each.root, undefined).set(each.root, work(each));
    return answers.get(each.root) as T;
  };
}
