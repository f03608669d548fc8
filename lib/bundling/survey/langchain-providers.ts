import { readFile } from 'node:fs/promises';
import type { Plugin } from 'esbuild';
import { needsNode } from './needs-node.ts';

const LOADER = /[\\/]node_modules[\\/]langchain[\\/]dist[\\/]chat_models[\\/]universal\.js$/;

/**
 * LangChain loads the provider of a model such as 'openai:gpt-5' by a computed name. It would then ship as 58 MB of
 * folders, and still without that provider, which it does not declare. This spells out each import that it may make.
 */
export const langchainProviders: Plugin = {
  name: 'langchain-providers',
  setup(builder) {
    builder.onLoad({ filter: LOADER, namespace: 'file' }, async ({ path }) => {
      const source = await readFile(path, 'utf8');
      const names = new Set(source.match(/(?<=\bpackage: )"[^"]+"/g));
      const loaders = [...names].map((name) => `${name}: () => import(${name})`);
      const contents = source.replace('import(config.package)', `({ ${loaders.join()} })[config.package]()`);
      // A version that is written in another way is treated as any other package.
      return names.size === 0 || (await needsNode(contents)) ? undefined : { contents };
    });
  },
};
