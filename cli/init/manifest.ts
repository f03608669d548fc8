import { existsSync, readFileSync } from 'node:fs';
import { CliError, messageOf } from '../exit.ts';
import { ownManifest } from '../own-package.ts';

type Table = Record<string, string | undefined>;

interface ProjectManifest {
  scripts?: Table;
  dependencies?: Table;
  devDependencies?: Table;
  [field: string]: unknown;
}

const SCRIPTS = {
  dev: 'a2a-cdk dev',
  test: 'tsc && tsx --test "test/*.test.ts"',
  eval: 'a2a-cdk eval evals',
  deploy: 'tsc && cdk deploy',
};
const RUNTIME_PACKAGES = ['aws-cdk-lib', 'constructs', 'zod'];
const TOOLS = ['@types/node', 'aws-cdk', 'tsx', 'typescript'];

export function readManifest(path: string): ProjectManifest | undefined {
  if (!existsSync(path)) return undefined;
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(path))) as ProjectManifest;
  } catch (cause) {
    throw new CliError(`Cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
}

export function installedSpec(manifest: ProjectManifest | undefined, name: string): string | undefined {
  return manifest?.dependencies?.[name] ?? manifest?.devDependencies?.[name];
}

/** Adds what the project needs, at the versions that a2a-cdk is tested with, and changes nothing that is there. */
export function completeManifest(manifest: ProjectManifest, ownSpec: string): ProjectManifest {
  const { dependencies, devDependencies } = ownManifest();
  const versions: Table = { ...dependencies, ...devDependencies, 'a2a-cdk': ownSpec };
  const missing = (names: string[]): Table =>
    Object.fromEntries(
      names.filter((name) => !installedSpec(manifest, name)).map((name) => [name, versions[name]]),
    );
  // `npm init` writes a test script that only fails.
  const scripts = Object.entries(manifest.scripts ?? {}).filter(
    ([, script]) => !script?.includes('no test specified'),
  );
  return {
    ...manifest,
    scripts: { ...SCRIPTS, ...Object.fromEntries(scripts) },
    dependencies: { ...missing(['a2a-cdk', ...RUNTIME_PACKAGES]), ...manifest.dependencies },
    devDependencies: { ...missing(TOOLS), ...manifest.devDependencies },
  };
}
