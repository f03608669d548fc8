import { spawnSync } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { describe, vi } from 'vitest';

const works = (program, ...words) => spawnSync(program, words).status === 0;
const HAS_PACKAGES = `import importlib.util as u; exit(not all(map(u.find_spec, ["pandas", "matplotlib", "openpyxl"])))`;

/** The first python3 on PATH that has an analyst's packages. */
export const python = process.env
  .PATH!.split(delimiter)
  .map((folder) => join(folder, 'python3'))
  .find((path) => works(path, '-c', HAS_PACKAGES));

const missing = [
  !works('bwrap', '--unshare-all', '--ro-bind', '/', '/', 'true') && 'a working bubblewrap',
  !python && 'a python3 with pandas, matplotlib and openpyxl',
].filter(Boolean);

/** Says which tests it skips, and why. In CI they run all the same, and fail. */
export function describeLinux(name: string, tests: () => void) {
  const isSkipped = missing.length > 0 && !process.env.CI;
  if (isSkipped) process.stderr.write(`Skipped "${name}": it needs ${missing.join(' and ')}.\n`);
  describe.skipIf(isSkipped)(`${name}`, () => {
    tests();
  });
}

/** Makes the local sandbox find that interpreter, or another. */
export function putFirstOnPath(interpreter = python!) {
  vi.stubEnv('PATH', `${join(interpreter, '..')}${delimiter}${process.env.PATH}`);
}
