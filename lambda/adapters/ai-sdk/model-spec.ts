// The AI SDK's provider specification. Its types are reached through `ai`, which is all that a user installs.
import type { LanguageModel } from 'ai';

/** A model of specification v4. */
export type ProviderModel = Extract<LanguageModel, { specificationVersion: 'v4' }>;
/** What `doStream` takes. */
export type ProviderCall = Parameters<ProviderModel['doStream']>[0];
/** One message of a call's prompt. */
export type ProviderMessage = ProviderCall['prompt'][number];
/** One event of a call's stream. */
export type ProviderPart =
  Awaited<ReturnType<ProviderModel['doStream']>>['stream'] extends ReadableStream<infer Part> ? Part : never;
/** A stream's last event. */
export type ProviderFinish = Extract<ProviderPart, { type: 'finish' }>;
/** The tokens of one call, as a provider counts them. */
export type ProviderUsage = ProviderFinish['usage'];
