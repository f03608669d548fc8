// Confines the guest program on macOS, with Anthropic's sandbox-runtime, which writes the kernel's Seatbelt profile.
// This has not run on macOS.
import { mkdir, mkdtemp, realpath, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { GUEST_FOLDERS, GUEST_MAIN } from '../guest-files.ts';
import { SandboxRefused } from '../machines.ts';
import type { Confinement, Launch } from './launch.ts';

const PACKAGE = '@anthropic-ai/sandbox-runtime';
/** The library lets code read whatever is not named. These hold people's files, and other sandboxes'. */
const PRIVATE_PLACES = ['/Users', '/Volumes', '/System/Volumes/Data', '/private/tmp', '/private/var/folders'];

export async function inSeatbelt(
  { python, kit, hidden }: Confinement,
  from = import.meta.url,
): Promise<Launch> {
  const program = findProgram(from);
  const temporary = await realpath(tmpdir());
  const folder = await mkdtemp(join(temporary, 'a2a-sandbox-'));
  const own = ['work', 'state', 'tmp'].map((name) => join(folder, name));
  for (const path of own) await mkdir(path);

  const settings = {
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: {
      denyRead: [...PRIVATE_PLACES, temporary, ...hidden],
      allowRead: [...python.readable, ...GUEST_FOLDERS.map((name) => join(kit, name)), ...own],
      allowWrite: own,
      // The library opens this one to every sandbox.
      denyWrite: ['/tmp/claude', '/private/tmp/claude'],
    },
  };
  const settingsFile = join(folder, 'settings.json');
  await writeFile(settingsFile, JSON.stringify(settings));
  const guest = [python.executable, '-I', join(kit, GUEST_MAIN), '--root', folder];
  return {
    command: [process.execPath, program, '--settings', settingsFile, '--', ...guest],
    environment: { ...python.environment, HOME: folder },
    advice: `${PACKAGE} could not confine the Linux sandbox, which runs no code without that.`,
    cwd: join(folder, 'tmp'),
    folder,
  };
}

function findProgram(from: string): string {
  try {
    return join(dirname(createRequire(from).resolve(PACKAGE)), 'cli.js');
  } catch (cause) {
    throw new SandboxRefused(
      `On macOS the Linux sandbox needs a library to confine code, and runs none without it. Run \`npm install --save-dev ${PACKAGE}\`.`,
      { cause },
    );
  }
}
