import { canonicalJson, keyOf } from '../../core/keys.ts';
import type { WireMessage } from '../../core/wire.ts';

/** Task ids derive from this, so the recipe can never change. */
export function digestOf(message: WireMessage): string {
  return keyOf(canonicalJson(message));
}
