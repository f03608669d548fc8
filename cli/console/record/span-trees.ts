// Spans are kept by request, and never by trace id: callers choose that, and two may send the same one.
import type { FinishedSpan } from '../../../lambda/telemetry/finished-span.ts';
import type { ShownSpan, SpanDetails } from '../replies.ts';
import type { DevScope } from './dev-scope.ts';
import { previewOf } from './excerpt.ts';

export const MAX_TREES = 200;
export const MAX_SPANS = 1000;
const MAX_DETAIL_CHARACTERS = 128_000_000;
/** A request has often ended before its turn starts. */
const MAX_BARE_REQUESTS = 2000;

interface Recorded {
  shown: ShownSpan;
  details: SpanDetails;
  characters: number;
}

/** One request to one agent, with the turn that it brought. */
export interface SpanTree {
  readonly root: FinishedSpan;
  readonly scope: Pick<DevScope, 'agent' | 'caller'>;
  readonly spans: Map<string, Recorded>;
  taskId?: string;
  dropped: number;
}

/** The latest spans, in memory. */
export class SpanTrees {
  readonly #bySpan = new Map<string | undefined, SpanTree>();
  /** Those with a turn, the least recently active first. */
  readonly #turns = new Set<SpanTree>();
  /** Kept apart, or a client that polls would push every turn out. */
  readonly #bare = new Set<SpanTree>();
  #characters = 0;

  /** `taskId` is that of the served turn in which the span starts. */
  start(span: FinishedSpan, scope: SpanTree['scope'], taskId: string | undefined): void {
    const above = span.kind === 'server' ? undefined : this.#bySpan.get(span.parentSpanId);
    const fits = above?.scope.agent === scope.agent && (above.taskId ?? taskId) === (taskId ?? above.taskId);
    const tree: SpanTree = fits ? above : { root: span, scope, spans: new Map(), dropped: 0 };
    tree.taskId ??= taskId;
    const shown = { ...span, durationMs: 0, isRunning: true, preview: {} };
    tree.spans.set(span.spanId, { shown, details: {}, characters: 0 });
    this.#bySpan.set(span.spanId, tree);
    if (tree.spans.size > MAX_SPANS) this.#dropEarliest(tree);
    this.#bare.delete(tree);
    this.#turns.delete(tree);
    (tree.taskId ? this.#turns : this.#bare).add(tree);
    this.#makeRoom();
  }

  end(span: FinishedSpan): void {
    Object.assign(this.find(span.spanId)?.shown ?? {}, span, { isRunning: false });
  }

  find(spanId: string | undefined): Recorded | undefined {
    return this.#bySpan.get(spanId)?.spans.get(spanId ?? '');
  }

  describe(recorded: Recorded, details: SpanDetails): void {
    const { input, result, fault } = Object.assign(recorded.details, details);
    recorded.shown.preview = {
      input: previewOf(input),
      result: previewOf(result),
      fault: previewOf(fault && `${fault.name}: ${fault.message}`),
    };
    const characters = JSON.stringify(details).length;
    recorded.characters += characters;
    this.#characters += characters;
    this.#makeRoom();
  }

  /** For each request that ran a turn of this task: its tree, and then those of the requests that it made. */
  ofTask(taskId: string): SpanTree[][] {
    const byParent = Map.groupBy(this.#turns, ({ root }) => this.#bySpan.get(root.parentSpanId));
    return [...this.#turns]
      .filter((tree) => tree.taskId === taskId)
      .map((top) => {
        const joined = new Set([top]);
        for (const tree of joined) {
          for (const below of byParent.get(tree) ?? []) if (isOnBehalfOf(below, tree)) joined.add(below);
        }
        return [...joined];
      });
  }

  /** The top of the tree stays, and whatever is running. */
  #dropEarliest(tree: SpanTree): void {
    for (const [id, { shown }] of tree.spans) {
      if (shown.isRunning || id === tree.root.spanId) continue;
      tree.dropped++;
      return this.#forget(tree, id);
    }
  }

  #makeRoom(): void {
    const evict = (trees: Set<SpanTree>): void => {
      const [oldest] = trees;
      trees.delete(oldest!);
      for (const id of oldest!.spans.keys()) this.#forget(oldest!, id);
    };
    while (this.#bare.size > MAX_BARE_REQUESTS) evict(this.#bare);
    while (this.#turns.size > (this.#characters > MAX_DETAIL_CHARACTERS ? 1 : MAX_TREES)) evict(this.#turns);
  }

  #forget(tree: SpanTree, spanId: string): void {
    this.#characters -= tree.spans.get(spanId)?.characters ?? 0;
    tree.spans.delete(spanId);
    this.#bySpan.delete(spanId);
  }
}

/** Any caller can name a span as its parent, so that alone joins nothing. */
function isOnBehalfOf({ root, scope }: SpanTree, above: SpanTree): boolean {
  const { caller } = scope;
  if (root.kind !== 'server' || !caller) return false;
  return caller.isAgent
    ? caller.id === above.scope.agent.name
    : above.spans.get(root.parentSpanId ?? '')?.shown.kind === 'client' &&
        caller.id === above.scope.caller?.id &&
        caller.endUserHeader === above.scope.caller.endUserHeader;
}
