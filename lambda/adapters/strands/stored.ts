// What the adapter keeps in `turn.state` and `turn.checkpoint`, each value with the version of its format.
import type { Turn } from 'a2a-cdk/runtime';
import { setupError } from '../shared/warn.ts';

type Store = Turn['state'];

const FORMAT = 1;

export function readStored<Value>(store: Store, name: string): Value | undefined {
  const stored = store.get<{ format: number; value: Value }>(`strands:${name}`);
  if (!stored || stored.format === FORMAT) return stored?.value;
  throw setupError(`fromStrands cannot read format ${stored.format}. Deploy the release that wrote it.`);
}

export function writeStored(store: Store, name: string, value: unknown): Promise<void> {
  return store.set(`strands:${name}`, { format: FORMAT, value });
}
