import type { RunnableConfig } from '@langchain/core/runnables';
import {
  BaseCheckpointSaver,
  type Checkpoint,
  type CheckpointMetadata,
  type CheckpointTuple,
  emptyCheckpoint,
} from '@langchain/langgraph';

export const BRANCH = 'branch:to:';

const namespaceOf = ({ configurable }: RunnableConfig): string => String(configurable?.checkpoint_ns ?? '');

/**
 * Holds each namespace's latest checkpoint for one run, in memory: it gives the graph its first state, and carries it
 * past a breakpoint. The journal is what outlasts the run.
 */
export class RunSaver extends BaseCheckpointSaver {
  readonly #latest = new Map<string, CheckpointTuple>();

  /** Of the root graph's channels. */
  get values(): Record<string, unknown> {
    return this.#latest.get('')?.checkpoint.channel_values ?? {};
  }

  async seed(config: RunnableConfig, values: Record<string, unknown>): Promise<void> {
    const channel_versions = Object.fromEntries(Object.keys(values).map((name) => [name, 1]));
    const checkpoint = { ...emptyCheckpoint(), channel_values: values, channel_versions };
    await this.put(config, checkpoint, { source: 'loop', step: -2, parents: {} });
  }

  /** The nodes that a graph has stopped before. */
  nextIn(namespace: string): string[] {
    const values = this.#latest.get(namespace)?.checkpoint.channel_values ?? {};
    const sends = [values.__pregel_tasks].flat(2) as ({ node?: string } | undefined)[];
    const branches = Object.keys(values).filter((name) => name.startsWith(BRANCH));
    return [
      ...new Set([
        ...branches.map((name) => name.slice(BRANCH.length)),
        ...sends.flatMap((send) => send?.node ?? []),
      ]),
    ];
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    return this.#latest.get(namespaceOf(config));
  }

  async *list(config: RunnableConfig): AsyncGenerator<CheckpointTuple> {
    const tuple = await this.getTuple(config);
    if (tuple) yield tuple;
  }

  async put(
    given: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
  ): Promise<RunnableConfig> {
    const checkpoint_ns = namespaceOf(given);
    const thread_id: unknown = given.configurable?.thread_id;
    const config = { configurable: { thread_id, checkpoint_ns, checkpoint_id: checkpoint.id } };
    this.#latest.set(checkpoint_ns, { config, checkpoint, metadata });
    return config;
  }

  /** A breakpoint lies between two steps, where no writes are pending. */
  async putWrites(): Promise<void> {}

  async deleteThread(): Promise<void> {
    this.#latest.clear();
  }
}
