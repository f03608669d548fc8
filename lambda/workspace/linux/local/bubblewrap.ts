// Confines the guest program on Linux. Its folders exist only in memory, so nothing that code makes, such as a link,
// is ever on this machine's disk.
import { execFile } from 'node:child_process';
import { existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { MIB } from '../../limits.ts';
import { GUEST_FOLDERS, GUEST_MAIN, GUEST_MOUNT } from '../guest-files.ts';
import { SandboxRefused } from '../machines.ts';
import type { Confinement, Launch } from './launch.ts';

const INSTALL =
  'The Linux sandbox needs bubblewrap to confine code, and runs none without it. Install it, such as with `apt install bubblewrap` or `dnf install bubblewrap`.';
const NO_NAMESPACES =
  'bubblewrap could not confine the Linux sandbox, which runs no code without that. It needs user namespaces: on Ubuntu 24.04 and later, install apparmor-profiles and load its bwrap-userns-restrict profile; in a container, allow them in its seccomp profile.';
/** Lets the guest see that the limit is passed before a write fails. */
const DISK_SLACK_BYTES = 64 * MIB;

const isWithin = (path: string, folder: string): boolean => `${path}/`.startsWith(`${folder}/`);

/** A Python in a project at /work would be among the code's own files, so the sandbox has it elsewhere. */
const placeOf = (path: string): string =>
  ['/work', '/state', GUEST_MOUNT].some((own) => isWithin(path, own)) ? `/python${path}` : path;

export async function inBubblewrap({ python, kit, hidden, diskBytes }: Confinement): Promise<Launch> {
  // Found here, since the process gets none of our environment: /proc would show it, even after --clearenv.
  const bwrap = (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => resolve(folder, 'bwrap'))
    .find((path) => existsSync(path));
  if (!bwrap) throw new SandboxRefused(INSTALL);
  // Ubuntu 22.04's has neither of these. The guest's own watch still holds there.
  const { stdout: help } = await promisify(execFile)(bwrap, ['--help']);
  const ifKnown = (flag: string, ...words: string[]): string[] =>
    help.includes(flag) ? [flag, ...words] : [];
  const size = ifKnown('--size', String(Math.ceil(diskBytes) + DISK_SLACK_BYTES));

  const masked = hidden.filter((path) =>
    python.readable.some((folder) => path !== folder && isWithin(path, folder)),
  );
  // Outer before inner, so that a virtual environment inside a hidden project is seen, and the project is not.
  const mounts = [
    ...python.readable.map((path) => ({ path, words: ['--ro-bind', path, placeOf(path)] })),
    ...masked.map((path) => ({ path, words: ['--tmpfs', placeOf(path)] })),
  ].sort((left, right) => left.path.length - right.path.length);

  const command = [
    [bwrap, '--unshare-all', '--unshare-user', ...ifKnown('--disable-userns'), '--hostname', 'sandbox'],
    // As process 1, the guest cannot be killed by the code.
    [
      '--die-with-parent',
      '--new-session',
      '--as-pid-1',
      '--cap-drop',
      'ALL',
      '--proc',
      '/proc',
      '--dev',
      '/dev',
    ],
    ...['/work', '/state', '/tmp', '/dev/shm'].map((path) => [...size, '--tmpfs', path]),
    ...mounts.map(({ words }) => words),
    ...linksTo(python.executable, python.readable),
    // The guest writes these, so that `whoami` and `localhost` work and this machine's own stay unseen.
    ...['passwd', 'group', 'hosts'].map((name) => ['--symlink', `/tmp/.sandbox/${name}`, `/etc/${name}`]),
    ...GUEST_FOLDERS.map((folder) => ['--ro-bind', join(kit, folder), join(GUEST_MOUNT, folder)]),
    ...['/', '/dev', ...masked.map(placeOf)].map((path) => ['--remount-ro', path]),
    ['--chdir', '/', placeOf(python.executable), '-I', join(GUEST_MOUNT, GUEST_MAIN)],
  ].flat();
  const variables = Object.entries(python.environment).map(([name, paths]) => [
    name,
    paths.split(':').map(placeOf).join(':'),
  ]);
  return {
    command,
    environment: Object.fromEntries(variables) as Record<string, string>,
    advice: NO_NAMESPACES,
  };
}

/** A virtual environment may reach its interpreter through a link that lies elsewhere, such as in ~/.local/bin. */
function linksTo(executable: string, readable: string[]): string[][] {
  for (let path = executable; lstatSync(path).isSymbolicLink();) {
    const target = readlinkSync(path);
    path = resolve(dirname(path), target);
    if (placeOf(target) !== target) {
      throw new SandboxRefused(
        `The virtual environment's base Python is in /${target.split('/')[1]}, a name that the Linux sandbox needs for itself. Make the environment from a Python that lies elsewhere.`,
      );
    }
    if (!readable.some((folder) => isWithin(path, folder))) return [['--symlink', realpathSync(path), path]];
  }
  return [];
}
