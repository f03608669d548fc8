import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { buildSync } from 'esbuild';
import { GUEST_FOLDERS } from '../../lambda/workspace/linux/guest-files.ts';
import { filesAt } from '../bundling/inputs/list-files.ts';
import { codeRoot, packageModule } from '../bundling/inputs/package-files.ts';
import { dockerfile, GUEST_FOLDER, requirements, REQUIREMENTS_FILE } from './dockerfile.ts';
import type { LinuxSandboxOptions } from './options.ts';

const built = new Map<string, string>();

/** The folder that Lambda builds the image from. */
export function imageSource({ packages = [], systemPackages = [] }: LinuxSandboxOptions): string {
  return folderFor(JSON.stringify([packages, systemPackages]), (folder) => {
    writeFileSync(join(folder, 'Dockerfile'), dockerfile(systemPackages));
    writeFileSync(join(folder, REQUIREMENTS_FILE), requirements(packages));
    const root = join(codeRoot(), 'lambda/workspace');
    for (const file of GUEST_FOLDERS.flatMap((each) => filesAt(join(root, each))))
      if (file.endsWith('.py'))
        cpSync(file, join(folder, GUEST_FOLDER, relative(root, file)), { dereference: true });
  });
}

/** The code of the custom resources. The SDK that Lambda supplies may lack the MicroVMs client. */
export function lifecycleCode(): string {
  return folderFor('lifecycle', (folder) =>
    buildSync({
      entryPoints: [packageModule('lambda/hosts/lambda/sandbox-lifecycle/handler')],
      outfile: join(folder, 'index.mjs'),
      bundle: true,
      minify: true,
      format: 'esm',
      platform: 'node',
      target: 'node22',
      mainFields: ['module', 'main'],
      banner: {
        js: "import{createRequire as __a2aRequire}from'node:module';const require=__a2aRequire(import.meta.url);",
      },
      logLevel: 'error',
    }),
  );
}

/** Fills a folder once in a process. */
function folderFor(key: string, fill: (folder: string) => unknown): string {
  const earlier = built.get(key);
  if (earlier) return earlier;
  const folder = mkdtempSync(join(tmpdir(), 'a2a-sandbox-'));
  if (built.size === 0) process.once('exit', removeFolders);
  fill(folder);
  built.set(key, folder);
  return folder;
}

function removeFolders(): void {
  for (const folder of built.values()) rmSync(folder, { recursive: true, force: true });
}
