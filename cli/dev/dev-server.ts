import type { Agent } from '../../lambda/agent/define-agent.ts';
import { allEnded } from '../../lambda/core/promises.ts';
import { listen, type Listening } from '../../lambda/hosts/node/listen.ts';
import { refuseOtherSites } from '../../lambda/hosts/node/origin-guard.ts';
import type { Authenticator } from '../../lambda/http/auth/authenticator.ts';
import { DevConsole } from '../console/dev-console.ts';
import { inDevScope } from '../console/record/dev-scope.ts';
import { Recorder } from '../console/record/recorder.ts';
import { CliError, usageError } from '../exit.ts';
import { authenticatorOf } from './callers.ts';
import { ServedAgent, slugOf } from './served-agent.ts';
import type { DevSettings } from './settings.ts';

/** One port that stays open while the agents behind it are replaced. Each has an index, and the first has the root. */
export class DevServer {
  readonly agents: ServedAgent[] = [];
  readonly #settings: DevSettings;
  readonly #auth: Authenticator;
  readonly #recorder = new Recorder();
  readonly #console: DevConsole;
  /** Until the agents have loaded, their paths are unknown. */
  readonly #loaded = Promise.withResolvers<void>();
  #listening!: Listening;

  private constructor(settings: DevSettings) {
    this.#settings = settings;
    this.#auth = authenticatorOf(settings, (request) => this.#senderOf(request)?.name);
    this.#console = new DevConsole({ agents: this.agents, auth: this.#auth, recorder: this.#recorder });
  }

  static async listen(settings: DevSettings, agentCount = 1): Promise<DevServer> {
    const server = new DevServer(settings);
    const { origin } = (server.#listening = await listen(
      (request) => server.#answer(request),
      settings.host,
      settings.port,
    ).catch((cause: NodeJS.ErrnoException) => {
      throw new CliError(explainListenFailure(cause, settings), { cause });
    }));
    for (let index = 0; index < agentCount; index++)
      server.agents.push(new ServedAgent({ settings, origin, isFirst: index === 0, auth: server.#auth }));
    return server;
  }

  get first(): ServedAgent {
    return this.agents[0]!;
  }

  /** Runs an agent's code, or loads it, with what `dev` gives that agent. */
  inScopeOf<Result>(served: ServedAgent, work: () => Result): Result {
    const connections = (): Record<string, object> => this.#connectionsOf(served);
    return inDevScope(
      { agent: served, recorder: this.#recorder, model: this.#settings.model, connections },
      work,
    );
  }

  /** Serves each agent in place of the one at its index. Where none is given, that one stays. */
  async serve(...agents: (Agent | undefined)[]): Promise<void> {
    this.#checkNames(this.agents.map((served, index) => agents[index]?.name ?? served.name));
    // Only now, so that an agent's own OpenTelemetry SDK has been registered first.
    await this.#recorder.start();
    const serving = this.agents.flatMap((served, index) => {
      const agent = agents[index];
      if (!agent) return [];
      return this.inScopeOf(served, () => served.serve(agent));
    });
    this.#loaded.resolve();
    await allEnded(serving);
  }

  /** In order, and with the port still open, since an agent may have tasks to cancel on those after it. */
  async close(): Promise<void> {
    this.#loaded.resolve();
    const closings: Promise<void>[] = [];
    for (const served of this.agents) {
      closings.push(served.close());
      await Promise.allSettled(closings);
    }
    await this.#listening.close(() => allEnded(closings)).finally(() => this.#recorder.stop());
  }

  async #answer(request: Request): Promise<Response> {
    const { origins, publicUrl } = this.#settings;
    const isFromWebApp = origins?.includes(request.headers.get('origin') ?? '');
    const refusal = isFromWebApp ? undefined : refuseOtherSites(request, publicUrl, this.#listening.origin);
    if (refusal) return refusal;
    await this.#loaded.promise;
    const url = new URL(request.url);
    const served = this.agents.findLast(({ mount }) => mount.relative(url)) ?? this.first;
    return this.inScopeOf(served, async () => {
      if (this.#senderOf(request)) return served.fetchAsNeighbour(request);
      return (
        (isFromWebApp ? undefined : await this.#console.answer(request, served)) ?? served.fetch(request)
      );
    });
  }

  #senderOf({ headers }: Request): ServedAgent | undefined {
    return this.agents.find(({ key }) => key === headers.get('x-api-key'));
  }

  /** As `A2AServer.connect` gives them: each of the others, with a credential that is this agent's own. */
  #connectionsOf(own: ServedAgent): Record<string, object> {
    const others = this.agents.filter((served) => served !== own && served.agent);
    const auth = { type: 'apiKey', value: own.key };
    const byName = new Map(others.map(({ name, localUrl }) => [name, { url: localUrl, auth }]));
    const aliased = [...(this.#settings.aliases ?? [])].flatMap(([alias, name]) =>
      byName.has(name) ? [[alias, byName.get(name)!] as const] : [],
    );
    return Object.fromEntries([...byName, ...aliased]);
  }

  #checkNames(names: string[]): void {
    const slugs = names.map(slugOf);
    const repeated = names.find((_, index) => slugs.indexOf(slugs[index]!) < index);
    if (repeated)
      throw new CliError(`Two agents have a name like '${repeated}'. Each needs its own, for its address.`);
    for (const [alias, name] of this.#settings.aliases ?? []) {
      if (!names.includes(name))
        throw usageError(`--connect ${alias} takes a URL, or one of these agents: ${names.join(', ')}.`);
    }
  }
}

function explainListenFailure(error: NodeJS.ErrnoException, { host, port }: DevSettings): string {
  switch (error.code) {
    case 'EADDRINUSE':
      return `Port ${port} is in use. Stop the program that has it, or choose another with --port (0 takes any free one).`;
    case 'EACCES':
      return `This user may not listen on port ${port}. Choose one above 1023 with --port.`;
    default:
      return `Cannot listen on ${host} (${error.code ?? error.message}). --host takes an address of this machine, such as 127.0.0.1.`;
  }
}
