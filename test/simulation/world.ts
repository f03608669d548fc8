// Instances of the real task service, on shared stores, behind a network that fails.
import { type AgentTasksOptions, createAgentTasks } from '../../lambda/agent/agent-tasks.ts';
import type { Clock } from '../../lambda/core/clock.ts';
import type { Invocation, TaskService } from '../../lambda/tasks/operations.ts';
import type { Backend } from '../../lambda/tasks/ports.ts';
import { secondsToHold } from '../../lambda/tasks/wake-up-sender.ts';
import { memoryQueue, memoryStores } from '../support/memory-backend.ts';
import { type Scheduler, START } from './scheduler.ts';

export interface Outage {
  ports: (keyof Backend)[];
  /** From the world's start. */
  fromMs: number;
  untilMs: number;
  /** How long a call hangs before it fails. */
  hangMs?: number;
}

/** Chances are for each store call. */
export interface Faults {
  crash: number;
  maxCrashes: number;
  pause: number;
  error: number;
  lostReply: number;
  oddWakeUp: number;
  timeoutMs: number;
  /** Instances serve many calls at once, as containers do. */
  shared: boolean;
  /** Only one is alive at a time, and it knows that. Needs `shared`. */
  isSole: boolean;
  outages: Outage[];
  /** When the instances are shut down gracefully, one after another. */
  restarts: { atMs: number; graceMs: number }[];
  /** The most by which two instances' clocks differ. */
  skewMs: number;
  /** The chances apply at the world's start, and again for this long when a wait goes on or ends. */
  relapseMs: number;
  /** The chance that a wake-up first meets a worker that has just started, and so may be held. */
  coldWorker: number;
}

export const CALM: Faults = {
  crash: 0,
  maxCrashes: 0,
  pause: 0,
  error: 0,
  lostReply: 0,
  oddWakeUp: 0,
  timeoutMs: 900_000,
  shared: false,
  isSole: false,
  outages: [],
  restarts: [],
  skewMs: 0,
  relapseMs: 0,
  coldWorker: 0,
};

const FAULTS_END = START + 150_000;
/** As docs/guarantees.md states. */
const ALLOWED_SKEW_MS = 19_000;

export class Instance {
  alive = true;
  busy = 0;
  pausedUntil = 0;
  /** A pause or a failed call excuses it from the time limit on cancels. */
  troubled = false;
  /** When a store last kept it waiting for seconds. */
  slowedAt = 0;
  /** The ports on which its latest call failed. */
  readonly failing = new Set<string>();
  readonly onCrash = new Set<() => void>();
  readonly clock: Clock;
  service!: TaskService;
  readonly #time: Scheduler;

  constructor(time: Scheduler, aheadMs: number) {
    this.#time = time;
    this.clock = {
      now: () => time.now + aheadMs,
      random: () => time.random(),
      after: (ms, action) => this.#after(ms, action),
    };
  }

  #after(ms: number, action: () => void) {
    const fire = () => {
      if (!this.alive) return;
      if (this.pausedUntil > this.#time.now)
        cancel = this.#time.after(this.pausedUntil - this.#time.now, fire);
      else action();
    };
    let cancel = this.#time.after(ms, fire);
    return () => cancel();
  }
}

type SettingsFor = (instance: Instance) => Pick<AgentTasksOptions, 'agent' | 'eventBus'>;

export class Crashed extends Error {}

export class World {
  readonly time: Scheduler;
  readonly faults: Faults;
  readonly stores: Backend;
  readonly crashes: number[] = [];
  readonly problems: string[] = [];
  /** Pauses and failed calls. */
  troubles = 0;
  freezes = 0;
  /** When each crash, pause, failed call and odd wake-up came. */
  readonly disturbedAt: number[] = [];
  /** Wake-ups whose handler died or threw. */
  redelivered = 0;
  /** Instances that had to stop while the file store, their last way to say why, was failing. */
  silenced = 0;
  /** Invocations that reached their time limit after a store had kept them waiting. */
  slowed = 0;
  /** Store calls that hung. */
  readonly hangs: { instance: Instance; from: number; until: number }[] = [];
  restarted = 0;
  wakeUps = 0;
  holds = 0;
  /** Sees each store call before it is sent. */
  onCall = (_name: string, _instance: Instance): void => {};
  #instances: Instance[] = [];
  #started = 0;
  #faultsEnd = FAULTS_END;
  #isCalm = false;
  readonly #delivered = new Set<string>();
  readonly #settingsFor: SettingsFor;

