// Which of the AI SDK's models can be called, and how those of the earlier specification differ.
import { setupError } from '../shared/warn.ts';
import type { AiSdkModelOptions } from './model-options.ts';
import type { ProviderCall, ProviderModel } from './model-spec.ts';

const EXAMPLE = "as in aiSdkModel(anthropic('claude-sonnet-4-6'))";
const UPGRADE = "Install the provider's latest release, as in `npm install ai@7 @ai-sdk/anthropic@latest`.";

/** The model as one of specification v4. Throws, and says what to give instead, if it cannot be called. */
export function currentModel(given: unknown, { reasoning }: AiSdkModelOptions): ProviderModel {
  if (typeof given === 'string') {
    throw setupError(
      `aiSdkModel takes a provider's model and not an id, ${EXAMPLE}. ` +
        "For Vercel's AI Gateway, give it gateway(id) from 'ai'. For Bedrock, give the id to `model` itself.",
    );
  }
  const model = Object(given) as Record<string, unknown>;
  if (typeof model.doStream !== 'function' || typeof model.doGenerate !== 'function') {
    throw setupError(
      typeof given === 'function' || model.languageModel
        ? `aiSdkModel takes a model, and this is a provider. Call it with a model's id, ${EXAMPLE}.`
        : `aiSdkModel takes a language model of the AI SDK, ${EXAMPLE}.`,
    );
  }
  const version = String(model.specificationVersion);
  const { provider, modelId } = given as ProviderModel;
  if (version === 'v4') return given as ProviderModel;
  const found = `${modelId} from ${provider} follows the AI SDK's specification ${version}`;
  if (version !== 'v3') {
    const isNewer = Number(version.slice(1)) > 4;
    const fix = isNewer ? "Update a2a-cdk, or install the provider's release for ai@7." : UPGRADE;
    throw setupError(`${found}, and aiSdkModel takes v3 and v4. ${fix}`);
  }
  if (reasoning !== undefined)
    throw setupError(`${found}, which has no reasoning setting. Use providerOptions instead. Or: ${UPGRADE}`);
  return fromV3(given as ProviderModel);
}

/** Of what is sent and read here, only a file's data differs: v3 takes it bare. */
function fromV3(model: ProviderModel): ProviderModel {
  const bare = (call: ProviderCall): ProviderCall => {
    const prompt = call.prompt.map((message) => {
      if (message.role !== 'user') return message;
      const content = message.content.map((part) =>
        part.type === 'file' && part.data.type === 'data' ? { ...part, data: part.data.data } : part,
      );
      return { ...message, content };
    });
    return { ...call, prompt: prompt as ProviderCall['prompt'] };
  };
  return {
    specificationVersion: 'v4',
    provider: model.provider,
    modelId: model.modelId,
    supportedUrls: {},
    doGenerate: (call) => model.doGenerate(bare(call)),
    doStream: (call) => model.doStream(bare(call)),
  };
}
