// `inOrder` keeps one line for each process, and a sub-agent's turns wait in it. Simulated instances share a process,
// so one that crashed would block the others for ever. This gives each instance a line of its own.
import { AsyncLocalStorage } from 'node:async_hooks';
import assert from 'node:assert/strict';
import { inOrder } from '../../lambda/core/in-order.ts';

type Lines = Map<string, unknown>;

const current = new AsyncLocalStorage<Lines>();

/** The module does not export its map, so it is caught in the act of being read. */
function sharedLines() {
  const get = Object.getOwnPropertyDescriptor(Map.prototype, 'get')!;
  const readers: Lines[] = [];
  Object.defineProperty(Map.prototype, 'get', {
    value(this: Lines) {
      readers.push(this);
    },
  });
  try {
    void inOrder('probe', undefined, async () => {});
  } finally {
    Object.defineProperty(Map.prototype, 'get', get);
  }
  assert.equal(readers.length, 1, 'inOrder no longer keeps its lines in one Map');
  return readers[0]!;
}

const outside: Lines = new Map();
const lines = () => current.getStore() ?? outside;
Object.assign(sharedLines(), {
  get: (key: string) => lines().get(key),
  set: (key: string, last: unknown) => lines().set(key, last),
  delete: (key: string) => lines().delete(key),
});

/** Returns a function that runs work as a new process would. */
export function ownProcess() {
  const own: Lines = new Map();
  return <Result>(work: () => Result) => current.run(own, work);
}
