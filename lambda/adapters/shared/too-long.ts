import { factsOf } from './error-chain.ts';

/** Providers have no common code for this, so most are known by their words. */
const TOO_LONG = [
  // The codes and classes of OpenAI, Anthropic, llama.cpp, LangChain and Strands.
  /context_(length|window)_exceeded|request_too_large|exceed_context_size|Context(Window)?_?Overflow/i,
  // Anthropic, Bedrock, Ollama and vLLM.
  /\b(prompt|input)( \([^)]{0,40}\))? (is )?too long|too many (total text bytes|input tokens)|input tokens exceed/i,
  // OpenAI, Azure, OpenRouter, DeepSeek, Mistral, vLLM and xAI.
  /maximum (context|prompt|model) length/i,
  // OpenAI's Responses API, Anthropic, Ollama, llama.cpp, LM Studio and SGLang.
  /(exceed(s|ed)?|(greater|longer) than) (the )?(available |max |model's )?context (length|limit|size|window)/i,
  // Gemini and Vertex AI.
  /input token count.{0,40}(exceeds the maximum|only supports up to)|request payload size exceeds/i,
  // Groq, Cerebras, MiniMax and Moonshot.
  /reduce the length of the messages|context (length|window) exceed|exceeded model token limit/i,
];

/** One request that is larger than a whole minute's quota, which no wait can let through. */
const OVER_THE_WHOLE_QUOTA = /request too large for (?!.*output tokens)/i;

export const WINDOW_ADVICE =
  "A request did not fit the model's window. Set limits.historyTokens well below that.";

/** Whether a model refused a request for its size, so that one with less history may succeed. */
export function isTooLong(error: unknown): boolean {
  const { words, status } = factsOf(error);
  if (status === 413 || OVER_THE_WHOLE_QUOTA.test(words)) return true;
  // A rate limit's advice can read like an overflow, and waiting loses no history.
  return status !== 429 && TOO_LONG.some((pattern) => pattern.test(words));
}
