/** What differs between Claude models on Bedrock, from their model cards and the guide's pages on thinking. */
export interface Claude {
  /** Such as `sonnet-5.5`. */
  name: string;
  /** Such as 5.5. */
  version: number;
  maxOutputTokens: number;
  maxPdfPages: number;
  thinkingTypes: string[];
  efforts: string[];
  /** Whether sampling values other than the defaults are refused. */
  fixesSampling: boolean;
  takesForcedTool: boolean;
  takesStructuredOutput: boolean;
  /** Whether a thinking block is valid only after the content that it was written after. */
  bindsThinking: boolean;
}

const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'];

/** Knows Claude 4 and later. Any other id, such as an application profile's, gets no rules of a model. */
export function claudeOf(modelId = ''): Claude | undefined {
  const [, family, major, minor = '0'] =
    /anthropic\.claude-([a-z]+)-(\d)(?:-(\d)(?!\d))?/.exec(modelId) ?? [];
  if (!family) return undefined;
  const version = Number(`${major}.${minor}`);
  const name = `${family}-${version}`;
  return {
    name,
    version,
    maxOutputTokens: version >= 5 || (family === 'opus' && version >= 4.6) ? 128_000 : 64_000,
    maxPdfPages: version >= 4.6 ? 600 : 100,
    thinkingTypes: thinkingTypesOf(name, version),
    efforts: effortsOf(name, version),
    fixesSampling: version >= 4.7,
    takesForcedTool: version <= 5 || name === 'haiku-5.5',
    // Claude 5 models refused it at their launch, but AWS now lists every family.
    takesStructuredOutput: version === 4.5 || version === 4.6 || version >= 5,
    bindsThinking: version > 5 && name !== 'mythos-5.1',
  };
}

function thinkingTypesOf(name: string, version: number): string[] {
  if (version < 4.6) return ['enabled', 'disabled'];
  if (version === 4.6) return ['adaptive', 'enabled', 'disabled'];
  if (name === 'sonnet-5.5') return ['adaptive', 'between_tools'];
  const canStop = version < 5 || ['sonnet-5', 'opus-5', 'haiku-5.5'].includes(name);
  return canStop ? ['adaptive', 'disabled'] : ['adaptive'];
}

function effortsOf(name: string, version: number): string[] {
  if (version > 4.6) return EFFORTS;
  if (version === 4.6) return EFFORTS.filter((effort) => effort !== 'xhigh');
  return name === 'opus-4.5' ? EFFORTS.slice(0, 3) : [];
}
