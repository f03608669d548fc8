import * as z from 'zod';
import type { Tool } from '../core/contracts/tool.ts';
import type { Turn } from '../core/contracts/turn.ts';
import { inOrder } from '../core/in-order.ts';
import { type OptionNames, refuseUnknownOptions } from '../core/known-options.ts';
import { tool } from '../core/tools/define-tool.ts';
import { needed } from './common/arguments.ts';
import type { MemoryStore } from './memory/store.ts';
import { workspaceMemoryStore } from './memory/workspace-store.ts';

export type { Memory, MemoryStore } from './memory/store.ts';

/** The options of `mem0Memory`. Give `store` or `region`, not both. */
export interface Mem0MemoryOptions {
  /** Where memories are kept. @default a file in the context's workspace, searched with Titan embeddings */
  store?: MemoryStore;
  /** Where the default store calls Titan. @default the agent's own region */
  region?: string;
}

const OPTIONS: OptionNames<Mem0MemoryOptions> = { store: true, region: true };

type MemoryInput = z.infer<ReturnType<typeof memoryInput>>;

function memoryInput() {
  const sentence = z.string().trim().min(1).max(4000);
  return z.object({
    action: z.enum(['store', 'search', 'list', 'get', 'update', 'history', 'delete']),
    content: sentence.optional().describe('For store and update: one fact that makes sense on its own.'),
    metadata: z
      .record(z.string(), z.union([z.string(), z.number(), z.boolean()]))
      .refine((labels) => JSON.stringify(labels).length <= 2000, 'Too big: expected at most 2000 characters')
      .optional()
      .describe('For store: labels to keep with it.'),
    query: sentence.optional().describe('For search.'),
    id: z.string().max(200).optional().describe('For get, update, history and delete.'),
    limit: z.int().min(1).max(100).optional().describe('For search (5 by default) and list (50).'),
    offset: z.int().min(0).optional().describe('For list: how many to skip.'),
  });
}

/** Lets the model store facts, and find them again by meaning. */
export function mem0Memory(options: Mem0MemoryOptions = {}): Tool {
  refuseUnknownOptions('mem0Memory', options, OPTIONS);
  const { store, region } = options;
  if (store && region)
    throw new TypeError('mem0Memory: region applies only to the default store. Leave out one of them.');
  let opened = store && Promise.resolve(store);
  return tool({
    name: 'mem0_memory',
    description:
      'Remember facts, and find them later by meaning, even after older messages have been dropped. ' +
      'Use update when a fact changes: history shows its earlier wordings. delete forgets a fact and its history.',
    input: memoryInput(),
    scope: 'per-context',
    // A clone holds nothing: the store is read on each call, since another instance may have changed it.
    cloneForContext: () => ({}),
    idempotent: true,
    run: (input, turn) =>
      inOrder(`mem0_memory ${turn.contextKey}`, turn.signal, async () => {
        opened ??= import('./memory/titan.ts').then(({ titanEmbedder }) =>
          workspaceMemoryStore(titanEmbedder(region)),
        );
        const result = await perform(input, await opened, turn);
        if (!result)
          throw new Error(
            `There is no memory with the id ${JSON.stringify(input.id)}. list and search give the ids.`,
          );
        return result;
      }),
  });
}

/** Resolves to undefined for an unknown id. */
async function perform(input: MemoryInput, store: MemoryStore, turn: Turn): Promise<object | undefined> {
  switch (input.action) {
    case 'store':
      return store.add(needed(input, 'content'), input.metadata, turn);
    case 'update':
      return store.update(needed(input, 'id'), needed(input, 'content'), turn);
    case 'search':
      return { memories: await store.search(needed(input, 'query'), input.limit ?? 5, turn) };
    case 'list': {
      const { offset = 0, limit = 50 } = input;
      const memories = await store.list({ offset, limit: limit + 1 }, turn);
      return {
        memories: memories.slice(0, limit),
        ...(memories.length > limit && { nextOffset: offset + limit }),
      };
    }
    case 'get':
      return (await store.history(needed(input, 'id'), turn)).at(-1);
    case 'history': {
      const history = await store.history(needed(input, 'id'), turn);
      return history.length > 0 ? { history } : undefined;
    }
    case 'delete':
      return (await store.delete(needed(input, 'id'), turn)) ? { deleted: input.id } : undefined;
  }
}
