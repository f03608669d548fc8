import { randomUUID } from 'node:crypto';
import { ListTasksRequest, type Message, Role, type Task } from '@a2a-js/sdk';
import type { Span } from '@opentelemetry/api';
import { agentTool, type AgentToolOptions } from '../agent/tools/agent-tool.ts';
import { nextCallDepth } from '../core/call-depth.ts';
import { checkParts, type Content, copyJson } from '../core/content.ts';
import {
  type AgentEvent,
  type AgentResult,
  checkInvokeOptions,
  type Invokable,
  type InvokeOptions,
  resultOf,
} from '../core/contracts/invokable.ts';
import {
  addDurableClient,
  type Asker,
  messageOfUnnamed,
  REMOTE_TASKS,
  type RemoteTasks,
  TaskNotListed,
} from '../core/contracts/remote-tasks.ts';
import type { Tool } from '../core/contracts/tool.ts';
import { idOf } from '../core/keys.ts';
import { internalsOf } from '../turn/turn-internals.ts';
import { readConnection } from './auth/connections.ts';
import { taskAttributes } from './client-span.ts';
import { SDK_STATES, sdkPart } from './codec.ts';
import { A2AClientError } from './errors.ts';
import { fieldsOf, listOf, textOf } from './loose-json.ts';
import type {
  A2AAgentOptions,
  AgentCard,
  RemoteTask,
  TaskFilter,
  TaskPage,
  TaskRequestOptions,
} from './options.ts';
import { type CallSettings, Peer } from './peer.ts';
import { stubPeerFinder } from './stub-peer.ts';
import { holdForError, holdForResult } from './tasks/awaited.ts';
import { type Delivery, findTask } from './tasks/deliver.ts';
import { durableEvents, type Remote } from './tasks/durable-task.ts';
import { countUsage } from './tasks/remote-usage.ts';
import { taskEvents } from './tasks/task-events.ts';
import { TaskView } from './tasks/task-view.ts';
import { unlessAborted } from './transport/retry.ts';
import { endpointOf } from './transport/route.ts';

type SendMode = Pick<Delivery, 'repeated' | 'unlessMovedOn'> & Pick<CallSettings, 'waitsElsewhere'>;

const DESCRIBE_MS = 3000;
const CANCEL_MS = 10_000;

/** An agent on any A2A server. Making one sends nothing: the card is fetched on first use. */
export class A2AAgent implements Invokable {
  readonly #ownPeer: Peer;
  #findStubPeer: (() => Peer | undefined) | undefined;

