// Where in an adapter's run the code is. LangChain's classes are wrapped once for the process, and do as they always
// did for code that is in no such run.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Bridge } from '../shared/bridge.ts';
import type { Earlier } from './refusals.ts';
import { Codec } from './saved-values.ts';

/** One run of `execute`. */
export interface GraphRun {
  bridge: Bridge;
  /** Whether the models' text is the answer. */
  streams: boolean;
  earlier: Earlier;
  /** The channels that must never be saved. */
  untracked: Set<string>;
  hasEnded: boolean;
}

/** The root graph, or one run of a node, tool or model. */
export interface Frame {
  run: GraphRun;
  kind: 'graph' | 'node' | 'tool' | 'model';
  codec: Codec;
  /** What its models streamed to the caller. */
  said: string[];
  /** The namespaces of the graphs that it has run, in order. */
  graphs: string[];
  /** The nodes of the graph that it runs, where that is known. */
  nodes?: object;
  /** The ids of tool calls that are the same on every run, since they come from a saved message. */
  callIds: Set<string | undefined>;
}

export const frames = new AsyncLocalStorage<Frame | undefined>();

export function newFrame(kind: Frame['kind'], { run, codec }: Pick<Frame, 'run' | 'codec'>): Frame {
  return { run, kind, codec: new Codec(codec), said: [], graphs: [], callIds: new Set() };
}

/** Undefined inside a model's call too: a model may call another, and the two are one step. */
export function activeFrame(): Frame | undefined {
  const frame = frames.getStore();
  return frame && !frame.run.hasEnded && frame.kind !== 'model' ? frame : undefined;
}

const wrappers = new WeakSet<object>();

/** Has `wrapper` run in the place of a class's method, for calls from inside a run. */
export function wrapMethod<Self, Given extends unknown[], Result>(
  prototype: object,
  name: string,
  wrapper: (frame: Frame, self: Self, original: (...given: Given) => Result, ...given: Given) => Result,
): void {
  const original = Reflect.get(prototype, name) as (this: Self, ...given: Given) => Result;
  if (wrappers.has(original)) return;
  function wrapped(this: Self, ...given: Given): Result {
    const frame = activeFrame();
    return frame ? wrapper(frame, this, original.bind(this), ...given) : original.apply(this, given);
  }
  wrappers.add(wrapped);
  Object.defineProperty(prototype, name, { value: wrapped, writable: true, configurable: true });
}
