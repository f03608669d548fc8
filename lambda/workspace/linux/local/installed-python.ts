// Finds the first python3 on PATH, and the folders that it needs in order to run.
import { execFile } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { SandboxRefused } from '../machines.ts';

export interface InstalledPython {
  executable: string;
  /** What code must be able to read: the system's programs and libraries, and this Python's. */
  readable: string[];
  environment: Record<string, string>;
}

interface Described {
  version: [number, number];
  executable: string;
  prefixes: string[];
  userBase: string;
  userSite: string;
  hasUserSite: boolean;
}

const DESCRIBE = `
import json, os, site, sys
print(json.dumps({
  "version": sys.version_info[:2],
  "executable": sys.executable if sys.prefix != sys.base_prefix else os.path.realpath(sys.executable),
  "prefixes": [sys.prefix, sys.base_prefix],
  "userBase": site.getuserbase(), "userSite": site.getusersitepackages(),
  "hasUserSite": site.getusersitepackages() in sys.path,
}))`;

/** Not the whole of a prefix, which may be the home folder or the project's, nor /usr/src, where apps often lie. */
const IN_A_PREFIX = ['bin', 'lib', 'lib64', 'libexec', 'pyvenv.cfg', 'share/zoneinfo', 'etc/fonts'];
const SYSTEM = [
  ...['bin', 'sbin', 'lib', 'lib32', 'lib64'].flatMap((name) => [
    `/${name}`,
    `/usr/${name}`,
    `/usr/local/${name}`,
  ]),
  ...['libexec', 'share', 'include'].flatMap((name) => [`/usr/${name}`, `/usr/local/${name}`]),
  ...['alternatives', 'fonts', 'ld.so.cache', 'matplotlibrc'].map((name) => `/etc/${name}`),
  '/var/cache/fontconfig',
];

export async function findPython(): Promise<InstalledPython> {
  const { version, executable, prefixes, userBase, userSite, hasUserSite } = await describePython();
  if (version[0] === 3 && version[1] < 10) {
    throw new SandboxRefused(
      `The Linux sandbox needs Python 3.10 or later, and the first python3 on PATH is ${version.join('.')}. Install a newer one.`,
    );
  }
  const roots = [...new Set(prefixes.flatMap((prefix) => [prefix, realpathSync(prefix)]))];
  // Homebrew keeps the libraries of its Python in other packages' folders.
  const homebrew = roots.flatMap((root) => /^(.*)\/Cellar\//.exec(root)?.[1] ?? []);
  const readable = [
    ...SYSTEM,
    ...roots.flatMap((root) => IN_A_PREFIX.map((name) => join(root, name))),
    ...homebrew.flatMap((root) => ['Cellar', 'opt', 'lib'].map((name) => join(root, name))),
    ...(hasUserSite ? [userSite] : []),
  ];
  return {
    executable,
    readable: [...new Set(readable)].filter((path) => existsSync(path)),
    environment: {
      PATH: `${join(prefixes[0]!, 'bin')}:/usr/local/bin:/usr/bin:/bin`,
      ...(hasUserSite && { PYTHONUSERBASE: userBase }),
    },
  };
}

/** By asking it, since what is on PATH may be a version manager's script. `-E` as the sandbox has none of our variables. */
async function describePython(): Promise<Described> {
  // The working directory comes first on sys.path, and could hold a json.py.
  const words = ['-E', '-c', `import sys; sys.path[:] = filter(None, sys.path)${DESCRIBE}`];
  try {
    const { stdout } = await promisify(execFile)('python3', words, { timeout: 30_000 });
    return JSON.parse(stdout.trimEnd().split('\n').at(-1)!) as Described;
  } catch (cause) {
    throw new SandboxRefused(
      'The Linux sandbox found no working python3 on PATH. Install Python 3.10 or later.',
      { cause },
    );
  }
}