  constructor(time: Scheduler, faults: Faults, settingsFor: SettingsFor) {
    this.time = time;
    this.faults = faults;
    this.#settingsFor = settingsFor;
    this.stores = {
      ...memoryStores(),
      queue: memoryQueue(
        (message) => this.#receive(message),
        (ms, deliver) => this.#schedule(ms, deliver),
      ),
    };
    for (const { atMs, graceMs } of faults.restarts) time.after(atMs, () => void this.#restart(graceMs));
  }

  get disturbances() {
    return this.disturbedAt.length;
  }

  get clocksAgree() {
    return this.faults.skewMs <= ALLOWED_SKEW_MS;
  }

  #outageOf(port: string) {
    const at = this.time.now - START;
    return this.faults.outages.find(
      ({ ports, fromMs, untilMs }) => ports.includes(port as keyof Backend) && at >= fromMs && at < untilMs,
    );
  }

  async #restart(graceMs: number) {
    for (const instance of this.#instances) {
      if (!this.#instances.includes(instance)) continue;
      this.#instances = this.#instances.filter((other) => other !== instance);
      this.restarted++;
      await new Promise<void>((resolve) => {
        instance.onCrash.add(resolve);
        void instance.service.close(graceMs).then(resolve);
      });
      this.#noteSilence(instance);
    }
  }

