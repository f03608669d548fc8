/** How models differ behind the one Converse API. */
export interface ModelTraits {
  maxTokens: number;
  /** Where cache points may stand. */
  caching: 'none' | 'system' | 'everywhere';
  /** Whether a tool result may carry a status and images. */
  richResults: boolean;
  /** Whether tool results and other blocks may share a message. */
  mixedResults: boolean;
  /** Which reasoning blocks it takes back. */
  reasoning: 'all' | 'signed' | 'none';
  /** Whether it may refuse its own thinking once what came before has changed. */
  boundThinking: boolean;
  /** Whether it takes citations on a PDF, and so sees the pages. */
  pdfPages: boolean;
}

const ANY_MODEL: ModelTraits = {
  maxTokens: 4096,
  caching: 'none',
  richResults: false,
  mixedResults: true,
  reasoning: 'all',
  boundThinking: false,
  pdfPages: false,
};

const CLAUDE: Partial<ModelTraits> = {
  richResults: true,
  reasoning: 'signed',
  caching: 'everywhere',
  maxTokens: 16_384,
  pdfPages: true,
};

/** The first match wins. */
const FAMILIES: [RegExp, Partial<ModelTraits>][] = [
  [/anthropic\.claude-3-5-haiku/, { richResults: true, reasoning: 'none', caching: 'everywhere' }],
  [/anthropic\.claude-(v2|instant|3-(?!7))/, { richResults: true, reasoning: 'none' }],
  [/anthropic\.claude-(3-7|[a-z]+-4)/, CLAUDE],
  [/anthropic\.claude/, { ...CLAUDE, boundThinking: true }],
  // Any model may be behind one of these.
  [/:application-inference-profile\//, { boundThinking: true }],
  [/amazon\.nova/, { richResults: true, caching: 'system' }],
  [/meta\.llama/, { mixedResults: false, reasoning: 'none', maxTokens: 2048 }],
  [/mistral\./, { mixedResults: false }],
  [/deepseek\./, { reasoning: 'none' }],
];

export function traitsOf(modelId: string): ModelTraits {
  return { ...ANY_MODEL, ...FAMILIES.find(([pattern]) => pattern.test(modelId))?.[1] };
}