  constructor(options: A2AAgentOptions) {
    this.#ownPeer = new Peer(options);
    const remote: RemoteTasks = {
      timeoutSeconds: this.#peer.timeoutSeconds,
      isDurable: options.durable === true,
      send: (input, { repeated, ...rest }) => this.#call(input, rest, { repeated, unlessMovedOn: true }),
      reattach: (id, parent, signal) => this.watchTask(id, { parent, signal }),
      cancel: (id, asker) => this.#abandon(id, asker),
      holdForResult: (result) => holdForResult(this.name, result),
      holdForError: (error, wasHeld) => holdForError(this.name, error, wasHeld),
      unnamedAt: () => (options.name === undefined ? this.#address() : undefined),
      describe: () => this.#describe(),
    };
    Object.defineProperty(this, REMOTE_TASKS, { value: remote });
    if (remote.isDurable) addDurableClient(this.#client, remote);
  }

  /** The agent that `A2AServer.connect(name, …)` or `a2a-cdk dev --connect` gave this name. */
  static connected(name: string, options: Omit<A2AAgentOptions, 'endpoint' | 'auth'> = {}): A2AAgent {
    // Read on first use: tests and scripts import the entry where there are no connections.
    const agent = new A2AAgent({
      name,
      ...options,
      get endpoint() {
        return readConnection(name).endpoint;
      },
      get auth() {
        return readConnection(name).auth;
      },
    });
    agent.#findStubPeer = stubPeerFinder(name, { name, ...options });
    return agent;
  }

  /** The `name` option; else the card's, once it has been fetched; until then the endpoint's host. */
  get name(): string {
    return (
      this.#peer.options.name ?? (textOf(this.#peer.knownCard?.name) || (this.#address()?.host ?? 'agent'))
    );
  }

  /** The `description` option; else the card's, once it has been fetched; until then empty. */
  get description(): string {
    return this.#peer.options.description ?? textOf(this.#peer.knownCard?.description);
  }

  /**
   * Sends a message, and resolves when the task ends or pauses. A task that fails is a result; a call with no
   * result rejects with an `A2AClientError`.
   */
  async invoke(input: Content, options?: InvokeOptions): Promise<AgentResult> {
    return resultOf(this.stream(input, options));
  }

  /**
   * Sends a message, and yields events and last the result. Aborting `signal` cancels the task. Leaving the
   * loop early does not.
   */
  stream(input: Content, options: InvokeOptions = {}): AsyncIterable<AgentEvent> {
    checkInvokeOptions(options);
    return this.#call(input, options, { repeated: false, unlessMovedOn: false });
  }

  /** This agent as a tool of another, with the input `{ message }`. Its questions pause the calling task. */
  asTool(options?: AgentToolOptions): Tool<{ message: string }> {
    return agentTool(this, options);
  }

  /** The card as the server sent it. It is fetched once, and kept until the agent becomes unreachable. */
  async getCard(): Promise<AgentCard> {
    const peer = this.#peer;
    return structuredClone(
      await peer.call('GetAgentCard', undefined, (signal) => unlessAborted(peer.card(), signal)),
    );
  }

  /** Reads a task as it stands, without waiting for it to end. */
  getTask(id: string, options?: TaskRequestOptions): Promise<RemoteTask> {
    return this.#get(id, settingsOf(options));
  }

  /** Asks the server to cancel a task, and resolves to the task as it then stands. */
  async cancelTask(id: string, options?: TaskRequestOptions): Promise<RemoteTask> {
    // A turn that has been stopped must still be able to cancel.
    const settings = { ...settingsOf(options), signal: options?.signal };
    const task = await this.#peer.request('CancelTask', settings, async ({ client }, signal, span) =>
      remoteTask(await client.cancelTask({ tenant: '', id, metadata: undefined }, { signal }), span),
    );
    countUsage(options?.parent, task, this.#client);
    return task;
  }

  /** One page of the caller's tasks, newest first. A2A v0.3 has no such call. */
  listTasks({ state, ...filter }: TaskFilter = {}, options?: TaskRequestOptions): Promise<TaskPage> {
    return this.#peer.request('ListTasks', settingsOf(options), async ({ client }, signal) => {
      if (state && !Object.hasOwn(SDK_STATES, state)) {
        throw new A2AClientError('misconfigured', `state is one of ${Object.keys(SDK_STATES).join(', ')}.`);
      }
      const request = ListTasksRequest.fromJSON({
        ...filter,
        status: state && SDK_STATES[state],
        historyLength: 0,
      });
      const { tasks, nextPageToken, totalSize } = await client.listTasks(request, { signal });
      return {
        tasks: tasks.map((task) => remoteTask(task)),
        totalSize,
        ...(nextPageToken && { nextPageToken }),
      };
    });
  }

  /** A task's events from its answer so far until it ends or pauses. It never cancels the task. */
  watchTask(id: string, options?: TaskRequestOptions): AsyncIterable<AgentEvent> {
    return this.#counted(taskEvents(this.#peer, { start: id, ...settingsOf(options) }), options);
  }