  /** For an instance whose time has run out. */
  #noteSilence({ failing }: Instance) {
    if (failing.has('files')) this.silenced++;
  }

  freeze(instance: Instance, ms: number) {
    instance.pausedUntil = this.time.now + ms;
    this.freezes++;
    this.#trouble(instance);
  }

  /** Brings the faults back. Were they to last for hours, the worst would keep a shared instance frozen throughout. */
  relapse(afterMs = 0) {
    const { time, faults } = this;
    time.after(afterMs, () => (this.#faultsEnd = Math.max(this.#faultsEnd, time.now + faults.relapseMs)));
  }

  /** Ends the chances of faults for good. */
  calm() {
    this.#isCalm = true;
  }

  #befalls(probability: number) {
    return !this.#isCalm && this.time.now < this.#faultsEnd && this.time.chance(probability);
  }

  crash(instance: Instance) {
    if (!instance.alive) return;
    instance.alive = false;
    this.crashes.push(this.time.now);
    this.disturbedAt.push(this.time.now);
    this.#instances = this.#instances.filter((other) => other !== instance);
    for (const notify of instance.onCrash) notify();
  }

  /** Any point at which an instance waits is one where it may die or freeze. */
  tempt(instance: Instance, crash = this.faults.crash) {
    if (this.crashes.length < this.faults.maxCrashes && this.#befalls(crash)) this.crash(instance);
    else if (this.#befalls(this.faults.pause))
      this.freeze(instance, this.time.pick([3000, 25_000, 35_000, 70_000]));
  }

  #trouble(instance: Instance) {
    instance.troubled = true;
    this.troubles++;
    this.disturbedAt.push(this.time.now);
  }

  /** One invocation. Rejects with `Crashed` if its instance dies first. */
  invoke<Result>(
    work: (service: TaskService, invocation: Invocation, instance: Instance) => Promise<Result>,
  ): Promise<Result> {
    const { shared, isSole, timeoutMs } = this.faults;
    const instance =
      (shared
        ? this.#instances[isSole ? 0 : this.time.between(0, 2)]
        : this.#instances.find(({ busy }) => !busy)) ?? this.#start();
    const deadline = shared ? undefined : instance.clock.now() + timeoutMs;
    const startedAt = this.time.now;
    instance.busy++;
    const cancelTimeout = shared
      ? undefined
      : this.time.after(timeoutMs, () => {
          if (instance.alive && !instance.troubled)
            this.problems.push('an invocation ran into its time limit');
          this.crash(instance);
        });
    return new Promise((resolve, reject) => {
      const onCrash = () => reject(new Crashed());
      instance.onCrash.add(onCrash);
      void work(instance.service, { deadline }, instance)
        .then(resolve, reject)
        .then(() => instance.service.idle())
        .then(() => {
          instance.onCrash.delete(onCrash);
          instance.busy--;
          if (!shared && this.time.now > startedAt + timeoutMs - 10_000) {
            if (instance.slowedAt >= startedAt) this.slowed++;
            else this.#noteSilence(instance);
          }
          cancelTimeout?.();
        });
    });
  }

  /** Their code is loaded on first use. */
  operatorsOf({ service }: Instance) {
    return this.time.standStill(service.operators());
  }

  #start() {
    // The extremes come first, since most worlds have few instances.
    const share = [0.5, -0.5][this.#started++] ?? this.time.random() - 0.5;
    const instance = new Instance(this.time, Math.round(share * this.faults.skewMs));
    const remote = (portName: string, port: any) =>
      Object.fromEntries(
        Object.keys(port).map((name) => [
          name,
          (...args: unknown[]) => {
            this.onCall(`${portName}.${name}`, instance);
            return this.#call(instance, portName, () => port[name](...args));
          },
        ]),
      );
    const backend = Object.fromEntries(
      Object.entries(this.stores).map(([name, port]) => [name, remote(name, port)]),
    ) as unknown as Backend;
    instance.service = createAgentTasks({
      ...this.#settingsFor(instance),
      isSoleInstance: this.faults.isSole,
      backend,
      serverId: 'sim',
      ownUrl: 'https://agent.invalid/',
      clock: instance.clock,
    });
    this.#instances.push(instance);
    return instance;
  }

  #call(instance: Instance, port: string, apply: () => Promise<unknown>) {
    const { time, faults } = this;
    return new Promise((resolve, reject) => {
      const reply = (result: Promise<unknown>, hangMs = 0) => {
        result.catch(() => {});
        this.tempt(instance);
        instance.clock.after(hangMs + time.between(1, 12), () => void result.then(resolve, reject));
      };
      const arrive = () => {
        const outage = this.#outageOf(port);
        instance.failing.delete(port);
        if (outage) {
          this.#trouble(instance);
          instance.failing.add(port);
          if (outage.hangMs) {
            instance.slowedAt = time.now;
            this.hangs.push({ instance, from: time.now, until: time.now + outage.hangMs });
          }
          reply(Promise.reject(new Error('unreachable')), outage.hangMs);
        } else if (this.#befalls(faults.error)) {
          this.#trouble(instance);
          instance.failing.add(port);
          if (time.chance(0.5)) void apply().catch(() => {});
          reply(Promise.reject(new Error('throttled')));
        } else if (this.#befalls(faults.lostReply)) {
          // The SDK sends the call again, and others may write in between.
          this.#trouble(instance);
          void apply().catch(() => {});
          const againMs = time.pick([5, 100, 3000]);
          if (againMs > 1000) instance.slowedAt = time.now;
          instance.clock.after(againMs, () => reply(apply()));
        } else reply(apply());
      };
      this.tempt(instance);
      // A frozen process sends its request late. One that is on the wire lands even if the sender dies.
      if (instance.alive && instance.pausedUntil <= time.now) time.after(time.between(1, 12), arrive);
      else instance.clock.after(0, () => time.after(time.between(1, 12), arrive));
    });
  }

  #secondsHeld(message: string) {
    const { time, faults } = this;
    if (!faults.coldWorker || this.#delivered.has(message)) return 0;
    this.#delivered.add(message);
    const now = time.now + Math.round((time.random() - 0.5) * faults.skewMs);
    return time.chance(faults.coldWorker) ? secondsToHold(message, now) : 0;
  }

  async #receive(message: string) {
    const seconds = this.#secondsHeld(message);
    if (seconds > 0) {
      this.holds++;
      await this.time.sleep(seconds * 1000);
    }
    this.wakeUps++;
    const { erasure, overdue } = JSON.parse(message);
    await this.invoke((service, invocation, instance) => {
      const wake = () => service.wake(message, invocation);
      return erasure ? this.operatorsOf(instance).then(wake) : wake();
    }).catch((error) => {
      // That is how it reaches the dead letters, and it excuses no delay of the task.
      if (overdue && /keeps failing/.test(error.message)) throw error;
      if (!(error instanceof Crashed) && error.name !== 'StoreUnavailable')
        this.problems.push(`a wake-up threw ${error.stack}`);
      this.redelivered++;
      throw error;
    });
  }

  /** Wake-ups come late, out of order and twice. */
  #schedule(delayMs: number, deliver: () => void) {
    const { time, faults } = this;
    const late = this.#befalls(faults.oddWakeUp) ? time.between(0, 60_000) : 0;
    time.after(delayMs + time.between(5, 300) + late, deliver);
    const isRepeated = this.#befalls(faults.oddWakeUp);
    if (isRepeated) time.after(delayMs + time.pick([10, 200, 40_000]), deliver);
    if (late || isRepeated) this.disturbedAt.push(time.now + delayMs);
  }
}
