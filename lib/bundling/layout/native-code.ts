import { closeSync, existsSync, openSync, readFileSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { findPackage, type Manifest, manifestIn, type Package } from '../inputs/installed-packages.ts';

/** A processor, as npm names it. The system is always Linux with glibc. */
export type Cpu = 'arm64' | 'x64';

const ELF_MACHINE = { arm64: 183, x64: 62 };

/** Whether npm would install the package on Lambda. */
export function isForLambda(manifest: Manifest, cpu: Cpu): boolean {
  const allows = (field: string | string[] = [], value: string): boolean => {
    const listed = [field].flat();
    if (listed.includes(`!${value}`)) return false;
    return listed.includes(value) || listed.every((each) => each.startsWith('!') || each === 'any');
  };
  return allows(manifest.os, 'linux') && allows(manifest.cpu, cpu) && allows(manifest.libc, 'glibc');
}

/** Why Lambda could not load the package's native code, and what to do about it. */
export function nativeProblem({ name, root }: Package, addons: string[], cpu: Cpu): string | undefined {
  const layer = `supply ${name} in a layer and list it in 'bundling.externalModules'`;
  const manifest = manifestIn(root);
  if (!isForLambda(manifest, cpu))
    return `${name} is not for Lambda's linux-${cpu}. Use another package, or ${layer}.`;

  const builds = Object.entries(manifest.optionalDependencies ?? {}).filter(
    ([each]) => each.includes(`linux-${cpu}`) && !each.includes('musl'),
  );
  const missing = builds.filter(([each]) => !findPackage(each, root));
  if (missing.length > 0) {
    const specs = builds.map(([each, version]) => `${each}@${version.replace(/^\^/, '')}`).join(' ');
    return `${name} has native code, and its build for Lambda's linux-${cpu} is not installed. Run "npm install --no-save --force ${specs}" before synth, or ${layer}.`;
  }

  if (addons.length === 0 || addons.some((addon) => isBuiltFor(cpu, addon)) || hasFallback(root, manifest))
    return undefined;
  return `${name} has a native addon, which is not built for Lambda's linux-${cpu}. Install and synthesize on such a machine, or ${layer}. If it works without its addon, list '*.node' there instead.`;
}

/** Whether its main file tries to load something, and exports something else if that fails. */
function hasFallback(root: string, { main = 'index.js' }: Manifest): boolean {
  const file = [main, `${main}.js`]
    .map((name) => join(root, name))
    .find((path) => path.endsWith('js') && existsSync(path));
  return (
    !!file &&
    /\btry\s*\{[^}]*\brequire\([^}]*\}\s*catch[^{]*\{[^}]*\bexports\s*=/.test(readFileSync(file, 'utf8'))
  );
}

function isBuiltFor(cpu: Cpu, addon: string): boolean {
  const header = Buffer.alloc(20);
  const descriptor = openSync(addon, 'r');
  readSync(descriptor, header);
  closeSync(descriptor);
  return header.toString('latin1', 0, 4) === '\x7fELF' && header.readUInt16LE(18) === ELF_MACHINE[cpu];
}
