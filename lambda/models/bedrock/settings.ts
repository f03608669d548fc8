// Checks the options of `bedrock()`, and chooses the model where they name none.
import { type OptionNames, refuseUnknownOptions } from '../../core/known-options.ts';
import { log } from '../../telemetry/log.ts';
import { warnOfUnknownFields } from '../../telemetry/unknown-fields.ts';
import { DEFAULT_MODEL_ID, DEFAULT_MODEL_VARIABLE, PREVIOUS_DEFAULT_MODEL_ID } from './default-model.ts';
import type { BedrockGuardrail, BedrockOptions } from './options.ts';

export type Settings = BedrockOptions & { modelId: string };

const OPTIONS: OptionNames<BedrockOptions> = {
  modelId: true,
  region: true,
  endpoint: true,
  credentials: true,
  maxTokens: true,
  temperature: true,
  topP: true,
  stopSequences: true,
  effort: true,
  guardrail: true,
  promptCaching: true,
  cacheTtl: true,
  pdfPages: true,
  strictTools: true,
  textFormat: true,
  serviceTier: true,
  project: true,
  requestMetadata: true,
  additionalRequestFields: true,
  idleSeconds: true,
};
const GUARDRAIL_OPTIONS: OptionNames<BedrockGuardrail> = { id: true, version: true, mode: true };
const CHOICES = {
  effort: ['low', 'medium', 'high', 'xhigh', 'max'],
  cacheTtl: ['5m', '1h'],
  serviceTier: ['default', 'flex', 'priority', 'reserved'],
} satisfies { [Name in keyof BedrockOptions]: BedrockOptions[Name][] };
const MAX_METADATA_ENTRIES = 16;
const METADATA_TEXT = /^[\w\s:@$#=/+,.-]{0,256}$/;

function refuse(problem: string): never {
  throw new TypeError(`bedrock(): ${problem}`);
}

export function settingsOf(options: BedrockOptions): Settings {
  if (typeof options !== 'object') refuse("pass an object, such as { modelId: '...' }.");
  refuseUnknownOptions('bedrock()', options, OPTIONS);
  const { modelId = defaultModelFor(options), maxTokens = 1, idleSeconds = 1 } = options;
  const { guardrail, region, endpoint } = options;
  if (typeof modelId !== 'string' || !modelId.trim()) refuse('modelId is empty.');
  if (!Number.isInteger(maxTokens) || maxTokens < 1)
    refuse(`maxTokens is ${maxTokens}; give a whole number above 0.`);
  if (!(idleSeconds > 0)) refuse(`idleSeconds is ${idleSeconds}; give a number above 0.`);
  if (guardrail && !(guardrail.id && guardrail.version)) refuse('a guardrail needs an id and a version.');
  warnOfUnknownFields('guardrail', guardrail, GUARDRAIL_OPTIONS);
  if (region && !/^[a-z\d-]+$/.test(region)) refuse(`region is '${region}'; give one such as 'us-west-2'.`);
  if (endpoint && !/^https?:\/\//i.test(endpoint)) refuse('endpoint must start with https:// or http://.');
  for (const [name, choices] of Object.entries<string[]>(CHOICES)) {
    const value = options[name as keyof typeof CHOICES];
    if (value !== undefined && !choices.includes(value))
      refuse(`${name} is '${value}'; give one of ${choices.join(', ')}.`);
  }
  checkOutputOptions(options);
  checkMetadata(options.requestMetadata ?? {});
  if (options.cacheTtl && options.promptCaching === false)
    refuse('cacheTtl does nothing with promptCaching: false; remove one of them.');
  return { ...options, modelId: modelId.trim() };
}

function checkOutputOptions({ strictTools = false, textFormat, pdfPages }: BedrockOptions): void {
  if (typeof strictTools !== 'boolean' && !Array.isArray(strictTools))
    refuse("strictTools is true, or a list of tools' names.");
  if (textFormat !== undefined && !textFormat?.['~standard']?.jsonSchema)
    refuse("textFormat must be a Standard Schema that gives JSON Schema, such as z.object() from 'zod'.");
  if (textFormat && pdfPages)
    refuse('Claude refuses textFormat together with the citations that pdfPages needs; remove one of them.');
}

function checkMetadata(metadata: Record<string, string>): void {
  const entries = Object.entries(metadata);
  if (entries.length > MAX_METADATA_ENTRIES)
    refuse(`requestMetadata has ${entries.length} entries; Bedrock takes ${MAX_METADATA_ENTRIES}.`);
  for (const [key, value] of entries) {
    if (key && typeof value === 'string' && METADATA_TEXT.test(key) && METADATA_TEXT.test(value)) continue;
    refuse(
      `requestMetadata's entry ${JSON.stringify(key)} is not what Bedrock takes: text of up to 256 letters, digits, spaces and :_@$#=/+,-. for both key and value.`,
    );
  }
}

function defaultModelFor(options: BedrockOptions): string {
  const named = process.env[DEFAULT_MODEL_VARIABLE]?.trim();
  if (named) return named;
  const option = optionOfOlderModels(options);
  if (!option) return DEFAULT_MODEL_ID;
  log.warnOnce(
    `bedrock() sets ${option}, which ${DEFAULT_MODEL_ID} may refuse, so it uses ${PREVIOUS_DEFAULT_MODEL_ID}. Remove that option, or give a modelId.`,
  );
  return PREVIOUS_DEFAULT_MODEL_ID;
}

/** Claude 5 fixes its own sampling and thinking. A field that we do not know may be for the older model too. */
function optionOfOlderModels(options: BedrockOptions): string | undefined {
  const sampling = (['temperature', 'topP'] as const).find((name) => options[name] !== undefined);
  const field = Object.entries(options.additionalRequestFields ?? {}).find(([name, value]) =>
    name === 'thinking'
      ? /^(en|dis)abled$/.test(String((value as { type?: string } | null)?.type))
      : name !== 'output_config',
  );
  return sampling ?? (field && `additionalRequestFields.${field[0]}`);
}
