import { existsSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { type AnyNode, parse } from 'acorn';
import { fullAncestor } from 'acorn-walk';
import { transform } from 'esbuild';
import { codeLoader } from './agent-imports.ts';
import { packageName } from '../inputs/installed-packages.ts';
import type { AgentBundlingOptions } from '../inputs/options.ts';
import { evaluator, type InitializerOf, initializersIn, META, nameOf, OWN, UNKNOWN } from './path-values.ts';
import { reachedFrom } from './reached-files.ts';

/** What one of the agent's modules may open or load at run time, as far as its source shows. */
export interface ModuleReach {
  /** Whether it asks where it is. */
  readonly isLocated: boolean;
  /** Whether it loads a module that the bundler cannot see. */
  readonly loadsByName: boolean;
  /** The paths that it builds from its own, relative to its folder. Each ends before its first unknown part. */
  readonly paths: string[];
  /** The files and folders that exist there. */
  readonly found: string[];
  readonly packages: string[];
  /** Whether a script among those files imports the runtime, which is not there to be found. */
  readonly needsRuntime: boolean;
  readonly strings: string[];
}

const MARKERS = {
  'import.meta': META,
  'import.meta.main': 'false',
  __dirname: `${META}.dirname`,
  __filename: `${META}.filename`,
  'require.resolve': `${META}.resolve`,
  'require.main': `${META}.main`,
  'module.parent': `${META}.parent`,
  require: '__a2aRequire',
};

export async function reachOf(
  file: string,
  source: string,
  options: AgentBundlingOptions,
): Promise<ModuleReach> {
  const { code } = await transform(source, {
    loader: codeLoader(file, options),
    define: { ...MARKERS, ...options.define },
    // Leaves only syntax that the parser knows, and no branch that the bundle drops.
    target: 'es2022',
    minifySyntax: true,
    // Only that kind of decorator may stand on a parameter.
    tsconfigRaw: { compilerOptions: { experimentalDecorators: /[(,]\s*@\w/.test(source) } },
  });
  const tree = parse(code, {
    ecmaVersion: 'latest',
    allowImportExportEverywhere: true,
    allowAwaitOutsideFunction: true,
    allowReturnOutsideFunction: true,
  });
  const initializerOf = initializersIn(tree);
  const valueOf = evaluator(file, initializerOf);

  const patterns = new Set<string>();
  const specifiers = new Set<string>();
  const strings = new Set<string>();
  let loadsByName = false;
  fullAncestor(tree, (node, _, ancestors) => {
    const [parent, , declarer] = ancestors.slice(-4, -1).reverse() as (AnyNode | undefined)[];
    if (!parent) return;
    if (node.type === 'Literal' && typeof node.value === 'string' && !isStaticImport(parent))
      strings.add(node.value);
    const loaded = loadedBy(node, initializerOf);
    if (loaded) {
      loadsByName = true;
      specifiers.add(valueOf(loaded));
    }
    // Only a whole path counts. A variable's counts where it is used, unless that is in another module.
    const isPart =
      valueOf(parent).startsWith(OWN) ||
      (parent.type === 'MemberExpression' && nameOf(node) === META) ||
      (parent.type === 'VariableDeclarator' &&
        parent.id.type === 'Identifier' &&
        declarer?.type !== 'ExportNamedDeclaration') ||
      nameOf(parent) === 'createRequire' ||
      // As in the test of whether it runs as a program.
      (parent.type === 'BinaryExpression' && /^[!=]==?$/.test(parent.operator));
    const exported = node.type === 'ExportNamedDeclaration' ? node.specifiers.map(({ local }) => local) : [];
    for (const value of (isPart ? [] : [node, ...exported]).map(valueOf)) {
      if (!value.startsWith(OWN)) continue;
      // A module that hands its own place on, as in `read(import.meta.url, 'a.md')`, may read anything beside it.
      const isHandedOn = [file, dirname(file)].includes(value.slice(1));
      patterns.add(isHandedOn ? join(dirname(file), UNKNOWN) : value.slice(1));
    }
  });

  const packages = new Set<string>();
  for (const specifier of specifiers) {
    if (/^\.\.?\//.test(specifier)) patterns.add(join(dirname(file), withExtension(file, specifier)));
    else if (/^[@\w]/.test(specifier) && !isBuiltin(specifier) && !packageName(specifier).includes(UNKNOWN))
      packages.add(packageName(specifier));
  }
  const reached = await reachedFrom(file, [...patterns], [...strings], loadsByName);
  return {
    isLocated: code.includes(META),
    loadsByName,
    paths: [...patterns].map((pattern) => relative(dirname(file), pattern.split(UNKNOWN)[0]!)),
    found: reached.files,
    packages: [...packages, ...reached.packages],
    needsRuntime: loadsByName && reached.packages.includes('a2a-cdk'),
    strings: [...strings],
  };
}

function isStaticImport(node: AnyNode): boolean {
  return 'source' in node || (node.type === 'CallExpression' && nameOf(node) === '__a2aRequire');
}

/** The name of the module that this expression loads or resolves, if the bundler does not follow it. */
function loadedBy(node: AnyNode, initializerOf: InitializerOf): AnyNode | undefined {
  if (node.type === 'ImportExpression') return node.source.type === 'Literal' ? undefined : node.source;
  if (node.type !== 'CallExpression') return undefined;
  const [name] = node.arguments;
  const { callee } = node;
  const loader = callee.type === 'MemberExpression' && nameOf(callee) === 'resolve' ? callee.object : callee;
  if (loader.type === 'Identifier' && loader.name === '__a2aRequire')
    return name?.type === 'Literal' ? undefined : name;
  const origin = (loader.type === 'Identifier' && initializerOf(loader)) || loader;
  const isMade = origin.type === 'CallExpression' && nameOf(origin) === 'createRequire';
  return isMade || nameOf(origin) === META ? name : undefined;
}

/** `require` tries these endings. */
function withExtension(file: string, specifier: string): string {
  if (specifier.includes(UNKNOWN)) return specifier;
  return (
    specifier + (['.js', '.json'].find((ending) => existsSync(join(dirname(file), specifier + ending))) ?? '')
  );
}
