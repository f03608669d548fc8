// The model behind `dev --model-url`. Import this file only for that flag: the build inlines a provider into it.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
// Not the adapter's index, which needs the `ai` package.
import { aiSdkModel } from '../../lambda/adapters/ai-sdk/ai-sdk-model.ts';
import { factsOf } from '../../lambda/adapters/shared/error-chain.ts';
import { type Model, ModelError, type ModelErrorKind } from '../../lambda/core/contracts/model.ts';
import { usageError } from '../exit.ts';
import { httpUrl } from '../http-url.ts';

const MISCONFIGURED = "The agent's model is not set up correctly.";
const UNKNOWN_MODEL =
  /model_not_found|\bmodel\b.{0,200} (not found|does not exist)|(invalid|not a valid) model/i;

/** A model of an OpenAI-compatible server. Throws a usage error for a URL or key that cannot be sent. */
export function standInModel({ url, name, apiKey }: { url: string; name: string; apiKey?: string }): Model {
  const endpoint = endpointOf(url);
  const key = apiKey?.trim();
  if (key && /[^ -~]/.test(key))
    throw usageError('A2A_MODEL_API_KEY holds a character that a header cannot carry. Copy the key again.');
  const provider = createOpenAICompatible({
    name: 'openai-compatible',
    baseURL: endpoint.origin,
    apiKey: key,
    includeUsage: true,
    fetch: (_, request) => fetchStream(endpoint, request),
  });
  const model = aiSdkModel(provider.chatModel(name));
  // Without the query, which can hold a key.
  const server = { address: endpoint.origin + endpoint.pathname, name, hasKey: Boolean(key) };
  return {
    ...model,
    async *stream(request) {
      try {
        yield* model.stream(request);
      } catch (error) {
        request.signal.throwIfAborted();
        throw inTermsOfFlags(error as ModelError, server);
      }
    },
  };
}

/** Takes a server's root, its base URL or the endpoint itself. */
function endpointOf(typed: string): URL {
  const url = new URL(httpUrl('--model-url', typed));
  const path = url.pathname.replace(/\/+$/, '') || '/v1';
  url.pathname = path.endsWith('/chat/completions') ? path : `${path}/chat/completions`;
  return url;
}

/** The provider reads a page or a JSON body as a stream that broke off, which the agent would try again. */
async function fetchStream(endpoint: URL, request: RequestInit | undefined): Promise<Response> {
  const response = await fetch(endpoint, request);
  if (!response.ok || !/html|json/.test(response.headers.get('content-type') ?? '')) return response;
  await response.body?.cancel();
  throw Object.assign(new Error('The reply is no event stream.'), { code: 'NOT_A_STREAM' });
}

/** The adapter's advice is about a provider's settings, which a user of these flags does not have. */
function inTermsOfFlags(
  error: ModelError,
  { address, name, hasKey }: { address: string; name: string; hasKey: boolean },
): ModelError {
  const { cause, tool } = error;
  const { words, status } = factsOf(cause);
  const failure = (fix: string, kind: ModelErrorKind = 'fatal', message = MISCONFIGURED): ModelError =>
    new ModelError(kind, message, { cause, tool, fix: status ? `HTTP ${status}. ${fix}` : fix });
  const advise = (fix: string): ModelError => failure(fix, error.kind, error.message);

  // Deployed, these are worth another try. Here someone is waiting who can mend them.
  if (
    !status &&
    /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/m.test(words)
  )
    return failure(
      `Nothing answers at ${address}. Start the server, as with "ollama serve", or correct --model-url.`,
      'fatal',
      "The agent's model cannot be reached.",
    );
  if (!status && /^bad port$/m.test(words))
    return failure(
      `Node's fetch refuses the port of ${address}. Serve on another, and give that to --model-url.`,
    );
  if (!status && /^(ERR_(SSL|TLS)_\w+|\w*CERT\w*|UNABLE_TO_VERIFY_LEAF_SIGNATURE)$/m.test(words))
    return failure(
      `No TLS connection could be made to ${address}. If the server speaks plain HTTP, start --model-url with http://. For a private certificate, set NODE_EXTRA_CA_CERTS.`,
    );
  if (status === 401 || status === 403)
    return failure(
      hasKey
        ? `${address} refused the key in A2A_MODEL_API_KEY. Check it, and that it may use --model ${name}.`
        : `${address} refused a request with no key. Put the key in A2A_MODEL_API_KEY.`,
      'fatal',
      error.message,
    );
  if (/does not support tools|support tool use|enable-auto-tool-choice|requires --jinja/i.test(words))
    return failure(
      `${name} takes no tools. Give --model one that does, or turn tool calling on in the server (llama.cpp: --jinja). An agent with no tools or \`output\` still offers one for asking the caller, unless it sets \`askCaller: false\`.`,
    );
  // What the adapter says of a refused file or tool, or of an account with no credit, holds here too.
  if (/does not take a file|refuses the definition|no credit left/.test(error.fix ?? ''))
    return new ModelError(error.kind, error.message, { cause, tool, fix: error.fix });
  if ((status === 400 || status === 404) && UNKNOWN_MODEL.test(words))
    return failure(
      `${address} has no model ${name}. Correct --model, or fetch it, as with "ollama pull ${name}".`,
    );
  if (/^(NOT_A_STREAM|HTTPParserError)$/m.test(words) || status === 404 || status === 405 || status === 501)
    return failure(
      `${address} does not answer as an OpenAI-compatible server. Give --model-url the server's base URL, such as http://localhost:11434/v1 for Ollama.`,
    );
  if (/does not support (chat|generate)/i.test(words))
    return failure(`${name} is no chat model. Give --model one that is.`);
  if (error.kind === 'too-long')
    return advise(
      `The request does not fit the window of ${name}. Raise it in the server (Ollama: OLLAMA_CONTEXT_LENGTH, llama.cpp: --ctx-size), or give --model another.`,
    );
  return advise(`Check --model ${name} and the log of the server at --model-url, ${address}.`);
}
