// Installs the package as users do, outside this checkout, and uses it: npm run check:install [-- tarball|git]
// The git install takes the last commit, and the tarball the working tree.
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { assertAssetsWork, bareProject } from './install-check/bundled-packages.mjs';
import { ROOT, run } from './install-check/commands.mjs';
import { cdkInitProject, ownInitProject, plainProject } from './install-check/projects.mjs';

const work = mkdtempSync(join(tmpdir(), 'a2a-cdk-install-'));

const sources = {
  tarball() {
    run(ROOT, 'npm', 'pack', '--pack-destination', work);
    return join(
      work,
      readdirSync(work).find((name) => name.endsWith('.tgz')),
    );
  },
  git: () => `git+${pathToFileURL(ROOT).href}#${run(ROOT, 'git', 'rev-parse', 'HEAD').trim()}`,
};

async function check(name, project, ...args) {
  const folder = join(work, name);
  const startedAt = Date.now();
  mkdirSync(folder);
  await project(folder, ...args);
  console.log(`ok ${name} (${Math.round((Date.now() - startedAt) / 1000)} s)`);
  return folder;
}

try {
  for (const kind of process.argv[2] ? [process.argv[2]] : Object.keys(sources)) {
    const spec = sources[kind]();
    await check(`bare-from-${kind}`, bareProject, spec);
    await check(`cdk-init-from-${kind}`, cdkInitProject, spec);
    const installed = await check(`plain-esm-from-${kind}`, plainProject, spec);
    if (kind !== 'tarball') continue;
    await check('assets', assertAssetsWork, installed);
    await check('own-init', ownInitProject, installed);
  }
  rmSync(work, { recursive: true });
} catch (error) {
  console.error(`${error.message}\nThe projects are left in ${work}.`);
  process.exit(1);
}
