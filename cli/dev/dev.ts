import { unwatchFile, watchFile } from 'node:fs';
import { closeOnSignal } from '../../lambda/hosts/node/signals.ts';
import { devHooks } from '../../lambda/telemetry/dev-hooks.ts';
import { messageOf } from '../exit.ts';
import type { AgentLoader } from './agent-loader.ts';
import { formatBanner } from './banner.ts';
import { ENV_FILE } from './environment.ts';
import type { DevFlags } from './flags.ts';
import { Project } from './project.ts';
import { settingsOf } from './settings.ts';

const POLL_MS = 500;
const LOAD_SECONDS = 60;
/** Why a load is given up for a later save, or for the end of `dev`. */
const OVERTAKEN = new Error('It is no longer needed.');

/** One stray error in an agent under development should not take the server down. */
const reportStray = (kind: string) => (error: unknown) => {
  console.error(`${kind}:`, error);
  devHooks()?.log('error', `${kind}. Deployed, it would end the process`, { error });
};

/** Resolves once the agents are being served. The server then runs until a signal ends the process. */
export async function dev(entries: string[], flags: DevFlags): Promise<void> {
  const project = await Project.open(entries, flags, settingsOf(flags));
  const { server, loaders, settings } = project;
  let loading: { loader: AgentLoader; stop: AbortController } | undefined;
  let folderWatch: NodeJS.Timeout | undefined;
  /** The agents whose data folders are known to be gone, by index. */
  const lost = new Set<number>();
  const close = async (): Promise<void> => {
    unwatchFile(ENV_FILE);
    clearInterval(folderWatch);
    await project.close();
  };

  async function watch(): Promise<void> {
    for (const loader of loaders) await loader.watch(() => reload(loader));
    watchFile(ENV_FILE, { interval: POLL_MS }, (now, before) => {
      if (now.mtimeMs !== before.mtimeMs) loaders.forEach(reload);
    });
    folderWatch = setInterval(reloadIfDeleted, POLL_MS).unref();
  }

  function reloadIfDeleted(): void {
    for (const [index, { dataDir, hasLostItsFolder }] of server.agents.entries()) {
      const isNews = hasLostItsFolder && !lost.has(index);
      if (hasLostItsFolder) lost.add(index);
      else lost.delete(index);
      if (!isNews) continue;
      console.error(`The data folder ${dataDir} was deleted. Starting a new one.`);
      reload(loaders[index]!);
    }
  }

  async function start(): Promise<void> {
    if (flags.watch) await watch();
    await project.load();
    closeOnSignal(() => {
      loading?.stop.abort(OVERTAKEN);
      return changes.then(close);
    });
    process.on('unhandledRejection', reportStray('Unhandled rejection'));
    process.on('uncaughtException', reportStray('Uncaught exception'));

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

  /** Resolves to whether the new code is being served. */
  async function tryToLoad(loader: AgentLoader): Promise<boolean> {
    const served = server.agents[loaders.indexOf(loader)]!;
    const { url } = served;
    const stop = new AbortController();
    loading = { loader, stop };
    const timer = setTimeout(
      () => stop.abort(new Error(`Its top-level code took over ${LOAD_SECONDS} s.`)),
      LOAD_SECONDS * 1000,
    );
    try {
      await project.load([loader], stop.signal);
      console.error(`Reloaded ${loader.name}.${served.url === url ? '' : ` It is now at ${served.url}`}`);
      return true;
    } catch (error) {
      if (stop.signal.reason === OVERTAKEN) return false;
      served.load = { ...served.load, error: messageOf(error) };
      console.error(`${messageOf(error)}\nNot reloaded. Mend it and save again.`);
      return false;
    } finally {
      clearTimeout(timer);
    }
  }

  function reload(loader: AgentLoader): void {
    if (loading?.loader === loader) loading.stop.abort(OVERTAKEN);
    changes = changes.then(async () => {
      const { name } = server.agents[loaders.indexOf(loader)]!;
      if (!(await tryToLoad(loader)) || server.agents.some((served) => served.name === name)) return;
      // The name that it has given up may be what another was refused for.
      for (const [index, { load }] of server.agents.entries())
        if (load.error) await tryToLoad(loaders[index]!);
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
