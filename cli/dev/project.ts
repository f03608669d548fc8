import type { Agent } from '../../lambda/agent/define-agent.ts';
import { createDataFolder } from '../../lambda/stores/embedded/data-folder.ts';
import { CliError } from '../exit.ts';
import { AgentLoader } from './agent-loader.ts';
import type { AgentFlags } from './agent-options.ts';
import { DevServer } from './dev-server.ts';
import { environmentWith } from './environment.ts';
import { findEntries } from './find-entries.ts';
import { bundlingOf, connectionsOf, standInOf } from './flags.ts';
import type { DevSettings } from './settings.ts';

/** The user's entries, and the server that runs them. */
export class Project {
  readonly server: DevServer;
  /** In the order of the server's agents. */
  readonly loaders: AgentLoader[];
  readonly settings: DevSettings;
  readonly #readEnvironment: () => Promise<void>;

  private constructor(
    server: DevServer,
    loaders: AgentLoader[],
    settings: DevSettings,
    read: () => Promise<void>,
  ) {
    this.server = server;
    this.loaders = loaders;
    this.settings = settings;
    this.#readEnvironment = read;
  }

  /** Checks the flags and takes the port. Nothing is served until `load`. */
  static async open(given: string[], flags: AgentFlags, base: DevSettings): Promise<Project> {
    const { byUrl, aliases } = connectionsOf(flags, given);
    const bundling = bundlingOf(flags);
    const loaders = findEntries(given).map((entry) => new AgentLoader(entry, base.dataDir, bundling));
    const applyEnvironment = environmentWith(byUrl);
    const settings = { ...base, aliases };
    const readEnvironment = async (): Promise<void> => {
      applyEnvironment();
      settings.model = await standInOf(flags);
    };
    await readEnvironment();
    process.setSourceMapsEnabled(true);
    return new Project(await DevServer.listen(settings, loaders.length), loaders, settings, readEnvironment);
  }

  /** Loads these entries afresh, and serves them if all of them load. */
  async load(wanted = this.loaders, signal?: AbortSignal): Promise<void> {
    const { server, settings } = this;
    await this.#readEnvironment();
    await createDataFolder(settings.dataDir).catch((cause: Error) => {
      throw new CliError(`${cause.message} Choose another with --data-dir.`, { cause });
    });
    const agents: Agent[] = [];
    for (const [index, loader] of this.loaders.entries()) {
      if (wanted.includes(loader))
        agents[index] = await server.inScopeOf(server.agents[index]!, () => loader.load(signal));
    }
    await server.serve(...agents);
  }

  async close(): Promise<void> {
    await Promise.all(this.loaders.map((loader) => loader.close()));
    await this.server.close();
  }
}
