// What each of Bedrock's errors means, and what to do about it.
import type { ModelErrorKind } from '../../core/contracts/model.ts';

interface Rule {
  /** Matched against the error's name and code. */
  name: RegExp;
  /** Matched against its message. */
  says?: RegExp;
  kind: ModelErrorKind;
  message: string;
  /** `{model}` stands for the model's id and region, and `{tool}` for a refused tool. Bedrock's own words can quote a caller, so none is kept. */
  fix?: string;
  /** No file's name can hold these words, so the request's files are not to blame. */
  certain?: true;
}

export const VALIDATION = /Validation/;
const NO_ACCESS = 'The agent is not allowed to use its model.';
const MISCONFIGURED = "The agent's model is not set up correctly.";
export const UNAVAILABLE = 'The model is unavailable. Try again later.';
const TOO_LONG = 'The conversation is too long for the model.';
const REFUSED = 'The model refused the request.';
const UNKNOWN_FIX =
  "Check the id, options and tool schemas for {model}. Set A2A_LOG_ERROR_DETAIL=true to log Bedrock's own words.";

/** The first match wins. */
export const RULES: Rule[] = [
  {
    name: /AccessDenied|Validation/,
    says: /data retention mode/i,
    kind: 'fatal',
    certain: true,
    message: NO_ACCESS,
    fix: "The account's Bedrock data retention setting rules out {model}. Have an administrator choose a mode that its model card lists, or choose another model.",
  },
  {
    name: VALIDATION,
    says: /bound to a different conversation|invalid `?signature`? in `?(redacted_)?thinking/i,
    kind: 'invalid-content',
    message: REFUSED,
    fix: '{model} refused earlier thinking, because the conversation, the model or the account has changed since.',
  },
  {
    name: VALIDATION,
    says: /thinking\.(type|enabled|disabled|adaptive|block_binding)|adaptive thinking is not supported|turn thinking off/i,
    kind: 'fatal',
    certain: true,
    message: MISCONFIGURED,
    fix: "{model} does not take this `thinking` in `additionalRequestFields`. Claude 4.6 and later take { type: 'adaptive' }, with the `effort` option; earlier ones take { type: 'enabled', budget_tokens }.",
  },
  {
    name: VALIDATION,
    says: /(output_config|outputConfig)\.effort|effort (level|parameter)/i,
    kind: 'fatal',
    certain: true,
    message: MISCONFIGURED,
    fix: '{model} does not take this `effort`. Choose a level that its model card lists, or remove the option.',
  },
  {
    name: VALIDATION,
    says: /\.strict\b|strict tools|output_config\.format|output_format|outputConfig|textFormat|compiled grammar|too complex for compilation|grammar compilation/i,
    kind: 'fatal',
    certain: true,
    message: MISCONFIGURED,
    fix: '{model} cannot enforce these schemas. Name fewer tools in `strictTools`, keep records and recursion out of those and of `textFormat`, or remove the option.',
  },
  {
    name: VALIDATION,
    says: /tools\.\d+\.|input_?schema/i,
    kind: 'fatal',
    certain: true,
    message: MISCONFIGURED,
    fix: '{model} refuses the input schema of {tool}. It must be valid JSON Schema 2020-12, its top level an object with no oneOf, anyOf or allOf, and its property names plain words of up to 64 characters. In `strictTools` it can hold no record or recursion.',
  },
  {
    name: /AccessDenied|Validation/,
    says: /service[ _]?tier/i,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: 'The account cannot use this `serviceTier` with {model}. Choose one that its model card lists.',
  },
  {
    name: /AccessDenied|ResourceNotFound|Validation/,
    says: /:project\/|project ?identifier|project .*(not found|not active|not exist)/i,
    kind: 'fatal',
    message: NO_ACCESS,
    fix: 'The role needs bedrock:InvokeModelWithResponseStream on the Bedrock project as well as on {model}. Unless it is the default one, list its ARN in the `models` prop, and check that it is active.',
  },
  {
    name: /CredentialsProvider|TokenProvider/,
    kind: 'fatal',
    message: 'The agent has no credentials for its model.',
    fix: 'No AWS credentials were found. Run `aws login` or `aws sso login`, or set AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.',
  },
  {
    name: /ExpiredToken|UnrecognizedClient|InvalidSignature|IncompleteSignature|InvalidClientTokenId/,
    kind: 'fatal',
    message: "The agent's credentials for its model were refused.",
    fix: 'The AWS credentials are wrong or have expired. Sign in again, and check them with `aws sts get-caller-identity`.',
  },
  {
    name: /AccessDenied|ResourceNotFound|Validation/,
    says: /use case details|marketplace|payment instrument|don't have access to the model/i,
    kind: 'fatal',
    message: NO_ACCESS,
    fix: "The account has no model access to {model}. Have an administrator call it once in the Bedrock console's playground: that takes Anthropic's use-case form and subscribes through AWS Marketplace.",
  },
  {
    name: /AccessDenied|ResourceNotFound|Validation/,
    says: /guardrail/i,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: "Check the guardrail's id and version, that it is in the region of {model}, and that the role has bedrock:ApplyGuardrail on it.",
  },
  {
    name: /AccessDenied|ResourceNotFound|Validation/,
    says: /legacy|end of (its )?life/i,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: 'Bedrock has retired {model}. Name a current model in the agent and in the `models` prop.',
  },
  {
    name: /AccessDenied|Validation/,
    says: /prompt caching|cache ?point|cache_control/i,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: 'Remove `cacheTtl`, or set `promptCaching: false`, for {model}.',
  },
  {
    name: /AccessDenied/,
    kind: 'fatal',
    message: NO_ACCESS,
    fix: "Allow bedrock:InvokeModelWithResponseStream on {model}: list it in A2AServer's `models` prop. A service control policy must also allow every region that an inference profile routes to.",
  },
  {
    name: VALIDATION,
    says: /on-demand throughput/i,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: 'Only an inference profile serves {model}. Put `global.` or a geography such as `us.` before the model id.',
  },
  {
    name: /ResourceNotFound|Validation/,
    says: /model identifier|model.* not found|could not resolve the foundation model/i,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: 'Bedrock does not know {model}. Check the model id and the region with `aws bedrock list-inference-profiles`.',
  },
  {
    name: VALIDATION,
    says: /too long|too many (total text bytes|input tokens)|context (limit|length|window)|input tokens exceed/i,
    kind: 'too-long',
    message: TOO_LONG,
  },
  { name: /EntityTooLarge|HTTP 413/, kind: 'too-long', message: TOO_LONG },
  {
    name: VALIDATION,
    says: /max(imum)?[ _]?tokens/i,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: 'Set `maxTokens` within the limit of {model}, and above any thinking budget.',
  },
  {
    name: VALIDATION,
    says: /n['’o]t support (tool use|system messages|streaming)/i,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: 'ConverseStream on {model} lacks tools or system prompts. Choose another model, or give the agent neither and set `askCaller: false`.',
  },
  {
    name: VALIDATION,
    says: /temperature|top_?[pk]|extraneous key|extra inputs/i,
    kind: 'fatal',
    message: MISCONFIGURED,
    fix: 'Remove `temperature`, `topP` or whichever of the `additionalRequestFields` {model} does not take.',
  },
  {
    name: VALIDATION,
    says: /citations/i,
    kind: 'invalid-content',
    message: REFUSED,
    fix: 'Set `pdfPages: false` for {model}.',
  },
  // The cause may be in the history: a damaged file, or reasoning that another model signed.
  { name: VALIDATION, kind: 'invalid-content', message: REFUSED, fix: UNKNOWN_FIX },
  {
    name: /Throttling|ServiceQuotaExceeded|TooManyRequests|HTTP 429/,
    kind: 'throttled',
    message: 'The model is busy. Try again later.',
    fix: 'If this persists, raise the token and request quotas of {model} in Service Quotas, or lower `maxTokens`.',
  },
  {
    name: /ENOTFOUND|EAI_AGAIN|ECONNREFUSED|E(HOST|NET)UNREACH|CERT/,
    kind: 'transient',
    message: UNAVAILABLE,
    fix: 'Could not connect to Bedrock for {model}. Check the region, AWS_ENDPOINT_URL and, in a VPC, the route to Bedrock.',
  },
  { name: /Model(Timeout|NotReady|Error|StreamError)|HTTP 408/, kind: 'transient', message: UNAVAILABLE },
  { name: /HTTP 4\d\d/, kind: 'fatal', message: REFUSED, fix: UNKNOWN_FIX },
];
