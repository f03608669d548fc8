import type { Metadata } from '../../core/content.ts';
import type { Schema } from '../../core/contracts/tool.ts';

/** A Bedrock guardrail that checks the conversation and the answer. When it blocks, the task is rejected. */
export interface BedrockGuardrail {
  /** The guardrail's id or ARN. */
  id: string;
  /** A version number, or `DRAFT`. */
  version: string;
  /** `async` streams sooner, but lets text out before it is checked, and cannot mask. @default 'sync' */
  mode?: 'sync' | 'async';
}

/** AWS access keys for the calls to Bedrock. */
export interface BedrockCredentials {
  /** The key's id, as in `AWS_ACCESS_KEY_ID`. */
  accessKeyId: string;
  /** The key's secret, as in `AWS_SECRET_ACCESS_KEY`. */
  secretAccessKey: string;
  /** Needed with temporary credentials. */
  sessionToken?: string;
  /** When temporary credentials end. A function that gave them is called again shortly before. */
  expiration?: Date;
}

/** Which model `bedrock()` calls, and how. */
export interface BedrockOptions {
  /**
   * The id or ARN of a model or inference profile.
   * @default A2A_DEFAULT_MODEL, else Claude Sonnet 5.6; or Sonnet 4.6 where an option needs it, as `temperature` does
   */
  modelId?: string;
  /** The AWS region to call. @default the environment's or the AWS profile's, else 'us-west-2' */
  region?: string;
  /** The URL of Bedrock's runtime API. @default AWS_ENDPOINT_URL_BEDROCK_RUNTIME, else the region's */
  endpoint?: string;
  /** Such as those of a role in another account. @default the AWS SDK's own chain */
  credentials?: BedrockCredentials | (() => Promise<BedrockCredentials>);
  /** The longest reply, its thinking included. @default 16,384 for Claude 3.7 and later, 2,048 for Llama, else 4,096 */
  maxTokens?: number;
  /** Higher values give more varied replies. Opus 4.7, Claude 5 and later refuse it. @default the model's own */
  temperature?: number;
  /**
   * Samples from only this share of the likeliest tokens. Opus 4.7, Claude 5 and later refuse it.
   * @default the model's own
   */
  topP?: number;
  /** The model stops when it writes one of these. @default none */
  stopSequences?: string[];
  /** How much the model thinks and writes before it answers. @default the model's own */
  effort?: 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  /** Checks every call. A stack must also name it in `guardrails`. @default none */
  guardrail?: BedrockGuardrail;
  /**
   * Caches the prompt between calls. Set it for an application inference profile, whose ARN hides the model.
   * @default on where the model has it
   */
  promptCaching?: boolean;
  /** How long the prompt stays cached. A write to the one-hour cache costs more. @default '5m' */
  cacheTtl?: '5m' | '1h';
  /** Shows the model a PDF's pages as well as its text, for more tokens. @default on for Claude 3.7 and later */
  pdfPages?: boolean;
  /** Has Bedrock hold the input of every tool, or of the named ones, to its schema. @default false */
  strictTools?: boolean | string[];
  /** Has Bedrock hold the model's text to JSON of this schema. For a data part, use the agent's `output`. */
  textFormat?: Schema;
  /** Bedrock's tier of price and speed. Not every model has each. @default 'default' */
  serviceTier?: 'default' | 'flex' | 'priority' | 'reserved';
  /** The id or ARN of the Bedrock project that the calls belong to. @default the account's default project */
  project?: string;
  /** Up to 16 labels for Bedrock's invocation logs. */
  requestMetadata?: Record<string, string>;
  /** Sent as `additionalModelRequestFields`, such as Claude's `thinking`. */
  additionalRequestFields?: Metadata;
  /** How long a silent connection is kept before the request is sent again. @default 300 */
  idleSeconds?: number;
}
