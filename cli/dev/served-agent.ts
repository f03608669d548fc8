import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { Agent } from '../../lambda/agent/define-agent.ts';
import { type OpenApp, openApp } from '../../lambda/hosts/node/app.ts';
import { type Mount, mountOf } from '../../lambda/hosts/node/mount.ts';
import { isLoopback } from '../../lambda/hosts/node/origin-guard.ts';
import type { Authenticator } from '../../lambda/http/auth/authenticator.ts';
import type { ConsoleAgent } from '../console/console-agent.ts';
import type { LoadStatus } from '../console/replies.ts';
import { CliError, messageOf } from '../exit.ts';
import type { DevSettings } from './settings.ts';

// A step that takes longer resumes from its checkpoint, so nobody waits long for a reload or for Ctrl-C.
const GRACE_MS = 2000;
const MAX_SLUG_CHARACTERS = 60;

/** An agent's name as part of a path. */
export function slugOf(name: string): string {
  const words = name.toLowerCase().replace(/[^\p{L}\p{M}\p{N}_]+/gu, '-');
  return Array.from(words).slice(0, MAX_SLUG_CHARACTERS).join('');
}

const inodeOf = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.ino;

interface Place {
  settings: DevSettings;
  /** Of the port on this machine. */
  origin: string;
  isFirst: boolean;
  auth: Authenticator;
}

/** One agent's place on the server, which lasts while its code is replaced. */
export class ServedAgent implements ConsoleAgent {
  /** With which it calls the other agents. */
  readonly key = randomBytes(24).toString('base64url');
  agent: Agent | undefined;
  load: LoadStatus = { count: 0, at: 0 };
  /** Requests wait on this during a reload. An error stands for an agent that did not start. */
  opened: Promise<OpenApp | Error> = Promise.resolve(new Error('It has yet to load.'));
  readonly #place: Place;
  #folderInode: number | undefined;

  constructor(place: Place) {
    this.#place = place;
  }

  get name(): string {
    return this.agent?.name ?? '';
  }

  get mount(): Mount {
    return mountOf(this.#mountOptions);
  }

  /** The address on the card. */
  get url(): string {
    return this.mount.baseUrl(this.#place.origin);
  }

  /** Its address on this machine, whatever proxy stands before it. */
  get localUrl(): string {
    return this.#place.origin + new URL(this.url).pathname;
  }

  /** The stores would go on writing to deleted files. A turn may have made the folder again since. */
  get hasLostItsFolder(): boolean {
    return this.#folderInode !== undefined && this.#folderInode !== inodeOf(this.dataDir);
  }

  get dataDir(): string {
    return join(this.#place.settings.dataDir, this.#subpath);
  }

  /** Serves this agent in place of the last one, and hands it that one's running turns. */
  async serve(agent: Agent): Promise<void> {
    this.agent = agent;
    this.#folderInode = undefined;
    const next = this.close().then(() => this.#open(agent));
    this.opened = next.catch((error: Error) => error);
    await next;
    this.#folderInode = inodeOf(this.dataDir);
    this.load = { count: this.load.count + 1, at: Date.now() };
  }

  async fetch(request: Request): Promise<Response> {
    const opened = await this.opened;
    return opened instanceof Error
      ? new Response('The agent did not start. The terminal that runs it says why.\n', { status: 503 })
      : opened.app.fetch(request);
  }

  /** For another served agent, whose calls must not go out through whatever stands at the public URL. */
  async fetchAsNeighbour(request: Request): Promise<Response> {
    const response = await this.fetch(request);
    if (!response.ok || !request.url.endsWith('/agent-card.json')) return response;
    const card = (await response.text()).replaceAll(this.url, this.localUrl);
    return new Response(card, { headers: { 'content-type': 'application/json' } });
  }

  async close(): Promise<void> {
    const opened = await this.opened;
    if (!(opened instanceof Error)) await opened.app.close(GRACE_MS);
  }

  /** Below the first agent's address, and below its data folder. */
  get #subpath(): string {
    return this.#place.isFirst ? '' : `agents/${slugOf(this.name)}`;
  }

  get #mountOptions(): { publicUrl?: string; mountPath?: string } {
    const { publicUrl } = this.#place.settings;
    return publicUrl
      ? { publicUrl: mountOf({ publicUrl }).baseUrl(publicUrl) + this.#subpath }
      : { mountPath: this.#subpath };
  }

  async #open(agent: Agent): Promise<OpenApp> {
    const { settings, auth } = this.#place;
    const { host, origins, awsEndpoint } = settings;
    const options = {
      ...this.#mountOptions,
      dataDir: this.dataDir,
      cors: origins && { allowOrigins: origins },
      auth,
      aws: awsEndpoint
        ? await (await import('./emulator.ts')).prepareEmulator(awsEndpoint, agent.name)
        : undefined,
      outbound: isLoopback(host) ? { allowLoopback: true, ...agent.options.outbound } : undefined,
      retentionDays: process.env.A2A_RETENTION_DAYS ? Number(process.env.A2A_RETENTION_DAYS) : undefined,
    };
    return openApp(agent, options, isLoopback(host) ? this.url : undefined).catch((cause: Error) => {
      const fix =
        cause.name === 'DataFolderBusy' ? ' Stop that one, or give this one its own with --data-dir.' : '';
      throw new CliError(messageOf(cause) + fix, { cause });
    });
  }
}
