import type { ModelInput } from '../shared/bridge.ts';
import type { ProviderCall, ProviderMessage } from './model-spec.ts';

type Part = Exclude<ProviderMessage['content'], string>[number];

/** A call as the console shows it. Provider options are left out, and so is a file's data or URL, which may be signed. */
export function inputOf({ prompt, tools }: Pick<ProviderCall, 'prompt' | 'tools'>): ModelInput {
  const system = prompt.flatMap((message) => (message.role === 'system' ? message.content : []));
  return {
    system: system.join('\n\n') || undefined,
    messages: prompt.flatMap(({ role, content }) =>
      typeof content === 'string' ? [] : { role, content: content.map(shown) },
    ),
    tools: tools?.map(({ name }) => name),
  };
}

function shown(part: Part): object {
  if (part.type !== 'tool-result') return bare(part);
  const { output } = part;
  const value = output.type === 'content' ? { value: output.value.map(bare) } : undefined;
  return { ...bare(part), output: { ...bare(output), ...value } };
}

function bare(part: object): object {
  const { providerOptions: _options, data: _data, url: _url, ...rest } = part as Record<string, unknown>;
  return rest;
}
