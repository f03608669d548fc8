export type { AdapterOptions } from '../shared/options.ts';
export { aiSdkModel, type AiSdkModelOptions } from './ai-sdk-model.ts';
export { type AiSdkAgent, type AiSdkSettings, fromAiSdk } from './from-ai-sdk.ts';