  get #peer(): Peer {
    return this.#findStubPeer?.() ?? this.#ownPeer;
  }

  /** Unlike `name`, it does not change with the card. A user's tasks are not the client's own, so it tells those apart. */
  get #client(): string {
    const { options } = this.#peer;
    return idOf(options.name ?? options.endpoint, ...(options.onBehalfOf ? ['onBehalfOf'] : []));
  }

  #get(id: string, settings: CallSettings): Promise<RemoteTask> {
    return this.#peer.request('GetTask', settings, async ({ client }, signal, span) =>
      remoteTask(await client.getTask({ tenant: '', id, historyLength: 1 }, { signal }), span),
    );
  }

  async *#counted(events: AsyncIterable<AgentEvent>, asker?: Asker): AsyncGenerator<AgentEvent> {
    for await (const event of events) {
      if (event.type === 'result') countUsage(asker?.parent, event.result, this.#client);
      yield event;
    }
  }

  #call(input: Content, options: InvokeOptions, mode: SendMode): AsyncIterable<AgentEvent> {
    const call = this.#peer.options.durable && options.parent && internalsOf(options.parent).call;
    if (!call || !call.mayJournal()) return this.#counted(this.#send(input, options, mode), options);
    const { user } = settingsOf(options);
    const remote: Remote = {
      client: this.#client,
      name: this.#peer.options.name ?? 'Another agent',
      pausesForToken: mode.unlessMovedOn,
      send: (content, given, repeated) =>
        this.#send(content, given, { ...mode, repeated: repeated || mode.repeated, waitsElsewhere: true }),
      get: (id, signal) => this.#get(id, { signal, user, waitsElsewhere: true }),
      watch: (id, signal) => taskEvents(this.#peer, { start: id, signal, user, waitsElsewhere: true }),
      cancel: (id) => this.#abandon(id, options),
    };
    return this.#counted(durableEvents(remote, call, input, options), options);
  }

  async *#send(
    input: Content,
    options: InvokeOptions,
    { waitsElsewhere, ...mode }: SendMode,
  ): AsyncGenerator<AgentEvent> {
    const peer = this.#peer;
    const modes = options.acceptedOutputModes ?? peer.options.defaults?.acceptedOutputModes ?? [];
    const start = { message: messageOf(input, options), acceptedOutputModes: [...modes], ...mode };
    const cancel = (id: string): Promise<void> => this.#abandon(id, options);
    yield* taskEvents(peer, { start, ...settingsOf(options), waitsElsewhere, cancel });
  }

  async #abandon(id: string, { parent, caller }: Asker): Promise<void> {
    const options = { parent, caller, signal: AbortSignal.timeout(CANCEL_MS) };
    const message = messageOfUnnamed(id);
    try {
      const found =
        message &&
        (await this.#peer.request(
          'ListTasks',
          { ...settingsOf(options), signal: options.signal },
          (connection, signal) => findTask({ ...connection, signal }, message, { isStrict: true }),
        ));
      if (message && !found) throw new TaskNotListed();
      await this.cancelTask(found?.id ?? id, options);
    } catch (error) {
      if (options.signal.aborted)
        throw new A2AClientError('timeout', `${this.name} did not answer a cancel.`);
      if (!(error instanceof A2AClientError && error.code === 'refused')) throw error;
    }
  }

  async #describe(): ReturnType<RemoteTasks['describe']> {
    const url = this.#address();
    if (url) await unlessAborted(this.#peer.card(), AbortSignal.timeout(DESCRIBE_MS)).catch(() => {});
    const { skills } = this.#peer.knownCard ?? {};
    return {
      name: this.name,
      description: this.description,
      url: url ? url.origin + url.pathname : '',
      skills: listOf(skills).map(describeSkill).filter(Boolean),
    };
  }

  #address(): URL | undefined {
    try {
      return endpointOf(this.#peer.options);
    } catch {
      return undefined;
    }
  }
}

function settingsOf(options?: TaskRequestOptions): CallSettings {
  const { signal, parent, caller } = options ?? {};
  return {
    signal: signal && parent?.signal ? AbortSignal.any([signal, parent.signal]) : (signal ?? parent?.signal),
    user: parent?.caller ?? caller,
  };
}

function describeSkill(skill: unknown): string {
  const { id, name = id ?? skill, description } = fieldsOf(skill);
  return [name, description].map(textOf).filter(Boolean).join(': ');
}

function messageOf(
  input: Content,
  { messageId, contextId, taskId, metadata, referenceTaskIds = [], parent }: InvokeOptions,
): Message {
  return {
    messageId: messageId ?? randomUUID(),
    role: Role.ROLE_USER,
    parts: checkParts(input).map(sdkPart),
    contextId: contextId ?? '',
    taskId: taskId ?? '',
    metadata:
      parent || metadata ? copyJson({ ...metadata, ...(parent && nextCallDepth(parent)) }) : undefined,
    extensions: [],
    referenceTaskIds: [...referenceTaskIds],
  };
}

function remoteTask(task: Task, span?: Span): RemoteTask {
  const view = new TaskView();
  view.applySnapshot(task);
  span?.setAttributes(taskAttributes(view));
  return view.toTask();
}
