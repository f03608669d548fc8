// One client for each model id, however many contexts use it.
import type { Behavior } from '../core/contracts/behavior.ts';
import type { Model } from '../core/contracts/model.ts';
import { devHooks } from '../telemetry/dev-hooks.ts';
import { bedrock } from './bedrock/bedrock-model.ts';
import { DEFAULT_MODEL_VARIABLE } from './bedrock/default-model.ts';

const modelsById = new Map<string | undefined, Model>();

export function resolveModel(model: Behavior['model']): Model {
  if (typeof model === 'object') return model;
  const id = model || process.env[DEFAULT_MODEL_VARIABLE];
  // A stand-in must stay out of the cache, since a reload of `.env` replaces it.
  let resolved = devHooks()?.model ?? modelsById.get(id);
  if (!resolved) modelsById.set(id, (resolved = bedrock(model ? { modelId: model } : {})));
  return resolved;
}
