import type { Usage } from 'a2a-cdk/runtime';
import type { ProviderUsage } from './model-spec.ts';

/** A provider's count, with the cached tokens apart from the other input. What it did not report is zero. */
export function toUsage({ inputTokens, outputTokens }: ProviderUsage): Usage {
  const { total = 0, noCache, cacheRead = 0, cacheWrite = 0 } = inputTokens;
  return {
    inputTokens: Math.max(0, noCache ?? total - cacheRead - cacheWrite),
    outputTokens: outputTokens.total ?? (outputTokens.text ?? 0) + (outputTokens.reasoning ?? 0),
    ...(cacheRead > 0 && { cacheReadTokens: cacheRead }),
    ...(cacheWrite > 0 && { cacheWriteTokens: cacheWrite }),
  };
}
