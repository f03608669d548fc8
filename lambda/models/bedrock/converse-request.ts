import type { ConverseStreamRequest, OutputConfig, Tool } from '@aws-sdk/client-bedrock-runtime';
import type { Metadata } from '../../core/content.ts';
import type { ModelRequest, ToolSpec } from '../../core/contracts/model.ts';
import { log } from '../../telemetry/log.ts';
import { toConverseMessages } from './converse-messages.ts';
import { type ModelTraits, traitsOf } from './model-traits.ts';
import type { Settings } from './settings.ts';
import { strictSchema } from './strict-schema.ts';

export function toConverseRequest(
  { systemPrompt, messages, tools }: Omit<ModelRequest, 'signal'>,
  settings: Settings,
): ConverseStreamRequest {
  const known = traitsOf(settings.modelId);
  const traits = { ...known, pdfPages: settings.pdfPages ?? (known.pdfPages && !settings.textFormat) };
  const { modelId, maxTokens = traits.maxTokens, temperature, topP, stopSequences, guardrail } = settings;
  const request: ConverseStreamRequest = {
    modelId,
    system: systemPrompt?.trim() ? [{ text: systemPrompt.toWellFormed() }] : undefined,
    messages: toConverseMessages(messages, traits, tools.length > 0),
    toolConfig: tools.length > 0 ? { tools: toConverseTools(tools, settings) } : undefined,
    // Left unset, maxTokens reserves the model's maximum from the account's quota.
    inferenceConfig: { maxTokens, temperature, topP, stopSequences },
    guardrailConfig: guardrail && {
      guardrailIdentifier: guardrail.id,
      guardrailVersion: guardrail.version,
      streamProcessingMode: guardrail.mode ?? 'sync',
      // Only the trace tells a mask from a block.
      trace: 'enabled',
    },
    outputConfig: outputConfigOf(settings),
    serviceTier: settings.serviceTier && { type: settings.serviceTier },
    projectIdentifier: settings.project,
    requestMetadata: Object.keys(settings.requestMetadata ?? {}).length
      ? settings.requestMetadata
      : undefined,
    additionalModelRequestFields: settings.additionalRequestFields,
  };
  if (settings.promptCaching ?? (settings.cacheTtl || traits.caching !== 'none'))
    addCachePoints(request, traits, settings);
  return request;
}

function toConverseTools(tools: ToolSpec[], { strictTools = false }: Settings): Tool[] {
  const strictNames = Array.isArray(strictTools) ? strictTools : [];
  for (const wanted of strictNames) {
    if (!tools.some(({ name }) => name === wanted))
      log.warnOnce(`strictTools names ${wanted}, and the agent has no such tool.`);
  }
  return tools.map(({ name, description, inputSchema }) => {
    const strict = strictTools === true || strictNames.includes(name) || undefined;
    const { $schema: _, ...json } = (strict ? strictSchema(inputSchema) : inputSchema) as Metadata;
    return {
      toolSpec: {
        name,
        description: description.trim().toWellFormed() || undefined,
        inputSchema: { json },
        strict,
      },
    };
  });
}

function outputConfigOf({ effort, textFormat }: Settings): OutputConfig | undefined {
  if (!textFormat) return effort && { effort };
  const { $schema: _, ...schema } = textFormat['~standard'].jsonSchema.input({ target: 'draft-2020-12' });
  const jsonSchema = { name: 'answer', schema: JSON.stringify(strictSchema(schema)) };
  return { effort, textFormat: { type: 'json_schema', structure: { jsonSchema } } };
}

function addCachePoints(
  { system, toolConfig, messages = [] }: ConverseStreamRequest,
  traits: ModelTraits,
  { cacheTtl }: Settings,
): void {
  // Five minutes is the default, and some models refuse any `ttl`.
  const point = { cachePoint: { type: 'default', ...(cacheTtl === '1h' && { ttl: cacheTtl }) } } as const;
  system?.push(point);
  if (traits.caching === 'system') return;
  // Tools come before the system prompt, whose point covers them.
  if (!system) toolConfig?.tools?.push(point);
  // The last point writes the cache. The one before it reads what the previous call wrote.
  for (const { content = [] } of messages.filter(({ role }) => role === 'user').slice(-2)) {
    // Bedrock refuses a point straight after most documents, and has refused one after a PDF.
    const end = content.findLastIndex(({ document }) => !document) + 1;
    content.splice(end, 0, point);
  }
}
