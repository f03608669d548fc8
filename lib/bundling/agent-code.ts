import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import * as esbuild from 'esbuild';
import { langchainProviders } from './survey/langchain-providers.ts';
import { resolvedAsBundled, codeLoader, type Imported, nodeBuildOptions } from './survey/agent-imports.ts';
import { type Package, packageOf, pathFrom, projectOf } from './inputs/installed-packages.ts';
import { withoutShebang } from './survey/needs-node.ts';
import * as standIns from './stand-ins.ts';
import type { Survey } from './survey/survey.ts';

/** Where things are when the code runs. A place is a URL, which may be relative to the bundle. */
export interface Destination {
  /** Whether a lazy import gets a file of its own. */
  readonly splitting: boolean;
  readonly sourceMap: boolean;
  /** What the source map's paths are relative to, if not the bundle. */
  readonly sourceRoot?: string;
  readonly banner?: string;
  placeOfModule(file: string): string;
  /** Undefined for a package that is left out. */
  placeInPackage(owner: Package, file: string): string | undefined;
  /** What the code imports in place of a module that it shares with the runtime. */
  sharedAs(imported: Imported & { file: string }, args: esbuild.OnResolveArgs): string;
}

export interface AgentCode {
  /** By name. `agent.js` is the entry. */
  readonly scripts: Map<string, string>;
  /** What loaders such as `file` put beside them. */
  readonly assets: Map<string, Uint8Array>;
  readonly exports: string[];
}

/** How the stand-ins keep Node's order of loading. Both hold paths from the project. */
interface LoadOrder {
  /** Lazily imported modules that are loaded by `require`. */
  readonly required: Set<string>;
  /** Unbundled ES modules that are loaded without an `await`. */
  readonly notAwaited: Set<string>;
}

const OWN_META = {
  'import.meta': '__a2aMeta',
  __dirname: '__a2aMeta.dirname',
  __filename: '__a2aMeta.filename',
  'require.resolve': '__a2aMeta.require.resolve',
};

/** Bundles the agent's own code and its packages, without the runtime, to behave as Node would run them. */
export async function buildAgentCode(survey: Survey, destination: Destination): Promise<AgentCode> {
  const base = nodeBuildOptions(survey.entry, survey.options);
  const order = {
    required: destination.splitting ? lazyModulesThatShare(survey) : new Set<string>(),
    notAwaited: new Set<string>(),
  };
  const build = (): Promise<esbuild.BuildResult<typeof base>> =>
    esbuild
      .build({
        ...base,
        define: { ...OWN_META, ...base.define },
        banner: { js: standIns.META_BANNER + (destination.banner ?? '') },
        splitting: destination.splitting,
        sourcemap: destination.sourceMap && 'inline',
        sourceRoot: destination.sourceRoot,
        sourcesContent: false,
        keepNames: true,
        plugins: [langchainProviders, linker(survey, destination, order)],
      })
      .catch((failure: Partial<esbuild.BuildFailure>) => {
        if (failure.errors?.filter((error) => relax(order, error)).length) return build();
        throw failure;
      });
  const { outputFiles, metafile } = await build();

  const code = { scripts: new Map<string, string>(), assets: new Map<string, Uint8Array>() };
  for (const { path, text, contents } of outputFiles) {
    const name = pathFrom(projectOf(survey.entry), path);
    if (name.endsWith('.js')) code.scripts.set(name, withStandaloneNames(text));
    else code.assets.set(name, contents);
  }
  return { ...code, exports: metafile.outputs['agent.js']!.exports };
}

/** What awaits at its top level cannot be required. If the `require` or the `await` is ours, this gives it up. */
function relax({ required, notAwaited }: LoadOrder, { text, location }: esbuild.Message): boolean {
  const [, lazy] = /^a2a:lazy:(.*)\.mjs$/.exec(location?.file ?? '') ?? [];
  if (lazy) return required.delete(lazy);
  const [, awaited] = /"a2a:loader:(.*)\.mjs" contains a top-level await/.exec(text) ?? [];
  return !!awaited && !notAwaited.has(awaited) && !!notAwaited.add(awaited);
}

