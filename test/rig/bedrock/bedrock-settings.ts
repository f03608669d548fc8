/** What Bedrock refuses in a request's model id and options. */
import { guardrailConfigProblems } from './bedrock-guardrail.ts';
import { type Claude, claudeOf } from './bedrock-models.ts';
import { blocksOf, fromModel, violation } from './bedrock-request.ts';

const BINDING_BETA = 'thinking-binding-controls-2026-08-01';
const METADATA_TEXT = /^[a-zA-Z0-9\s:_@$#=/+,.-]{0,256}$/;
const USE_ADAPTIVE = 'Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.';

export function* settingProblems(request: any) {
  const claude = claudeOf(request.modelId);
  const limit = claude?.maxOutputTokens ?? 64_000;
  const { maxTokens } = request.inferenceConfig ?? {};
  if (claude) yield* modelIdProblems(request.modelId, claude);
  if (maxTokens < 1) yield violation('inferenceConfig.maxTokens', 'have value greater than or equal to 1');
  if (maxTokens > limit) yield `The maximum tokens you requested exceeds the model limit of ${limit}.`;
  if (request.guardrailConfig) yield* guardrailConfigProblems(request.guardrailConfig);
  if (request.requestMetadata) yield* metadataProblems(request.requestMetadata);
  if (request.serviceTier) yield* tierProblems(request.serviceTier.type, claude);
  yield* cacheProblems(request);
  if (!claude) return;
  yield* [
    ...samplingProblems(request, claude),
    ...thinkingProblems(request, claude),
    ...effortProblems(request, claude),
    ...forcedToolProblems(request, claude),
  ].map(fromModel);
}

const thinkingOf = (request: any) => request.additionalModelRequestFields?.thinking ?? {};

function* modelIdProblems(modelId: string, { name, version }: Claude) {
  if (modelId.startsWith('anthropic.')) {
    yield `Invocation of model ID ${modelId} with on-demand throughput isn’t supported. Retry your request with the ID or ARN of an inference profile that contains this model.`;
  }
  const ending = name.replace('.', '-') + (name === 'opus-4.6' ? '-v1' : '');
  if (version >= 4.6 && !modelId.endsWith(ending)) yield 'The provided model identifier is invalid.';
}

function* metadataProblems(metadata: Record<string, unknown>) {
  const entries = Object.entries(metadata);
  if (entries.length < 1) yield violation('requestMetadata', 'have length greater than or equal to 1');
  if (entries.length > 16) yield violation('requestMetadata', 'have length less than or equal to 16');
  if (
    '' in metadata ||
    entries.flat().some((text) => typeof text !== 'string' || !METADATA_TEXT.test(text))
  ) {
    yield violation('requestMetadata', `satisfy regular expression pattern: ${METADATA_TEXT.source}`);
  }
}

function* tierProblems(type: string, claude?: Claude) {
  if (!['priority', 'default', 'flex', 'reserved'].includes(type)) {
    yield violation('serviceTier.type', 'satisfy enum value set: [priority, default, flex, reserved]');
  }
  if (claude && ['priority', 'flex'].includes(type)) {
    yield 'The provided service tier is not supported for this model.';
  }
}

function* cacheProblems(request: any) {
  const cachePoints = [...(request.toolConfig?.tools ?? []), ...(request.system ?? [])]
    .flatMap((block) => block.cachePoint ?? [])
    .concat(blocksOf(request, 'cachePoint'));
  const ttls = cachePoints.map(({ ttl = '5m' }) => ttl);
  if (cachePoints.length > 4) {
    yield `A maximum of 4 blocks with cache_control may be provided. Found ${cachePoints.length}.`;
  }
  if (cachePoints.some(({ type }) => type !== 'default') || ttls.some((ttl) => !['5m', '1h'].includes(ttl))) {
    yield 'A cache point has the type default and a TTL of 5m or 1h.';
  }
  if (ttls.some((ttl, index) => ttl === '1h' && ttls[index - 1] === '5m')) {
    yield fromModel(
      "cache_control.ttl: a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block. Note that blocks are processed in the following order: `tools`, `system`, `messages`.",
    );
  }
}

function* samplingProblems(request: any, { fixesSampling, version }: Claude) {
  const { temperature, topP } = request.inferenceConfig ?? {};
  const topK = request.additionalModelRequestFields?.top_k;
  const changesTemperature = temperature !== undefined && temperature !== 1;
  if (fixesSampling) {
    if (changesTemperature) yield '`temperature` is deprecated for this model.';
    if (topP !== undefined && topP !== 0.99) yield '`top_p` is deprecated for this model.';
    if (topK !== undefined) yield '`top_k` is deprecated for this model.';
  } else if (['enabled', 'adaptive'].includes(thinkingOf(request).type)) {
    if (changesTemperature) yield '`temperature` may only be set to 1 when thinking is enabled.';
    if (topP < 0.95) yield '`top_p` must be greater than or equal to 0.95 or unset when thinking is enabled.';
    if (topK !== undefined) yield '`top_k` must be unset when thinking is enabled.';
  }
  if (version > 4 && temperature !== undefined && topP !== undefined) {
    yield '`temperature` and `top_p` cannot both be specified for this model. Please use only one.';
  }
}

function* thinkingProblems(request: any, { name, thinkingTypes }: Claude) {
  const { thinking, anthropic_beta: betas = [] } = request.additionalModelRequestFields ?? {};
  if (!thinking) return;
  const { type, budget_tokens: budget, ...fields } = thinking;
  if (!thinkingTypes.includes(type)) yield unsupportedThinking(type, name);
  const isOn = type === 'adaptive' || type === 'enabled';
  const allowed = isOn ? ['display', betas.includes(BINDING_BETA) && 'block_binding'] : [];
  for (const field of Object.keys(type === 'enabled' ? fields : thinking)) {
    if (field !== 'type' && !allowed.includes(field))
      yield `thinking.${type}.${field}: Extra inputs are not permitted`;
  }
  if (type !== 'enabled') return;
  if (!(budget >= 1024))
    yield 'thinking.enabled.budget_tokens: Input should be greater than or equal to 1024';
  if (budget >= request.inferenceConfig?.maxTokens && !betas.includes('interleaved-thinking-2025-05-14')) {
    yield '`max_tokens` must be greater than `thinking.budget_tokens`.';
  }
}

function unsupportedThinking(type: string, name: string): string {
  if (type === 'adaptive') return 'adaptive thinking is not supported on this model';
  if (type === 'disabled' && name === 'sonnet-5.5') {
    return 'To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead of {"type": "disabled"}.';
  }
  const refusal = `"thinking.type.${type}" is not supported for this model.`;
  return type === 'between_tools' ? refusal : `${refusal} ${USE_ADAPTIVE}`;
}

function* effortProblems(request: any, { name, efforts, version }: Claude) {
  const effort = request.outputConfig?.effort ?? request.additionalModelRequestFields?.output_config?.effort;
  if (effort === undefined) return;
  if (efforts.length === 0) yield 'output_config.effort: Extra inputs are not permitted';
  else if (!efforts.includes(effort)) {
    yield `output_config.effort: Input should be ${efforts.map((level) => `'${level}'`).join(', ')}`;
  }
  const isOff = ['disabled', 'between_tools'].includes(thinkingOf(request).type);
  if (isOff && version >= 5 && name !== 'sonnet-5' && ['xhigh', 'max'].includes(effort)) {
    yield `output_config.effort '${effort}' is not supported when thinking is disabled on this model. Use effort 'high' or below, or enable thinking.`;
  }
}

function* forcedToolProblems(request: any, { takesForcedTool }: Claude) {
  const { any, tool } = request.toolConfig?.toolChoice ?? {};
  if (!any && !tool) return;
  if (!takesForcedTool) yield 'tool_choice: type "tool" and "any" are not supported for this model.';
  if (thinkingOf(request).type === 'enabled')
    yield 'Thinking may not be enabled when tool_choice forces tool use.';
}
