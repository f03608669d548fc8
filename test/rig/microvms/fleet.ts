import { type Fault, now } from '../aws-endpoint.ts';
import { listen, type Listener } from '../loopback.ts';
import { baseVersions, type Image } from './images.ts';
import { type Exchange, proxy } from './proxy.ts';
import type { ErrorName } from './rules.ts';
import { Vm } from './vm.ts';

type Hook<Result> = (exchange: Exchange) => Result | Promise<Result>;

/** A region's MicroVMs, with what a test can change about them. */
export class Fleet {
  /** In order of starting, ended ones included. */
  readonly vms: Vm[] = [];
  /** Later versions come later. */
  readonly images: Image[];
  /** The ARNs of the account's own network connectors. */
  readonly connectors: string[];
  readonly baseVersions = baseVersions(now() / 1000);
  /** Of running and suspended VMs together. */
  memoryQuotaMiB = 400 * 1024;
  /** Calls a second. */
  readonly rates: Record<string, number> = {
    RunMicrovm: 5,
    ResumeMicrovm: 5,
    SuspendMicrovm: 2,
    TerminateMicrovm: 10,
    CreateMicrovmAuthToken: 50,
    GetMicrovm: 100,
  };
  /** AWS does not document what a request for an ended VM's token gets. */
  tokenOfEndedVm: ErrorName | 'given' = 'ValidationException';
  readonly #before = new Set<Hook<Fault | void>>();
  readonly #after = new Set<Hook<unknown>>();
  readonly #listeners: Promise<Listener>[] = [];
  readonly #admitted = new Map<string, number[]>();
  #skipped = 0;
  #closed = false;

  constructor(images: Image[], connectors: string[]) {
    this.images = images;
    this.connectors = connectors;
  }

  /** Those that have not ended. */
  get live(): Vm[] {
    return this.vms.filter(({ ended }) => !ended);
  }

  /** Epoch seconds. */
  readonly now = (): number => now() / 1000 + this.#skipped;

  /** Moves the service's clock, and no other. VMs suspend and end, and tokens expire, before this returns. */
  advance(seconds: number): void {
    this.#skipped += seconds;
    for (const vm of this.vms) vm.settle();
  }

  /** Sees each request to an endpoint before the VM does. It may wait, or name a fault. Returns its remover. */
  interceptProxy(hook: Hook<Fault | void>): () => void {
    this.#before.add(hook);
    return () => void this.#before.delete(hook);
  }

  /** Sees each request to an endpoint with its reply, before the caller does. Returns its remover. */
  onExchange(hook: Hook<unknown>): () => void {
    this.#after.add(hook);
    return () => void this.#after.delete(hook);
  }

  /** Counts one call against its rate. */
  admits(operation: string): boolean {
    const recent = (this.#admitted.get(operation) ?? []).filter((at) => at > this.now() - 1);
    if (recent.length >= (this.rates[operation] ?? Infinity)) return false;
    this.#admitted.set(operation, [...recent, this.now()]);
    return true;
  }

  /** The VM is in `vms` at once, so that a rival request finds it. */
  start(request: unknown, image: Image): Vm {
    if (this.#closed) throw new Error('The service is closed.');
    const vm = new Vm(request, image, this.now);
    this.vms.push(vm);
    const setting = {
      now: this.now,
      mayResume: () => this.admits('ResumeMicrovm'),
      before: async (exchange: Exchange) => {
        let fault: Fault | void = undefined;
        for (const hook of this.#before) fault ??= await hook(exchange);
        return fault;
      },
      after: async (exchange: Exchange) => {
        for (const hook of this.#after) await hook(exchange);
      },
    };
    this.#listeners.push(listen((request, response) => proxy(vm, setting, request, response)));
    return vm;
  }

  /** Resolves once the VM has its endpoint. */
  async listening(vm: Vm): Promise<Vm> {
    vm.endpoint = new URL((await this.#listeners[this.vms.indexOf(vm)]).url).host;
    return vm;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.vms.map((vm) => vm.end('Success.')));
    await Promise.all(this.#listeners.map(async (listener) => (await listener).close()));
  }
}
