import type { WireMessage, WirePart, WireTask } from '../../../lambda/core/wire.ts';
import { BehindScenes } from './behind-scenes.ts';
import { type Client, explain, Refusal } from './client.ts';
import { asksCaller, Conversation, isRunning } from './conversation.ts';
import type { DevApi } from './dev-api.ts';
import { summaryOf } from './content/fault.ts';
import { notify } from './notice.ts';
import { TaskIndex } from './task-index.ts';

const MAX_OPENED_TASKS = 100;

/** What one caller sees. A stream only makes it quicker: `refresh` alone brings everything up to date. */
export class Session {
  readonly index: TaskIndex;
  conversation!: Conversation;
  behindScenes!: BehindScenes;
  /** The task whose trace is shown. */
  selectedId: string | undefined;
  readonly #client: Client;
  readonly #api: DevApi;
  readonly #changed: () => void;
  /** The task that the user last sent to, or chose while it asked. */
  #addressedId: string | undefined;
  /** The questions that the user chose not to answer, by the id of their message. */
  readonly #skipped = new Set<string | undefined>();
  #stream: { stop: AbortController; taskId?: string } | undefined;
  #unconfirmed: { content: string; messageId: string } | undefined;
  #opens = 0;

  constructor(client: Client, api: DevApi, changed: () => void) {
    this.#client = client;
    this.#api = api;
    this.#changed = changed;
    this.index = new TaskIndex(client, api);
    this.#startConversation();
  }

  /** The task that the next message answers. Looking at another's trace does not change it. */
  get asking(): WireTask | undefined {
    const { conversation } = this;
    return [conversation.task(this.#addressedId), conversation.tasks.at(-1)].find(
      (task) => task && asksCaller(task) && !this.#skipped.has(task.status.message?.messageId),
    );
  }

  leaveUnanswered(): void {
    while (this.asking) this.#skipped.add(this.asking.status.message?.messageId);
  }

  async refresh(): Promise<void> {
    await this.index.load();
    const { conversation, behindScenes } = this;
    const stale = [...this.index.tasks, ...conversation.tasks].filter((task) => {
      if (task.contextId !== conversation.contextId) return false;
      const known = conversation.task(task.id);
      return !known || isRunning(known) || known.status.timestamp < task.status.timestamp;
    });
    for (const id of new Set(stale.map((task) => task.id))) await this.#reread(id, conversation);
    await behindScenes.load(() => this.selectedId);
  }

  reset(): void {
    this.#opens++;
    this.#stream?.stop.abort();
    this.#startConversation();
    this.#select(undefined);
  }

  /** Shows a task within its context. If it asks something, the next message answers it. */
  async open(id: string): Promise<void> {
    const open = ++this.#opens;
    if (!this.conversation.task(id)) {
      const tasks = await this.#contextOf(id).catch((error: unknown) => {
        // The address goes back to what is shown.
        this.#select(this.selectedId);
        throw error;
      });
      if (open !== this.#opens) return;
      this.reset();
      for (const task of tasks) this.conversation.put(task);
    }
    const task = this.conversation.task(id)!;
    if (asksCaller(task)) {
      this.#addressedId = id;
      this.#skipped.delete(task.status.message?.messageId);
    }
    await this.showTrace(id);
  }

  async showTrace(id: string): Promise<void> {
    this.#select(id);
    await this.behindScenes.load(() => this.selectedId);
  }

  /** Resolves to whether the agent took the message, and goes on reading the stream. */
  send(parts: WirePart[], answering = this.asking): Promise<boolean> {
    const fields = { parts, contextId: this.conversation.contextId, taskId: answering?.id };
    const content = JSON.stringify(fields);
    // Sent again after a lost reply, the same message finds its task and does not run twice.
    if (this.#unconfirmed?.content !== content) {
      this.#unconfirmed = { content, messageId: crypto.getRandomValues(new Uint32Array(4)).join('-') };
    }
    const message = { ...fields, role: 'ROLE_USER', messageId: this.#unconfirmed.messageId } as const;
    return new Promise((taken) => void this.#follow(message, taken));
  }

  async #follow(message: WireMessage, taken: (was: boolean) => void): Promise<void> {
    const { conversation } = this;
    // A browser opens only six connections to a server, so an earlier turn is left to `refresh`.
    this.#stream?.stop.abort();
    const stream = (this.#stream = { stop: new AbortController(), taskId: message.taskId });
    let events = 0;
    notify('');
    try {
      for await (const event of this.#client.send(message, stream.stop.signal)) {
        conversation.apply(event, message);
        if (events++ === 0) {
          this.#unconfirmed = undefined;
          this.#select((this.#addressedId = stream.taskId = 'task' in event ? event.task.id : undefined));
          taken(true);
        }
        this.#changed();
      }
    } catch (error) {
      // Once the agent has the message, a broken stream loses nothing.
      if (events === 0 && !stream.stop.signal.aborted) notify(await this.#whyRefused(error));
    }
    if (this.#stream === stream) this.#stream = undefined;
    taken(false);
    await this.refresh().catch(() => {});
    this.#changed();
  }

  /** An error in `directReply` has no task to be shown under. */
  async #whyRefused(error: unknown): Promise<string> {
    const isInternal = error instanceof Refusal && error.reason === 'INTERNAL_ERROR';
    const { fault } = (isInternal && (await this.#api.status().catch(() => {}))?.requestProblem) || {};
    if (!fault) return explain(error);
    return ['The request failed.', summaryOf(fault), fault.frames[0], fault.fix].filter(Boolean).join(' ');
  }

  async #reread(id: string, conversation: Conversation): Promise<void> {
    // A snapshot in mid-stream would have its text appended again.
    const isStreaming = (): boolean => id === this.#stream?.taskId;
    const task = isStreaming() ? undefined : await this.#client.getTask(id);
    if (task && !isStreaming()) conversation.put(task);
  }

  /** A page of the list ends early where tasks are large. */
  async #contextOf(id: string): Promise<WireTask[]> {
    const task = await this.#client.getTask(id);
    const tasks = [task];
    const request = { contextId: task.contextId, includeArtifacts: true, pageSize: MAX_OPENED_TASKS };
    let pageToken = '';
    do {
      const page = await this.#client.listTasks({ ...request, pageToken });
      tasks.push(...page.tasks);
      pageToken = page.nextPageToken;
    } while (pageToken && tasks.length <= MAX_OPENED_TASKS);
    await this.index.learnOf(tasks);
    return tasks;
  }

  #startConversation(): void {
    this.conversation = new Conversation((id) => this.index.labels.get(id)?.askedAt);
    this.behindScenes = new BehindScenes(this.#api, this.conversation);
  }

  #select(id: string | undefined): void {
    this.selectedId = id;
    history.replaceState(
      null,
      '',
      id ? `#${new URLSearchParams({ task: id }).toString()}` : location.pathname,
    );
  }
}
