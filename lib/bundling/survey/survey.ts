import { existsSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { build, type Metafile, type OnResolveArgs, type Plugin } from 'esbuild';
import {
  resolvedAsBundled,
  codeLoader,
  type Follow,
  importFollower,
  nodeBuildOptions,
} from './agent-imports.ts';
import { langchainProviders } from './langchain-providers.ts';
import { secondCopies } from '../frameworks/second-copies.ts';
import { isAdapterCode, UsedFrameworks } from '../frameworks/used-frameworks.ts';
import {
  declaredNames,
  findPackage,
  isListed,
  manifestIn,
  type Need,
  needsOf,
  type Package,
  packageOf,
  projectOf,
  requires,
} from '../inputs/installed-packages.ts';
import type { ModuleReach } from './module-reach.ts';
import { MAY_LOCATE_ITSELF, needsNode } from './needs-node.ts';
import type { AgentBundlingOptions } from '../inputs/options.ts';

/** What must be known of an agent's code before it can be bundled. Paths are absolute. */
export interface Survey {
  readonly entry: string;
  readonly options: AgentBundlingOptions;
  /** The roots of the packages that Node must load from their folders, and of all that those depend on. */
  readonly unbundled: Set<string>;
  /** Those of them that the bundle imports, or that are loaded by name. */
  readonly used: Need[];
  readonly needsOf: (dependent: Package) => Need[];
  /** The bundled modules that ask where they are. */
  readonly located: Map<string, ModuleReach>;
  readonly inputs: Metafile['inputs'];
  readonly follow: Follow;
  readonly warnings: string[];
}

/** What reading the packages' files has shown. A later survey of the same agent may start from it. */
export class PackageScans {
  readonly scanned = new Set<string>();
  /** Packages with a file that needs Node, by root. */
  readonly needNode = new Map<string, Package>();
  /** Roots of packages that Node could not load on Lambda: they are written for a bundler, or import the runtime. */
  readonly needBundling = new Set<string>();
  /** The names that each package imports, declared or not. */
  readonly imports = new Map<string, Set<string>>();
}

/** Builds the agent's code, without running it, until it finds no more packages that need their folders. */
export async function surveyAgent(
  entry: string,
  options: AgentBundlingOptions,
  scans = new PackageScans(),
): Promise<Survey> {
  const findings = new Findings(entry, options, scans);
  for (const name of options.nodeModules ?? []) {
    const found = findPackage(name, dirname(entry));
    if (!found)
      throw new Error(
        `'bundling.nodeModules' names ${name}, which is not installed; run "npm install ${name}".`,
      );
    findings.named.set(found.root, { ...found, optional: false });
  }

  for (;;) {
    const unbundled = findings.unbundled();
    const imported: Need[] = [];
    const result = build({
      ...nodeBuildOptions(entry, options),
      plugins: [langchainProviders, observer(findings, unbundled, imported)],
    });
    // A package that fails to build may be one that is not bundled next time.
    await result.catch(() => {});
    if (findings.differFrom(unbundled)) continue;
    const { inputs } = (await result).metafile;
    const located = await readOwnModules(inputs, findings, unbundled.size > 0);
    if (findings.differFrom(unbundled)) continue;
    // pdf-parse, for one, requires the canvas that its PDF.js can in general do without.
    const bundled = new Set(
      Object.keys(inputs).flatMap((path) => packageOf(resolve(projectOf(entry), path))?.root ?? []),
    );
    const manifests = [...bundled].map(manifestIn);
    const insist = (need: Need): Need =>
      need.optional && manifests.some((each) => requires(each, need.name))
        ? { ...need, optional: false }
        : need;
    const used = [
      ...findings.named.values(),
      ...imported.sort((a, b) => a.root.length - b.root.length || (a.root < b.root ? -1 : 1)),
    ];
    return {
      entry,
      options,
      unbundled,
      used,
      located,
      inputs,
      follow: findings.follow,
      warnings: secondCopies(findings.frameworks.adapters, projectOf(entry), inputs, unbundled),
      needsOf: (each) => findings.needsOf(each).map(insist),
    };
  }
}

class Findings {
  readonly entry: string;
  readonly options: AgentBundlingOptions;
  /** Packages that are loaded by name, with no import to follow. */
  readonly named = new Map<string, Need>();
  readonly scans: PackageScans;
  readonly frameworks: UsedFrameworks;
  readonly follow: Follow;
  readonly #needs = new Map<string, Need[]>();

  constructor(entry: string, options: AgentBundlingOptions, scans: PackageScans) {
    this.scans = scans;
    this.entry = entry;
    this.options = options;
    this.frameworks = new UsedFrameworks(options.externalModules);
    this.follow = importFollower(this.frameworks);
  }

  addImport(dependent: Package, name: string): void {
    this.scans.imports.set(
      dependent.root,
      (this.scans.imports.get(dependent.root) ?? new Set<string>()).add(name),
    );
    this.#needs.delete(dependent.root);
  }

  needsOf(dependent: Package): Need[] {
    const needs =
      this.#needs.get(dependent.root) ??
      needsOf(dependent, this.scans.imports.get(dependent.root)).filter(({ name }) => !this.isExternal(name));
    this.#needs.set(dependent.root, needs);
    return needs;
  }

  isExternal(name: string): boolean {
    return isListed(this.options.externalModules ?? [], name);
  }

  /** Whether a file is bundled whatever it does, as the agent's own are. */
  isOwn(file: string): boolean {
    const owner = packageOf(file);
    return !owner || this.scans.needNode.has(owner.root);
  }

  unbundled(): Set<string> {
    const isInline = ({ name }: Package): boolean => isListed(this.options.inlineModules ?? [], name);
    const packages = [...this.scans.needNode.values(), ...this.named.values()]
      .filter((each) => !isInline(each))
      .map((each) => this.#withDependencies(each))
      .filter((family) => !family.some(({ root }) => this.scans.needBundling.has(root)))
      .flat();
    return new Set(packages.filter((each) => !isInline(each)).map(({ root }) => root));
  }

  differFrom(earlier: Set<string>): boolean {
    const now = this.unbundled();
    return now.size !== earlier.size || [...now].some((root) => !earlier.has(root));
  }

  #withDependencies(first: Package): Package[] {
    const family = new Map([[first.root, first]]);
    for (const member of family.values())
      for (const need of this.needsOf(member)) family.set(need.root, need);
    return [...family.values()];
  }
}

/** Only a bundler completes the path of an `import`. */
function lacksEnding({ kind, path, resolveDir }: OnResolveArgs): boolean {
  if (kind !== 'import-statement' || !/^\.\.?\//.test(path)) return false;
  return !statSync(join(resolveDir, path), { throwIfNoEntry: false })?.isFile();
}

function observer(findings: Findings, unbundled: Set<string>, used: Need[]): Plugin {
  const { options } = findings;
  // Half of all packages read NODE_ENV, and none needs it.
  const defined = Object.keys(options.define ?? {}).filter((name) => name !== 'process.env.NODE_ENV');
  return {
    name: 'survey',
    setup(builder) {
      builder.onResolve({ filter: /./ }, async (args) => {
        const dependent = packageOf(args.importer);
        if (dependent && lacksEnding(args)) findings.scans.needBundling.add(dependent.root);
        const imported = await findings.follow(builder, args);
        if (!imported) return undefined;
        if ((imported.type === 'runtime' || imported.type === 'adapter') && dependent)
          findings.scans.needBundling.add(dependent.root);
        if (imported.type === 'runtime' || imported.type === 'absent') return { external: true };
        if (!('package' in imported)) return resolvedAsBundled(imported);

        const { name, root } = imported.package;
        if (dependent && dependent.root !== root && !findings.scans.imports.get(dependent.root)?.has(name))
          findings.addImport(dependent, name);
        if (imported.type === 'shared' && !unbundled.has(root)) return { external: true };
        const isAddon = imported.file.endsWith('.node') && !options.loader?.['.node'];
        if (isAddon) findings.scans.needNode.set(root, imported.package);
        if (!unbundled.has(root) || !(isAddon || codeLoader(imported.file, options)))
          return resolvedAsBundled(imported);
        const optional =
          args.kind !== 'import-statement' && !!dependent && !requires(manifestIn(dependent.root), name);
        used.push({ name, root, optional });
        return { external: true };
      });

      builder.onLoad({ filter: /[\\/]node_modules[\\/]/, namespace: 'file' }, async ({ path }) => {
        const owner = packageOf(path);
        const loader = codeLoader(path, options);
        if (!owner || !loader || findings.scans.scanned.has(path)) return undefined;
        findings.scans.scanned.add(path);
        if (loader !== 'js' || path === findings.entry || owner.name === 'a2a-cdk') {
          findings.scans.needBundling.add(owner.root);
          findings.scans.needNode.set(owner.root, owner);
        }
        const source = await readFile(path, 'utf8');
        if (defined.some((name) => source.includes(name))) findings.scans.needBundling.add(owner.root);
        if (findings.scans.needNode.has(owner.root)) return undefined;
        // An addon may be found from its caller's stack trace, which leaves no sign in the source.
        if (existsSync(join(owner.root, 'binding.gyp')) || (await needsNode(source)))
          findings.scans.needNode.set(owner.root, owner);
        return undefined;
      });
    },
  };
}

/** Finds what the agent's own modules reach at run time, and adds the packages among it to the findings. */
async function readOwnModules(
  inputs: Metafile['inputs'],
  findings: Findings,
  hasUnbundled: boolean,
): Promise<Map<string, ModuleReach>> {
  const { entry, options } = findings;
  const files = Object.entries(inputs)
    .filter(([, input]) => !input.with)
    .map(([path]) => resolve(projectOf(entry), path))
    .filter((file) => codeLoader(file, options) && findings.isOwn(file) && existsSync(file))
    .filter((file) => !isAdapterCode(file))
    .sort();
  const reaches = new Map<string, ModuleReach>();
  for (const file of files) {
    const source = await readFile(file, 'utf8');
    if (!hasUnbundled && !MAY_LOCATE_ITSELF.test(source)) continue;
    const { reachOf } = await import('./module-reach.ts');
    reaches.set(file, await reachOf(file, source, options));
  }

  const loadsByName = hasUnbundled || [...reaches.values()].some((reach) => reach.loadsByName);
  for (const [file, { packages, strings }] of reaches) {
    // As in `pino({ transport: { target: 'pino-pretty' } })`.
    const { dependencies } = manifestIn(projectOf(file));
    const declared = new Set(loadsByName ? declaredNames({ dependencies }) : []);
    for (const name of [...packages, ...strings.filter((each) => declared.has(each))]) {
      const found =
        name === 'a2a-cdk' || findings.isExternal(name) ? undefined : findPackage(name, dirname(file));
      if (found && !findings.named.has(found.root))
        findings.named.set(found.root, { ...found, optional: true });
    }
  }
  return new Map([...reaches].filter(([, reach]) => reach.isLocated || reach.loadsByName));
}
