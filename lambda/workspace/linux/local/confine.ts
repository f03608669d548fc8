import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { workspaceRoots } from '../../local.ts';
import { GUEST_MAIN } from '../guest-files.ts';
import { SandboxRefused } from '../machines.ts';
import { inBubblewrap } from './bubblewrap.ts';
import { findPython } from './installed-python.ts';
import type { Confinement, Launch } from './launch.ts';
import { inSeatbelt } from './seatbelt.ts';

const CONFINERS: Partial<Record<NodeJS.Platform, (confinement: Confinement) => Promise<Launch>>> = {
  linux: inBubblewrap,
  darwin: inSeatbelt,
};

/** Says how to start the guest program confined, or refuses and says what this machine lacks. */
export async function confine(diskBytes: number): Promise<Launch> {
  if (process.env.AWS_LAMBDA_FUNCTION_NAME) {
    throw new SandboxRefused(
      'This function has no Linux sandbox. Deploy the agent with A2AServer, and call linuxSandbox() in code that it bundles.',
    );
  }
  const confiner = CONFINERS[process.platform];
  if (!confiner) {
    throw new SandboxRefused(
      `The Linux sandbox cannot confine code on ${process.platform}, and runs none without that. On Windows, install WSL 2 and run the agent there.`,
    );
  }
  const kit = join(import.meta.dirname, '../..');
  if (!existsSync(join(kit, GUEST_MAIN)))
    throw new SandboxRefused(
      "The Linux sandbox's Python files are not in this bundle. Leave a2a-cdk out of it, as an external package.",
    );

  // The data folder is the one above the workspaces.
  const places = [homedir(), process.cwd(), ...[...workspaceRoots].flatMap((root) => [root, dirname(root)])];
  const hidden = places.filter((path) => existsSync(path)).map((path) => realpathSync(path));
  return confiner({
    python: await findPython(),
    kit,
    hidden: [...new Set(hidden)].filter((path) => path !== '/'),
    diskBytes,
  });
}
