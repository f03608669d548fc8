import { join } from 'node:path';
import type { ImportKind, OnResolveArgs } from 'esbuild';
import {
  declaredNames,
  isListed,
  isWithin,
  manifestIn,
  type Package,
  packageName,
} from '../inputs/installed-packages.ts';
import { codeRoot } from '../inputs/package-files.ts';
import { type Adapter, ADAPTERS, findFramework, installProblem, packagesOf } from './frameworks.ts';

/** Where an import is looked up, and by which of a package's conditions. */
export interface Origin {
  readonly importer: string;
  readonly resolveDir: string;
  readonly kind: ImportKind;
}

export function isAdapterCode(file: string): boolean {
  return isWithin(join(codeRoot(), 'lambda/adapters'), file);
}

/**
 * Gives each adapter the agent's copy of its framework. Looked up from the adapter's own file, that would be
 * another copy wherever a2a-cdk is linked, or is shared by the projects of a workspace.
 */
export class UsedFrameworks {
  readonly #externalModules: string[];
  readonly #uses = new Map<Adapter, { origin: Origin; packages: Package[] }>();

  constructor(externalModules: string[] = []) {
    this.#externalModules = externalModules;
  }

  get adapters(): Adapter[] {
    return ADAPTERS.filter((adapter) => this.#uses.has(adapter));
  }

  /** Notes a module's import of an adapter. Returns why that cannot work, if it cannot. */
  add(adapter: Adapter, { importer, resolveDir, kind }: OnResolveArgs): string | undefined {
    const names = packagesOf(adapter);
    const external = names.filter((name) => isListed(this.#externalModules, name));
    const left = names.filter((name) => !external.includes(name));
    if (external.includes(names[0]) && left.length > 0)
      return `${names[0]} is external, and would not use the bundle's copy of ${left.join(' and ')}. Make that external too.`;

    const packages = findFramework(adapter, resolveDir).filter(({ name }) => left.includes(name));
    const problem = installProblem(adapter, packages, external);
    if (problem) return problem;

    const earlier = this.#uses.get(adapter);
    if (!earlier) this.#uses.set(adapter, { origin: { importer, resolveDir, kind }, packages });
    else if (earlier.packages[0]?.root !== packages[0]?.root) {
      const [one, other] = [earlier.origin.importer, importer].sort();
      return `${one} and ${other} import a2a-cdk/${adapter}, but have different copies of ${names[0]}. Give them the same version, and run "npm dedupe".`;
    }
    return undefined;
  }

  /** Undefined unless this is an adapter's import of its framework, or of a package that the framework uses. */
  originOf({ path, importer, kind }: OnResolveArgs): Origin | undefined {
    const adapter = this.adapters.find((each) =>
      isWithin(join(codeRoot(), 'lambda/adapters', each), importer),
    );
    const { origin, packages: [framework] = [] } = (adapter && this.#uses.get(adapter)) ?? {};
    if (!origin || !framework) return undefined;
    // A package with two builds gives `require` the other one, which is as much a second copy.
    const asAgent = origin.kind === 'require-call' ? origin.kind : kind;
    const name = packageName(path);
    if (name === framework.name) return { ...origin, kind: asAgent };
    if (!declaredNames(manifestIn(framework.root)).includes(name)) return undefined;
    return { importer: join(framework.root, 'package.json'), resolveDir: framework.root, kind: asAgent };
  }
}