/** esbuild keeps names through a helper, which a function sent as text to a browser or a worker would lack. */
function withStandaloneNames(code: string): string {
  return code.replaceAll(
    /(?<=^ *|\/\* @__PURE__ \*\/ )__name\(/gm,
    '((f,value)=>Object.defineProperties(f,{name:{value,configurable:!0}}))(',
  );
}

/** The lazily imported modules that reach one of the agent's own that the entry or another of them reaches. */
function lazyModulesThatShare({ entry, inputs }: Survey): Set<string> {
  const lazy = Object.values(inputs)
    .flatMap(({ imports }) => imports)
    .filter(({ kind, path }) => kind === 'dynamic-import' && inputs[path]?.format === 'esm')
    .map(({ path }) => path);
  const firstReachedFrom = new Map<string, string>();
  const sharing = new Set<string>();
  for (const start of new Set([pathFrom(projectOf(entry), entry), ...lazy])) {
    const reached = new Set([start]);
    for (const path of reached) {
      if (!inputs[path] || packageOf(resolve(projectOf(entry), path))) continue;
      const earlier = firstReachedFrom.get(path);
      if (earlier) sharing.add(earlier).add(start);
      else firstReachedFrom.set(path, start);
      for (const { kind, path: next } of inputs[path].imports)
        if (kind !== 'dynamic-import') reached.add(next);
    }
  }
  return new Set(lazy.filter((path) => sharing.has(path)));
}

/** What a module's test of whether it runs as a program needs, to say no. */
function notAProgram(source: string, isEsm: boolean): string {
  // TypeScript that is compiled to CommonJS has imports, and `module` too.
  if (isEsm) return /\brequire\.main [!=]==? module\b/.test(source) ? 'var module = {};' : '';
  return /\bmodule\.parent\b/.test(source) ? 'module.parent = {};' : '';
}

async function formatOf(file: string): Promise<'cjs' | 'esm' | undefined> {
  if (file.endsWith('.node')) return 'cjs';
  const { metafile } = await esbuild.build({
    entryPoints: [file],
    write: false,
    metafile: true,
    logLevel: 'silent',
  });
  return Object.values(metafile.inputs)[0]?.format;
}

/** The runtime's entry points have no `export *`, so this is all of their exports. */
async function exportsOf(file: string): Promise<string[]> {
  const { metafile } = await esbuild.build({
    entryPoints: [file],
    write: false,
    metafile: true,
    format: 'esm',
  });
  return Object.values(metafile.outputs)[0]!.exports;
}

function linker(survey: Survey, destination: Destination, order: LoadOrder): esbuild.Plugin {
  const project = projectOf(survey.entry);
  const sources = new Map<string, string>();
  const externals = new Set<string>();
  /** Returns what imports it. */
  const add = (name: string, source: string): string => {
    sources.set(name, source);
    return `${standIns.STAND_IN}:${name}`;
  };
  const resultFor = (specifier: string): esbuild.OnResolveResult => ({
    namespace: standIns.STAND_IN,
    path: specifier.slice(standIns.STAND_IN.length + 1),
  });

  async function standInFor(
    imported: Imported,
    args: esbuild.OnResolveArgs,
  ): Promise<esbuild.OnResolveResult | undefined> {
    const isLazy = args.kind === 'dynamic-import';
    if (imported.type === 'absent') return { external: true };
    if (imported.type === 'adapter' || imported.type === 'refused') return resolvedAsBundled(imported);

    const { file } = imported;
    // A package that ships as a folder must meet the same copy as the code that imports it.
    if (
      imported.type === 'runtime' ||
      (imported.type === 'shared' && !survey.unbundled.has(imported.package.root))
    ) {
      const path = destination.sharedAs(imported, args);
      if (imported.type === 'shared' || !imported.isEntry || args.kind !== 'import-statement')
        return { path, external: true, sideEffects: false };
      // With its names spelled out, a file that says `export *` of the tools does not use every one.
      externals.add(path);
      return resultFor(
        add(args.path, `export { ${(await exportsOf(file)).join()} } from ${JSON.stringify(path)};`),
      );
    }

    const name = pathFrom(project, file);
    // By the ending .mjs, the default export of CommonJS is all of its exports, as in Node.
    const lazy = (source: string): esbuild.OnResolveResult => resultFor(add(`lazy:${name}.mjs`, source));
    const isCode =
      codeLoader(file, survey.options) || (file.endsWith('.node') && !survey.options.loader?.['.node']);
    if (!isCode || args.with.type) return undefined;
    if (imported.type === 'own' || !survey.unbundled.has(imported.package.root)) {
      if (isLazy && order.required.has(name)) return lazy(standIns.lazyInOrder(`./${name}`));
      return isLazy && survey.inputs[name]?.format === 'cjs'
        ? lazy(standIns.lazyCommonJs(`./${name}`))
        : resolvedAsBundled(imported);
    }

    const place = destination.placeInPackage(imported.package, file);
    if (!place) return { external: true };
    if (args.kind === 'require-call' || (await formatOf(file)) !== 'esm') {
      const required = add(`require:${name}.cjs`, standIns.requiredFrom(place));
      return isLazy ? lazy(standIns.lazyCommonJs(required)) : resultFor(required);
    }
    if (isLazy) return lazy(standIns.lazyFrom(place));
    const holder = add(`holder:${name}.cjs`, 'module.exports = {};');
    const loader = add(`loader:${name}.mjs`, standIns.loadedInto(holder, place, !order.notAwaited.has(name)));
    return resultFor(add(`import:${name}.mjs`, standIns.exportedFrom(holder, loader)));
  }

  return {
    name: 'link',
    setup(build) {
      build.onResolve({ filter: /./ }, async (args) => {
        if (args.path.startsWith(`${standIns.STAND_IN}:`)) return resultFor(args.path);
        if (externals.has(args.path) && args.namespace === standIns.STAND_IN)
          return { external: true, sideEffects: false };
        const imported = args.namespace === standIns.STAND_IN ? undefined : await survey.follow(build, args);
        return imported && standInFor(imported, args);
      });
      build.onLoad({ filter: /./, namespace: standIns.STAND_IN }, ({ path }) => ({
        contents: sources.get(path),
        resolveDir: project,
      }));
      build.onLoad({ filter: /./, namespace: 'file' }, async ({ path, with: attributes }) => {
        if (!survey.located.get(path)?.isLocated || attributes.type) return undefined;
        const source = withoutShebang(await readFile(path, 'utf8'));
        const meta = standIns.metaAt(destination.placeOfModule(path));
        const isEsm = survey.inputs[pathFrom(project, path)]?.format === 'esm';
        return {
          contents: `var __a2aMeta = ${meta};${notAProgram(source, isEsm)}${source}`,
          loader: 'default',
        };
      });
    },
  };
}
