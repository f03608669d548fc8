import { findPackage, manifestIn, type Package } from '../inputs/installed-packages.ts';

/**
 * The packages that each adapter works with, at the oldest versions that it accepts. The first is the framework
 * itself. The ranges in package.json cannot say this, since npm would then refuse projects that use no adapter.
 */
export const FRAMEWORKS = {
  'ai-sdk': { ai: '7.1.5' },
  strands: { '@strands-agents/sdk': '1.19.0' },
  langgraph: { '@langchain/langgraph': '1.7.5', '@langchain/core': '1.5.1' },
} satisfies Record<string, Record<string, string>>;

/** As in `a2a-cdk/strands`, and in `lambda/adapters/strands`. */
export type Adapter = keyof typeof FRAMEWORKS;

export const ADAPTERS = Object.keys(FRAMEWORKS) as Adapter[];

export function packagesOf(adapter: Adapter): [framework: string, ...others: string[]] {
  return Object.keys(FRAMEWORKS[adapter]) as [string];
}

/** The copies that code in this folder gets. The framework decides on the others, which it must share too. */
export function findFramework(adapter: Adapter, from: string): Package[] {
  const [name, ...others] = packagesOf(adapter);
  const framework = findPackage(name, from);
  return [framework, ...others.map((each) => findPackage(each, framework?.root ?? from))].flatMap(
    (found) => found ?? [],
  );
}

/** What to install, if any of the adapter's packages is missing or too old. `supplied` ones are not looked at. */
export function installProblem(
  adapter: Adapter,
  found: Package[],
  supplied: string[] = [],
): string | undefined {
  const unmet = Object.entries<string>(FRAMEWORKS[adapter]).flatMap(([name, oldest]) => {
    const copy = found.find((each) => each.name === name);
    const version = copy && (manifestIn(copy.root).version ?? oldest);
    if (supplied.includes(name) || (version && !isBefore(version, oldest))) return [];
    const state = version ? `${version} is installed` : 'it is not installed';
    return { need: `${name} ${oldest} or later, and ${state}`, spec: `${name}@^${oldest}` };
  });
  if (unmet.length === 0) return undefined;
  const needs = unmet.map(({ need }) => need).join('. It needs ');
  return `a2a-cdk/${adapter} needs ${needs}. Run "npm install ${unmet.map(({ spec }) => spec).join(' ')}".`;
}

/** The entry points that Node itself loads call this before they load the adapter. */
export function assertInstalled(adapter: Adapter, from: string): void {
  const problem = installProblem(adapter, findFramework(adapter, from));
  if (problem) throw new Error(problem);
}

function isBefore(version: string, other: string): boolean {
  return version.localeCompare(other, 'en', { numeric: true }) < 0;
}
