// What providers' errors mean, and what to do about them.
import type { ModelErrorKind } from 'a2a-cdk/runtime';

/** One kind of failure. It applies when all of its conditions hold. */
export interface Rule {
  /** Matched against the HTTP status, which is `none` for an error that has none. */
  status?: RegExp;
  /** Matched against the names, codes and messages of the error and its causes. */
  says?: RegExp;
  /** Whether the request must hold an image or a document, or must not. */
  hasFiles?: boolean;
  /** What the agent does about it. */
  kind: ModelErrorKind;
  /** For the caller. A provider's own words can hold a key or a URL, so none is kept. */
  message: string;
  /** For the operator. `{model}` stands for the model, and `{tool}` for a refused tool. */
  fix: string;
}

const MISCONFIGURED = "The agent's model is not set up correctly.";
const NO_ACCESS = 'The agent is not allowed to use its model.';
const REFUSED = 'The model refused the request.';
const UNAVAILABLE = 'The model is unavailable. Try again later.';
const BUSY = 'The model is busy. Try again later.';
const DETAIL = "Set A2A_LOG_ERROR_DETAIL=true to log the provider's own words.";
const QUOTA_FIX =
  'If this persists, raise the rate limits of {model} with its provider, or lower `maxOutputTokens`.';
const KEY_FIX = 'On AWS, pass the key in the `secrets` prop; locally, put it in .env.';
const BAD_REQUEST = /400|422|none/;

/** The rule for a request that does not fit. */
export const TOO_LONG: Rule = {
  kind: 'too-long',
  message: 'The conversation is too long for the model.',
  fix: 'If short conversations fail too, lower `maxOutputTokens`, which counts against the window of {model}.',
};

/** The rule for a refused tool, whose name is then looked for in the error. */
export const BAD_TOOL: Rule = {
  status: BAD_REQUEST,
  says: /invalid schema for function|\btools(\.\d+\.|\[\d+\])|function_declarations\[/i,
  kind: 'fatal',
  message: MISCONFIGURED,
  fix: '{model} refuses the definition of {tool}. Make its input schema an object with no oneOf, anyOf or allOf at the top, and use only keywords that the provider lists.',
};

/** The rule for what no other matches: a 5xx, a timeout or a broken stream. */
export const OTHERWISE: Rule = {
  kind: 'transient',
  message: UNAVAILABLE,
  fix: `If this persists, check the status of {model} with its provider. ${DETAIL}`,
};

/** The first match wins. */
export const RULES: Rule[] = [
  {
    says: /^AI_LoadAPIKeyError$/m,
    kind: 'fatal',
    message: 'The agent has no credentials for its model.',
    fix: `No API key was found for {model}. Set the variable that its provider reads. ${KEY_FIX}`,
  },
  {
    says: /^(AI_(LoadSetting|InvalidArgument)Error|ERR_INVALID_URL)$|is an invalid header (name|value)/m,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: `A setting of {model} is missing or invalid. Check the provider's baseURL and key, \`headers\` and \`providerOptions\`. ${DETAIL}`,
  },
  // OpenAI sends this as a 429, though no wait helps.
  ...[
    { status: /402/ },
    { says: /insufficient_quota|billing_(error|hard_limit)|credit balance is too low/ },
  ].map((when): Rule => ({
    ...when,
    kind: 'fatal',
    message: NO_ACCESS,
    fix: 'The account that pays for {model} has no credit left, or has reached its spending limit.',
  })),
  // Gemini and xAI send this as a 400.
  ...[
    { status: /401/ },
    { says: /API_KEY_INVALID|API key not valid|Incorrect API key|AuthenticationError/ },
  ].map((when): Rule => ({
    ...when,
    kind: 'fatal',
    message: "The agent's credentials for its model were refused.",
    fix: `The API key for {model} is missing, wrong or revoked. ${KEY_FIX}`,
  })),
  {
    status: /403/,
    kind: 'fatal',
    message: NO_ACCESS,
    fix: "The API key may not use {model}. Check the key's permissions, and that the provider serves the agent's region.",
  },
  { status: /429|529/, kind: 'throttled', message: BUSY, fix: QUOTA_FIX },
  {
    status: /none/,
    says: /rate_?limit|overloaded|throttling|too_?many_?requests|resource_exhausted/i,
    kind: 'throttled',
    message: BUSY,
    fix: QUOTA_FIX,
  },
  // OpenRouter sends this as a 404, and local servers as a 500.
  {
    hasFiles: true,
    says: /^AI_UnsupportedFunctionalityError$|(image|file|pdf) input|multi-?modal|support (images|vision)/im,
    kind: 'invalid-content',
    message: REFUSED,
    fix: '{model} does not take a file of this kind. Give the agent a tool that reads it, or choose another model.',
  },
  {
    status: /400|404|none/,
    says: /item with id .{1,200} not found|without its required|(thought[ _]|invalid `?)signature|encrypted[ _]content|bound to a different conversation/i,
    kind: 'invalid-content',
    message: REFUSED,
    fix: '{model} refused earlier reasoning, because it has expired, or the conversation or the account has changed since.',
  },
  ...[
    { status: /404|405/ },
    { says: /model_not_found|AI_NoSuchModelError|invalid model|not a valid model/i },
  ].map((when): Rule => ({
    ...when,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: "The provider does not know {model}. Check the model's id, and the provider's baseURL, which often ends in /v1.",
  })),
  BAD_TOOL,
  {
    says: /does not support tools|support tool use|enable-auto-tool-choice|requires --jinja/i,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: '{model} takes no tools. Turn tool calling on in its server, choose another model, or give the agent no tools or `output` and set `askCaller: false`.',
  },
  // A file's name can hold any of these words, and a bad file left in the history would fail every turn.
  {
    status: /400|422/,
    hasFiles: false,
    says: /unsupported_(parameter|value)|temperature|top_[pk]|max_(\w+_)?tokens|budget_tokens|reasoning[_.]effort/i,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: `{model} refuses a setting. Check \`maxOutputTokens\`, \`temperature\`, \`reasoning\` and \`providerOptions\` against its limits. ${DETAIL}`,
  },
  // The cause may be in the history: a damaged file, or reasoning that the server does not take back.
  ...[
    { status: /400|415|422/ },
    { status: /none/, says: /^(AI_(UnsupportedFunctionality|InvalidPrompt)Error|invalid_request_error)$/m },
  ].map((when): Rule => ({
    ...when,
    kind: 'invalid-content',
    message: REFUSED,
    fix: `Check the id, settings and tool schemas for {model}. ${DETAIL}`,
  })),
  {
    says: /ENOTFOUND|EAI_AGAIN|ECONNREFUSED|E(HOST|NET)UNREACH|CONNECT_TIMEOUT|CERT/,
    kind: 'transient',
    message: UNAVAILABLE,
    fix: "Could not connect to {model}. Check the provider's baseURL and, in a VPC, the route to it.",
  },
  {
    status: /4(?!08|09|24|25|98|99)\d\d/,
    kind: 'fatal',
    message: REFUSED,
    fix: `{model} refused the call. ${DETAIL}`,
  },
];
