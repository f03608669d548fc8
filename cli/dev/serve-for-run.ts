import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Metadata } from '../../lambda/core/content.ts';
import type { AgentFlags } from './agent-options.ts';
import { Project } from './project.ts';

export interface ServedForRun {
  /** The first entry's. */
  url: string;
  /** The caller's. */
  apiKey?: string;
  close(): Promise<void>;
}

/** Serves entries as `dev` does, on a free port and with data that is thrown away. */
export async function serveForRun(
  entries: string[],
  flags: AgentFlags,
  caller?: { id: string; claims: Metadata },
): Promise<ServedForRun> {
  const dataDir = await mkdtemp(join(tmpdir(), 'a2a-cdk-'));
  const apiKey = randomBytes(24).toString('base64url');
  let project: Project | undefined;
  const close = async (): Promise<void> => {
    await project?.close();
    await rm(dataDir, { recursive: true, force: true });
  };
  try {
    project = await Project.open(entries, flags, {
      host: '127.0.0.1',
      port: 0,
      dataDir,
      apiKeys: new Map(caller && [[caller.id, [apiKey]]]),
      claims: new Map(caller && [[caller.id, caller.claims]]),
    });
    await project.load();
    return { url: project.server.first.url, apiKey: caller && apiKey, close };
  } catch (error) {
    await close();
    throw error;
  }
}
