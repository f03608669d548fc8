// Strands' `appState`, kept for the context. A rerun sees the state that the first run saw, so that its hooks decide
// alike. Only changed keys are stored, each change once, so a turn that paused undoes nothing of those that came between.
import { isDeepStrictEqual } from 'node:util';
import type { JSONValue, StateStore } from '@strands-agents/sdk';
import { currentTurn } from 'a2a-cdk/runtime';
import type { Bridge } from '../shared/bridge.ts';
import { readStored, writeStored } from './stored.ts';

type Values = Record<string, JSONValue>;
/** A key without a value was deleted. */
export type Changes = [key: string, value?: JSONValue][];

const NAME = 'appState';

export function changesBetween(before: Values, after: Values): Changes {
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...keys]
    .filter((key) => !isDeepStrictEqual(before[key], after[key]))
    .map((key) => (Object.hasOwn(after, key) ? [key, after[key]] : [key]));
}

export function applyChanges(store: StateStore, changes: Changes): void {
  for (const [key, value] of changes) {
    if (value === undefined) store.delete(key);
    else store.set(key, value);
  }
}

function changed(values: Values, changes: Changes): Values {
  const entries = [
    ...new Map<string, JSONValue | undefined>([...Object.entries(values), ...(changes as [])]),
  ];
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Values;
}

export class AppState {
  readonly #bridge: Bridge;
  readonly #store: StateStore;
  /** The context's state, as far as this run knows it. */
  #stored: Values = {};
  /** The agent's state without the changes that have yet to be stored. */
  #settled: Values = {};

  constructor(bridge: Bridge, store: StateStore) {
    this.#bridge = bridge;
    this.#store = store;
  }

  /** Lays the context's state over the values that the agent was built with. */
  async load(): Promise<void> {
    const stored = await this.#bridge.turn.step('appState', () => this.#read(), { idempotent: true });
    this.#settled = this.#store.getAll();
    this.adopt(Object.entries(stored));
  }

  /** What other turns have stored while this one was paused. Its answer differs from run to run, so journal it. */
  news(): Changes {
    return changesBetween(this.#stored, this.#read());
  }

  /** Takes over changes that are stored already. */
  adopt(changes: Changes): void {
    applyChanges(this.#store, changes);
    this.#settled = changed(this.#settled, changes);
    this.#stored = changed(this.#stored, changes);
  }

  /** Stores these changes in a step, or by default all that hooks have made since the last one. */
  async save(occasion: string, changes = changesBetween(this.#settled, this.#store.getAll())): Promise<void> {
    if (changes.length === 0) return;
    const { turn } = this.#bridge;
    const name = `appState ${occasion}`.slice(0, 256);
    this.#settled = changed(this.#settled, changes);
    await this.#bridge.guard(() => turn.step(name, () => this.write(changes), { idempotent: true }));
    this.#stored = changed(this.#stored, changes);
  }

  /** Stores changes at once, for code that is inside a step. */
  async write(changes: Changes): Promise<void> {
    if (changes.length === 0) return;
    this.#settled = changed(this.#settled, changes);
    this.#stored = changed(this.#stored, changes);
    await writeStored(currentTurn().state, NAME, changed(this.#read(), changes));
  }

  #read(): Values {
    return readStored<Values>(this.#bridge.turn.state, NAME) ?? {};
  }
}
