// Bundles into dist/ the packages that would make an install large, or make it fail. They are devDependencies.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute, join, relative, sep } from 'node:path';
import { build } from 'esbuild';
import { noticesOf } from './notices.mjs';

/**
 * Users get a fix in one of these only with our next release. None may be in a public signature, or be one that
 * an agent's own code shares with the runtime.
 */
const INLINED = [
  // Strands has version 0.3 of it as an optional peer, and npm refuses to install Strands beside ours.
  '@a2a-js/sdk',
  // Only `dev --model-url` calls it. An agent that uses it too has its own copy, and shares nothing with ours.
  '@ai-sdk/openai-compatible',
  // Only the command line calls these, for one to three operations each.
  '@aws-sdk/client-bedrock',
  '@aws-sdk/client-cloudformation',
  '@aws-sdk/client-ssm',
  '@aws-sdk/client-sts',
  // It installs 12 MB, and a second version of OpenTelemetry's API.
  '@modelcontextprotocol/server',
  // These pin each other, so an install would hold several versions, and so would the agent's bundle.
  '@opentelemetry/context-async-hooks',
  '@opentelemetry/core',
  '@opentelemetry/exporter-trace-otlp-http',
  '@opentelemetry/exporter-trace-otlp-proto',
  '@opentelemetry/otlp-transformer',
  '@opentelemetry/resources',
  '@opentelemetry/sdk-trace',
];
const SANDBOX = 'just-bash';

/** The notices also cover `bundledElsewhere`: the packages that another step of the build copies into dist/. */
export async function bundlePackages(bundledElsewhere) {
  const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const installed = Object.keys({ ...dependencies, ...peerDependencies });
  const sandbox = await import('../../dist/lib/bundling/sandbox-bundle.js');

  const replaced = [sandbox.sandboxEntry(), ...importersOf([SANDBOX])];
  await inline(importersOf(INLINED), installed);
  sandbox.buildSandbox(sandbox.prebuiltSandbox());
  for (const file of replaced) rmSync(file);

  const notices = await noticesOf(
    [SANDBOX, ...INLINED, ...bundledElsewhere],
    [...installed, ...sandbox.UNUSED_BY_SANDBOX],
  );
  writeFileSync('dist/THIRD-PARTY-NOTICES.txt', notices);
}

function importersOf(packages) {
  const imports = new RegExp(`(from |import ?\\(?)['"](${packages.join('|')})['"/]`);
  return readdirSync('dist', { recursive: true })
    .map((path) => join('dist', path))
    .filter((file) => file.endsWith('.js') && imports.test(readFileSync(file, 'utf8')));
}

/** Rewrites modules in place. They still import our other modules and what users install, so each exists once. */
function inline(modules, installed) {
  const isOurs = (file) => isAbsolute(file) && relative('.', file).startsWith(`dist${sep}`);
  return build({
    entryPoints: modules,
    outbase: 'dist',
    outdir: 'dist',
    allowOverwrite: true,
    bundle: true,
    splitting: true,
    chunkNames: 'bundled/[hash]',
    format: 'esm',
    platform: 'node',
    target: 'node22',
    mainFields: ['module', 'main'],
    external: installed,
    logLevel: 'warning',
    plugins: [
      {
        name: 'own-modules',
        setup: (builder) =>
          builder.onResolve({ filter: /^\./ }, ({ importer }) =>
            isOurs(importer) ? { external: true } : undefined,
          ),
      },
    ],
  });
}
