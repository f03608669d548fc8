import { listsAwaitedApprovals } from '../../../lambda/core/access/awaited-approvals.ts';
import { plainState } from '../../../lambda/core/task-state.ts';
import type {
  StreamResponse,
  WireArtifact,
  WireMessage,
  WirePart,
  WireTask,
} from '../../../lambda/core/wire.ts';

export const stateOf = ({ status }: WireTask): string => plainState(status.state).replace('-', ' ');
export const isRunning = (task: WireTask): boolean => /submitted|working/.test(stateOf(task));
export const isPaused = (task: WireTask): boolean => stateOf(task).endsWith('required');
/** Such a task takes no message, and goes on by itself. */
export const awaitsApprover = (task: WireTask): boolean =>
  stateOf(task) === 'auth required' && Boolean(task.status.message?.parts.some(listsAwaitedApprovals));
export const hasEnded = (task: WireTask): boolean => !isRunning(task) && !isPaused(task);
export const asksCaller = (task: WireTask): boolean => isPaused(task) && !awaitsApprover(task);
export const isAnswer = ({ artifactId }: WireArtifact): boolean => artifactId.startsWith('answer-');
export const isProse = (part: WirePart): boolean => part.text !== undefined && !part.filename;

/** A task, or a message and the reply that it got with no task. */
type Exchange = WireTask | WireMessage[];

/** One context, as the fold of the snapshots and events seen so far. */
export class Conversation {
  contextId: string | undefined;
  readonly #byId = new Map<string, { exchange: Exchange; seenAt: number }>();
  readonly #turnOfArtifact = new Map<string, number>();
  readonly #askedAt: (taskId: string) => number | undefined;

  constructor(askedAt: (taskId: string) => number | undefined) {
    this.#askedAt = askedAt;
  }

  /** In the order in which they were asked. */
  get exchanges(): Exchange[] {
    return [...this.#byId]
      .map(([id, { exchange, seenAt }]) => ({ exchange, at: this.#askedAt(id) ?? seenAt }))
      .sort((a, b) => a.at - b.at)
      .map(({ exchange }) => exchange);
  }

  get tasks(): WireTask[] {
    return this.exchanges.flatMap((each) => (Array.isArray(each) ? [] : each));
  }

  task(id = ''): WireTask | undefined {
    const exchange = this.#byId.get(id)?.exchange;
    return Array.isArray(exchange) ? undefined : exchange;
  }

  put(task: WireTask): void {
    const known = this.task(task.id);
    // A slow read may arrive after a later event.
    if (known && known.status.timestamp > task.status.timestamp) return;
    this.contextId = task.contextId;
    this.#keep(task.id, task);
    this.#placeArtifacts(task);
  }

  apply(event: StreamResponse, sent: WireMessage): void {
    if ('task' in event) {
      // A snapshot leaves out a history that is too large for one event.
      const known = this.task(event.task.id)?.history?.filter(
        ({ messageId }) => messageId !== sent.messageId,
      );
      return this.put({ history: [...(known ?? []), sent], ...event.task });
    }
    if ('message' in event) {
      this.contextId ??= event.message.contextId;
      return this.#keep(sent.messageId, [sent, event.message]);
    }
    const task = this.task(('statusUpdate' in event ? event.statusUpdate : event.artifactUpdate).taskId);
    if (!task) return;
    if ('artifactUpdate' in event) {
      return this.#addArtifact(task, event.artifactUpdate.artifact, event.artifactUpdate.append);
    }
    const { status, metadata } = event.statusUpdate;
    const { message } = status;
    if (metadata?.answerChunk && message) {
      const draft = this.artifactsOf(task, turnsOf(task) - 1).find(isAnswer);
      const artifact = { artifactId: draft?.artifactId ?? 'answer-draft', parts: message.parts };
      return this.#addArtifact(task, artifact, metadata.answerChunk === 'append');
    }
    task.status = status;
    task.metadata = { ...task.metadata, ...metadata };
    const isNew = !task.history?.some(({ messageId }) => messageId === message?.messageId);
    if (message && isNew && !isRunning(task) && !awaitsApprover(task)) task.history?.push(message);
  }

  artifactsOf(task: WireTask, turn: number): WireArtifact[] {
    return (task.artifacts ?? []).filter(
      ({ artifactId }) => this.#turnOfArtifact.get(`${task.id} ${artifactId}`) === turn,
    );
  }

  #keep(id: string, exchange: Exchange): void {
    this.#byId.set(id, { exchange, seenAt: this.#byId.get(id)?.seenAt ?? Date.now() });
  }

  #addArtifact(task: WireTask, artifact: WireArtifact, append = false): void {
    const artifacts = new Map(task.artifacts?.map((each) => [each.artifactId, each]));
    const earlier = append ? artifacts.get(artifact.artifactId) : undefined;
    if (isAnswer(artifact) && artifact.artifactId !== 'answer-draft') artifacts.delete('answer-draft');
    const parts = [...(earlier?.parts ?? []), ...artifact.parts];
    task.artifacts = [...artifacts.set(artifact.artifactId, { ...earlier, ...artifact, parts }).values()];
    this.#placeArtifacts(task);
  }

  /** A2A does not say which turn made an artifact. A new one is the latest turn's, and answers count back from there. */
  #placeArtifacts(task: WireTask): void {
    const latest = turnsOf(task) - 1;
    const answers = task.artifacts?.filter(isAnswer).reverse() ?? [];
    for (const artifact of task.artifacts ?? []) {
      const key = `${task.id} ${artifact.artifactId}`;
      const back = artifact.artifactId === 'answer-0' ? latest : Math.max(0, answers.indexOf(artifact));
      if (!this.#turnOfArtifact.has(key)) this.#turnOfArtifact.set(key, Math.max(0, latest - back));
    }
  }
}

const turnsOf = ({ history = [] }: WireTask): number =>
  history.filter(({ role }) => role === 'ROLE_USER').length;
