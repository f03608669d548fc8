import type { Metadata } from '../../core/content.ts';
import type { Schema } from '../../core/contracts/tool.ts';

export interface BedrockGuardrail {
  /** The guardrail's id or ARN. */
  id: string;
  /** A version number, or `DRAFT`. */
  version: string;
  /** `async` streams sooner, but lets text out before it is checked, and cannot mask. @default 'sync' */
  mode?: 'sync' | 'async';
}

export interface BedrockCredentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}

export interface BedrockOptions {
  /**
   * The id or ARN of a model or inference profile.
   * @default A2A_DEFAULT_MODEL, else Claude Sonnet 5.6; or Sonnet 4.6 where an option needs it, as `temperature` does
   */
  modelId?: string;
  /** @default the environment's or the AWS profile's, else 'us-west-2' */
  region?: string;
  /** @default AWS_ENDPOINT_URL_BEDROCK_RUNTIME, else the region's */
  endpoint?: string;
  /** Such as those of a role in another account. @default the AWS SDK's own chain */
  credentials?: BedrockCredentials | (() => Promise<BedrockCredentials>);
  /** The longest reply, its thinking included. @default 16,384 for Claude 3.7 and later, 2,048 for Llama, else 4,096 */
  maxTokens?: number;
  /** @default the model's own */
  temperature?: number;
  /** @default the model's own */
  topP?: number;
  stopSequences?: string[];
  /** How much the model thinks and writes before it answers. @default the model's own */
  effort?: 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  guardrail?: BedrockGuardrail;
  /** Set it for an application inference profile, whose ARN hides the model. @default on where the model has it */
  promptCaching?: boolean;
  /** How long the prompt stays cached. A write to the one-hour cache costs more. @default '5m' */
  cacheTtl?: '5m' | '1h';
  /** Shows the model a PDF's pages as well as its text, for more tokens. @default on for Claude 3.7 and later */
  pdfPages?: boolean;
  /** Has Bedrock hold the input of every tool, or of the named ones, to its schema. @default false */
  strictTools?: boolean | string[];
  /** Has Bedrock hold the model's text to JSON of this schema. For a data part, use the agent's `output`. */
  textFormat?: Schema;
  /** @default 'default' */
  serviceTier?: 'default' | 'flex' | 'priority' | 'reserved';
  /** The id or ARN of the Bedrock project that the calls belong to. @default the account's default project */
  project?: string;
  /** Up to 16 labels for Bedrock's invocation logs. */
  requestMetadata?: Record<string, string>;
  /** Sent as `additionalModelRequestFields`, such as Claude's `thinking`. */
  additionalRequestFields?: Metadata;
  /** How long a silent connection is kept before the call is tried again. @default 300 */
  idleSeconds?: number;
}
