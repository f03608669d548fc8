import { unwatchFile, watchFile } from 'node:fs';
import { closeOnSignal } from '../../lambda/hosts/node/signals.ts';
import { messageOf } from '../exit.ts';
import type { AgentLoader } from './agent-loader.ts';
import { formatBanner } from './banner.ts';
import { ENV_FILE } from './environment.ts';
import type { DevFlags } from './flags.ts';
import { Project } from './project.ts';
import { settingsOf } from './settings.ts';

const POLL_MS = 500;

/** Resolves once the agents are being served. The server then runs until a signal ends the process. */
export async function dev(entries: string[], flags: DevFlags): Promise<void> {
  const project = await Project.open(entries, flags, settingsOf(flags));
  const { server, loaders, settings } = project;
  const close = async (): Promise<void> => {
    unwatchFile(ENV_FILE);
    unwatchFile(settings.dataDir);
    await project.close();
  };

  async function watch(): Promise<void> {
    for (const loader of loaders) await loader.watch(() => reload(loader));
    watchFile(ENV_FILE, { interval: POLL_MS }, (now, before) => {
      if (now.mtimeMs !== before.mtimeMs) loaders.forEach(reload);
    });
    // The stores would go on writing to deleted files. A turn may have made the folder again since.
    watchFile(settings.dataDir, { interval: POLL_MS }, ({ ino }) => {
      if (ino === project.folderInode || project.folderInode === 0) return;
      console.error(`The data folder ${settings.dataDir} was deleted. Starting a new one.`);
      loaders.forEach(reload);
    });
  }

  async function start(): Promise<void> {
    if (flags.watch) await watch();
    await project.load();
    closeOnSignal(() => changes.then(close));
    // One stray promise in an agent under development should not take the server down.
    process.on('unhandledRejection', (error) => console.error('Unhandled rejection:', error));

    const [first, ...others] = server.agents.map(({ name, url, localUrl }) => ({ name, url, localUrl }));
    console.log(
      flags.json
        ? JSON.stringify({ ...first, ...(others.length > 0 && { others }) })
        : formatBanner(
            server.agents.map(({ agent, url, localUrl }) => ({ agent: agent!, url, localUrl })),
            settings,
          ),
    );
  }

  function reload(loader: AgentLoader): void {
    const served = server.agents[loaders.indexOf(loader)]!;
    changes = changes.then(async () => {
      try {
        await project.load([loader]);
        console.error(`Reloaded ${loader.name}.`);
      } catch (error) {
        served.load = { ...served.load, error: messageOf(error) };
        console.error(`${messageOf(error)}\nNot reloaded. Mend it and save again.`);
      }
    });
  }

  const started = start();
  // Reloads run one at a time, and none follows a failed start.
  let changes = new Promise<void>((proceed) => void started.then(proceed, () => {}));
  await started.catch(async (error: unknown) => {
    await close();
    throw error;
  });
}
