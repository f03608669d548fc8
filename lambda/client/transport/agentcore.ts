import { isObject } from '../../core/json-shape.ts';
import { idOf } from '../../core/keys.ts';
import { fieldsOf, parseJson, textOf } from '../loose-json.ts';

const RUNTIME_PATH = /^\/runtimes\/[^/]+\/invocations\/?$/;
const SESSION_HEADER = 'x-amzn-bedrock-agentcore-runtime-session-id';
const MAX_TASKS = 1000;

/**
 * AgentCore Runtime gives a request that names no session a new machine, which knows no earlier task or message.
 * So each context is one session.
 */
export class AgentCoreSessions {
  /** The contexts of the newest tasks, since a request about a task names only the task. */
  readonly #contexts = new Map<string, string>();
  #used = false;

  readonly note = (taskId: string, contextId: string): void => {
    if (!this.#used || !taskId || !contextId) return;
    this.#contexts.set(taskId, contextId);
    if (this.#contexts.size > MAX_TASKS) this.#contexts.delete(this.#contexts.keys().next().value!);
  };

  /** The context that a message with none is given. Derived, so that a repeated message meets the same machine. */
  readonly newContext = (messageId: string): string => (this.#used ? idOf('context', messageId) : '');

  around(send: typeof fetch, base: URL): typeof fetch {
    if (!RUNTIME_PATH.test(base.pathname)) return send;
    this.#used = true;
    return (input, init = {}) => {
      const url = new URL(input as string);
      // The card's URL lacks it, and would lead to the default version.
      const qualifier = base.searchParams.get('qualifier');
      if (qualifier) url.searchParams.set('qualifier', qualifier);

      const request = parseJson(textOf(init.body));
      const { message, id, contextId: listed } = fieldsOf(fieldsOf(request).params);
      if (isObject(message) && !message.taskId)
        message.contextId ||= this.newContext(textOf(message.messageId));
      const { contextId = listed, taskId = id } = fieldsOf(message);
      const context = textOf(contextId) || this.#contexts.get(textOf(taskId));
      const headers = new Headers(init.headers);
      if (context) headers.set(SESSION_HEADER, idOf('session', context));
      return send(url, { ...init, headers, body: message ? JSON.stringify(request) : init.body });
    };
  }
}
