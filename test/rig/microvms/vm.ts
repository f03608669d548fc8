import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOOKS_PORT } from '../../../lambda/workspace/linux/microvm/settings.ts';
import { type Image, managedConnector } from './images.ts';
import { Machine } from './machine.ts';
import { MAX_LIFE_SECONDS } from './rules.ts';

export type State = 'PENDING' | 'RUNNING' | 'SUSPENDING' | 'SUSPENDED' | 'TERMINATING' | 'TERMINATED';

const STALE_SECONDS = 5;
const TOO_OLD = 'MicroVM exceeded maximum lifetime.';

/** The connectors that a request gets, named or not. */
export function connectorsOf(request: any, image?: Image): { ingress: string[]; egress: string[] } {
  const { ingressNetworkConnectors: ingress, egressNetworkConnectors: egress } = request;
  return {
    ingress: ingress?.length ? ingress : [managedConnector('HTTP_INGRESS')],
    egress: egress?.length ? egress : (image?.egress ?? []),
  };
}

/** One VM's life. Times are epoch seconds on the service's clock. */
export class Vm {
  readonly id = `microvm-${randomUUID()}`;
  /** The RunMicrovm request. */
  readonly request: any;
  readonly image: Image;
  readonly ingress: string[];
  /** Only recorded: no VM has a network here. */
  readonly egress: string[];
  readonly machine: Machine;
  /** Every state so far. */
  readonly history: State[] = ['PENDING'];
  readonly tokens = new Map<string, { expiresAt: number; ports: [number, number][] }>();
  endpoint = '';
  stateReason?: string;
  /** Aborts when the VM stops running, which cuts the requests in flight. */
  running = new AbortController();
  readonly #now: () => number;
  readonly #startedAt: number;
  #changedAt: number;
  #activeAt: number;
  #stale?: State;

  constructor(request: any, image: Image, now: () => number) {
    this.request = request;
    this.image = image;
    ({ ingress: this.ingress, egress: this.egress } = connectorsOf(request, image));
    this.#now = now;
    this.#startedAt = this.#changedAt = this.#activeAt = now();
    this.machine = new Machine(image);
    void this.machine.ended.then(() => this.end(`The image's command ended. ${this.machine.output}`.trim()));
    void this.#boot();
  }

  get state(): State {
    return this.history.at(-1)!;
  }

  get ended(): boolean {
    return this.state.startsWith('TERMINAT');
  }

  /** Ends it as the service might, unasked. */
  crash(): Promise<void> {
    return this.end('The MicroVM was stopped by an internal error.');
  }

  /** Calls a hook as Lambda would, and gives the status. */
  async hook(name: 'ready' | 'validate'): Promise<number> {
    const path = `/aws/lambda-microvms/runtime/v1/${name}`;
    return (await this.machine.request({ port: HOOKS_PORT, method: 'POST', path })).resume().statusCode!;
  }

  /** Bytes crossed the endpoint. */
  touch(): void {
    this.#activeAt = this.#now();
  }

  /** Does what the time that has passed calls for. */
  settle(): void {
    const { idlePolicy, maximumDurationInSeconds = MAX_LIFE_SECONDS } = this.request;
    const now = this.#now();
    const idleAt = this.#activeAt + (idlePolicy?.maxIdleDurationSeconds ?? Infinity);
    if (this.state === 'RUNNING' && now >= idleAt) this.suspend(idleAt);
    const abandoned =
      this.state === 'SUSPENDED' &&
      now >= this.#changedAt + (idlePolicy?.suspendedDurationSeconds ?? Infinity);
    if (abandoned || now >= this.#startedAt + maximumDurationInSeconds) void this.end(TOO_OLD);
  }

  suspend(at = this.#now()): void {
    this.#enter('SUSPENDING', at);
    this.running.abort();
    this.machine.freeze();
    this.#enter('SUSPENDED', at);
  }

  resume(): void {
    this.#enter('PENDING');
    this.machine.thaw();
    this.running = new AbortController();
    this.touch();
    this.#enter('RUNNING');
  }

  async end(reason: string): Promise<void> {
    if (this.ended) return this.machine.ended;
    const before = this.state;
    this.stateReason = reason;
    this.#enter('TERMINATING');
    this.running.abort();
    void this.machine.kill();
    this.#enter('TERMINATED');
    this.#stale = before;
    await this.machine.ended;
  }

  /** For GetMicrovm, which is eventually consistent: the first read after a change misses it. */
  read() {
    const state = (this.#now() < this.#changedAt + STALE_SECONDS && this.#stale) || this.state;
    this.#stale = undefined;
    return this.describe(state);
  }

  describe(state = this.state) {
    const { executionRoleArn, idlePolicy, maximumDurationInSeconds = MAX_LIFE_SECONDS } = this.request;
    return {
      microvmId: this.id,
      state,
      endpoint: this.endpoint,
      imageArn: this.image.arn,
      imageVersion: this.image.version,
      executionRoleArn,
      idlePolicy,
      maximumDurationInSeconds,
      startedAt: this.#startedAt - this.#ahead,
      ingressNetworkConnectors: this.ingress,
      egressNetworkConnectors: this.egress,
      ...(state === 'TERMINATED' && {
        terminatedAt: this.#changedAt - this.#ahead,
        stateReason: this.stateReason,
      }),
    };
  }

  /** Callers compare dates with their own clocks, which no test moves. So advancing makes a VM older instead. */
  get #ahead(): number {
    return Math.round(this.#now() - Date.now() / 1000);
  }

  #enter(state: State, at = this.#now()): void {
    this.#stale = this.state;
    this.#changedAt = at;
    this.history.push(state);
  }

  /** On AWS a VM is restored from a snapshot, which was taken once this hook had answered. */
  async #boot(): Promise<void> {
    while (!this.ended && (await this.hook('ready').catch(() => 503)) !== 200) await sleep(20);
    if (this.ended) return;
    this.touch();
    this.#enter('RUNNING');
  }
}
