import { execSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { CliError, usageError } from '../exit.ts';
import { ownManifest, PACKAGE_ROOT } from '../own-package.ts';

const ADDRESS = /^(git\+\w+:\/\/|git:\/\/|https?:\/\/|git@[^:]+:|(github|gitlab|bitbucket):)\S+$/;

/**
 * What a new project's package.json should name as a2a-cdk. The package is on no registry, where a bare name or a
 * version would find nothing, or a stranger's code. A tarball is copied into the project, so that it can move.
 */
export function packageSource(project: string, from: string | undefined): { spec: string; file?: string } {
  if (from !== undefined && ADDRESS.test(from)) return { spec: asNpmAddress(from) };
  if (from !== undefined) {
    const tarball = from.replace(/^file:/, '');
    if (/\.(tgz|tar\.gz)$/.test(tarball) && statSync(tarball, { throwIfNoEntry: false })?.isFile()) {
      return vendor(project, tarball);
    }
    throw usageError(`--from takes a git URL or the path of a .tgz file, and ${from} is neither.`);
  }

  if (!existsSync(join(PACKAGE_ROOT, 'dist'))) {
    throw new CliError(`a2a-cdk is not built. Run "npm run build" in ${PACKAGE_ROOT}, or give --from.`);
  }
  const stage = mkdtempSync(join(tmpdir(), 'a2a-cdk-'));
  try {
    for (const name of [...ownManifest().files, 'LICENSE', 'README.md'])
      cpSync(join(PACKAGE_ROOT, name), join(stage, name), { recursive: true });
    // Packing runs `prepare`, which needs the sources.
    writeFileSync(
      join(stage, 'package.json'),
      JSON.stringify({ ...ownManifest(), scripts: undefined }, null, 2),
    );
    execSync('npm pack --loglevel=error', { cwd: stage, stdio: 'pipe' });
    return vendor(
      project,
      join(
        stage,
        readdirSync(stage).find((name) => name.endsWith('.tgz'))!,
      ),
    );
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}

/** Without `git+`, npm takes a clone URL on an unknown host for a tarball. */
function asNpmAddress(address: string): string {
  if (address.startsWith('git@')) return `git+ssh://${address}`;
  return /^https?:.*\.git(#.*)?$/.test(address) ? `git+${address}` : address;
}

function vendor(project: string, tarball: string): { spec: string; file: string } {
  const file = `vendor/${basename(tarball)}`;
  mkdirSync(join(project, 'vendor'), { recursive: true });
  if (!existsSync(join(project, file))) cpSync(tarball, join(project, file));
  return { spec: `file:${file}`, file };
}
