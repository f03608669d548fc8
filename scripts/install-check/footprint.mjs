import assert from 'node:assert/strict';
import { existsSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** About a tenth above what was measured, since dependencies grow by themselves. Raise them only with a reason. */
const LIMITS = { megabytes: 105, packages: 100 };

/** Fails when a project's node_modules has outgrown the limits. */
export function assertSmall(project) {
  const entries = readdirSync(join(project, 'node_modules'), { recursive: true, withFileTypes: true });
  const files = entries
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => lstatSync(join(parentPath, name), { bigint: true }));
  // By inode, since esbuild's install script links its program into a second place.
  const sizes = new Map(files.map(({ ino, size }) => [ino, Number(size)]));
  const { packages } = JSON.parse(readFileSync(join(project, 'package-lock.json'), 'utf8'));
  const measured = {
    megabytes: Math.round([...sizes.values()].reduce((sum, size) => sum + size) / 1e6),
    packages: Object.keys(packages).filter((path) => path && existsSync(join(project, path))).length,
  };
  console.log(`installed ${measured.megabytes} MB in ${measured.packages} packages`);
  for (const [unit, limit] of Object.entries(LIMITS))
    assert.ok(
      measured[unit] <= limit,
      `An install has ${measured[unit]} ${unit}, and the limit is ${limit}.`,
    );
}
