import type { ProviderMetadata } from 'ai';
import { refuseUnknownOptions } from '../shared/options.ts';
import { setupError } from '../shared/warn.ts';

/** The settings of each call, under the AI SDK's names. One that is left out has the provider's default. */
export interface AiSdkModelOptions {
  /** The longest reply, which for most providers includes the thinking. */
  maxOutputTokens?: number;
  /** How varied the reply is. Many reasoning models refuse it. */
  temperature?: number;
  /** Samples only from the likeliest tokens that add up to this probability. */
  topP?: number;
  /** Samples only from this many of the likeliest tokens. */
  topK?: number;
  /** Discourages tokens that have already appeared. */
  presencePenalty?: number;
  /** Discourages tokens by how often they have appeared. */
  frequencyPenalty?: number;
  /** The model stops when it writes one of these. */
  stopSequences?: string[];
  /** Makes sampling repeatable, where the provider can. */
  seed?: number;
  /** How much the model thinks. It needs a provider for AI SDK 7. */
  reasoning?: 'provider-default' | 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  /** Settings that only one provider has, under that provider's name. */
  providerOptions?: ProviderMetadata;
  /** Added to each HTTP request. A function is called each time, so it can read a key that rotates. */
  headers?:
    | Record<string, string | undefined>
    | (() => Record<string, string | undefined> | Promise<Record<string, string | undefined>>);
}

const OPTION_NAMES: Record<keyof AiSdkModelOptions, true> = {
  maxOutputTokens: true,
  temperature: true,
  topP: true,
  topK: true,
  presencePenalty: true,
  frequencyPenalty: true,
  stopSequences: true,
  seed: true,
  reasoning: true,
  providerOptions: true,
  headers: true,
};

const NUMBERS = ['temperature', 'topP', 'topK', 'presencePenalty', 'frequencyPenalty', 'seed'] as const;
const REASONING = ['provider-default', 'none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'];

/** Nothing checks types before a bundle runs, and a provider ignores a setting that it does not know. */
export function checkOptions(options: AiSdkModelOptions): void {
  refuseUnknownOptions('aiSdkModel', options, Object.keys(OPTION_NAMES));
  const { maxOutputTokens = 1, reasoning = 'none' } = options;
  if (!Number.isInteger(maxOutputTokens) || maxOutputTokens < 1)
    throw setupError("aiSdkModel's maxOutputTokens must be a whole number above zero.");
  const notNumber = NUMBERS.find((name) => !Number.isFinite(options[name] ?? 0));
  if (notNumber) throw setupError(`aiSdkModel's ${notNumber} must be a number.`);
  if (!REASONING.includes(reasoning))
    throw setupError(`aiSdkModel's reasoning must be one of ${REASONING.join(', ')}.`);
}
