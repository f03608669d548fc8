import { cpSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { GUEST_FOLDERS } from '../../lambda/workspace/linux/guest-files.ts';
import { filesAt } from '../bundling/inputs/list-files.ts';
import { codeRoot } from '../bundling/inputs/package-files.ts';
import { assetFolder, bundleOwnHandler } from '../bundling/own-assets.ts';
import { dockerfile, GUEST_FOLDER, requirements, REQUIREMENTS_FILE } from './dockerfile.ts';
import type { LinuxSandboxOptions } from './options.ts';

/** The folder that Lambda builds the image from. */
export function imageSource({ packages = [], systemPackages = [] }: LinuxSandboxOptions): string {
  return assetFolder('image', [packages, systemPackages], (folder) => {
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
  const js =
    "import{createRequire as __a2aRequire}from'node:module';const require=__a2aRequire(import.meta.url);";
  return assetFolder('lifecycle', undefined, (folder) =>
    bundleOwnHandler('lambda/hosts/lambda/sandbox-lifecycle/handler', folder, { js }),
  );
}
