import { join, posix, resolve } from 'node:path';
import { build, type Metafile, type OutputFile, type Plugin } from 'esbuild';
import type { AgentCode, Destination } from './agent-code.ts';
import { pathFrom } from './inputs/installed-packages.ts';
import { MAIN_FILE } from './layout/module-layout.ts';
import { codeOfUnusedOptions, optionalCode, stillOptional } from './optional-code.ts';
import type { BundleSettings, StackFeatures } from './inputs/options.ts';
import { codeRoot } from './inputs/package-files.ts';
import { sdkSchemas } from './sdk-schemas.ts';
import { sdkVersions } from './sdk-versions.ts';

/** Its layout matters at run time, so it ships as a folder. */
export const BROWSER_PACKAGE = 'playwright-core';

const SHARED = 'a2a-shared:';
const AGENT = 'agent';

// CommonJS code expects it.
const BANNER =
  "import{createRequire as __a2aRequire}from'node:module';const require=__a2aRequire(import.meta.url);";

type Output = Metafile['outputs'][string];

export interface HandlersBundle {
  /** By name. */
  readonly files: Map<string, Uint8Array>;
  /** The absolute paths of the modules that have code in it. */
  readonly inputs: string[];
  readonly usesBrowser: boolean;
}

/** Says what to import and from where, for the handlers' build to look up in its own way. */
export const sharedAs: Destination['sharedAs'] = (imported, { path }) =>
  imported.type === 'shared'
    ? `${SHARED}${pathFrom(codeRoot(), imported.package.root)}|${path}`
    : `${SHARED}.|./${pathFrom(codeRoot(), imported.file)}`;

/** Bundles the agent's code with the runtime and our handlers. */
export async function bundleHandlers(
  agent: AgentCode,
  settings: BundleSettings,
  hasOutsideCode: boolean,
): Promise<HandlersBundle> {
  const unused = codeOfUnusedOptions(agent, hasOutsideCode);
  let built = await buildWithout([...optionalCode(), ...unused], agent, settings);
  const leftOut = stillOptional([...built.outputs.values()]);
  if (leftOut) built = await buildWithout([...leftOut, ...unused], agent, settings);
  // What that build added may lack something in its turn.
  if (leftOut?.length && stillOptional([...built.outputs.values()]))
    built = await buildWithout(unused, agent, settings);
  const outputs = [...built.outputs.values()];
  const files = built.outputFiles
    .map((file) => [pathFrom(codeRoot(), file.path), withoutIdleBanner(file)] as const)
    .filter(([name]) => built.outputs.has(name.replace(/\.map$/, '')));
  return {
    files: new Map(files),
    inputs: outputs
      .flatMap(({ inputs }) => Object.entries(inputs))
      .flatMap(([path, { bytesInOutput }]) => (bytesInOutput > 0 ? resolve(codeRoot(), path) : [])),
    usesBrowser: outputs.some(({ imports }) => imports.some(({ path }) => path === BROWSER_PACKAGE)),
  };
}

/** Few chunks call `require`. The banner's line stays, for the source map's sake. */
function withoutIdleBanner({ text, contents }: OutputFile): Uint8Array {
  const code = text.slice(BANNER.length);
  return text.startsWith(BANNER) && !/\brequire\b/.test(code) ? Buffer.from(code) : contents;
}

function handlersModule({ jwt, signedCard, eventBus }: StackFeatures): string {
  const features = [
    jwt && 'jwtAuthenticator',
    signedCard && 'kmsSigner',
    eventBus && 'eventBridgeSender',
  ].filter(Boolean);
  // The agent loads after its secrets, so that it can read them at the top level.
  return `
    import { loadSecretVariables } from './lambda/hosts/lambda/secret-variables.js';
    import { createHandlers } from './lambda/hosts/lambda/create-handlers.js';
    import { eventBridgeSender } from './lambda/hosts/lambda/event-bridge.js';
    import { jwtAuthenticator } from './lambda/http/auth/jwt.js';
    import { kmsSigner } from './lambda/http/card/kms-signer.js';
    const refreshSecrets = await loadSecretVariables();
    const { default: agent } = await import('${AGENT}:agent.js');
    export const { api, worker } = await createHandlers(agent, refreshSecrets, { ${features.join()} });`;
}

async function buildWithout(
  leftOut: string[],
  agent: AgentCode,
  settings: BundleSettings,
): Promise<{ outputs: Map<string, Output>; outputFiles: OutputFile[] }> {
  const { minify = true, sourceMap = false, externalModules = [], define } = settings;
  const { metafile, outputFiles } = await build({
    stdin: { contents: handlersModule(settings), resolveDir: codeRoot(), sourcefile: 'a2a-handlers.js' },
    // Chunk names and source maps hold paths from here, which must not change with where the project is.
    absWorkingDir: codeRoot(),
    outdir: codeRoot(),
    write: false,
    entryNames: 'index',
    outExtension: { '.js': '.mjs' },
    // What an agent does not use, such as the tracing SDK, is then not even parsed.
    splitting: true,
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node24',
    mainFields: ['module', 'main'],
    banner: { js: BANNER },
    external: ['classic-level', BROWSER_PACKAGE, ...externalModules, ...leftOut],
    define: { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename', ...define },
    minify,
    sourcemap: sourceMap,
    sourcesContent: false,
    metafile: true,
    logLevel: 'silent',
    plugins: [agentScripts(agent), sdkSchemas, sdkVersions],
  });
  return { outputs: reachable(metafile), outputFiles };
}

function agentScripts({ scripts }: AgentCode): Plugin {
  return {
    name: AGENT,
    setup(builder) {
      builder.onResolve({ filter: new RegExp(`^${AGENT}:`) }, () => ({ namespace: AGENT, path: 'agent.js' }));
      builder.onResolve({ filter: /./, namespace: AGENT }, ({ path, kind }) => {
        if (scripts.has(posix.normalize(path))) return { namespace: AGENT, path: posix.normalize(path) };
        if (!path.startsWith(SHARED)) return { external: true };
        const [folder = '', specifier = ''] = path.slice(SHARED.length).split('|');
        return builder.resolve(specifier, { kind, resolveDir: join(codeRoot(), folder) });
      });
      builder.onLoad({ filter: /./, namespace: AGENT }, ({ path }) => ({
        // The first build turned each `require` that it left alone into a call that this one would not follow.
        contents: scripts.get(path)!.replaceAll(`__require("${SHARED}`, `  require("${SHARED}`),
      }));
    },
  };
}

/** esbuild writes a chunk for every `import()` that it meets, even in code that it then drops. */
function reachable({ outputs }: Metafile): Map<string, Output> {
  const reached = new Map([[MAIN_FILE, outputs[MAIN_FILE]!]]);
  for (const { imports } of reached.values())
    for (const { path, external } of imports) if (!external) reached.set(path, outputs[path]!);
  return reached;
}
