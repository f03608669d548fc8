import { parseSseStream } from '@a2a-js/sdk';
import type {
  ListTasksRequest,
  ListTasksResponse,
  SendResponse,
  StreamResponse,
  WireMessage,
  WireTask,
} from '../../../lambda/core/wire.ts';

export interface Card {
  name: string;
  description: string;
  version: string;
  supportedInterfaces: { url: string; protocolBinding: string; protocolVersion: string }[];
  capabilities: {
    streaming?: boolean;
    pushNotifications?: boolean;
    extensions?: { uri: string; required?: boolean }[];
  };
  securitySchemes?: Record<string, object>;
  defaultInputModes?: string[];
  defaultOutputModes?: string[];
  skills?: { name: string; description: string; examples?: string[] }[];
}

/** The server answered, and the answer was no. Any other error means that it could not be reached. */
export class Refusal extends Error {
  status = 0;
  /** Such as `TASK_NOT_FOUND`. */
  reason: string | undefined;
}

/** JSON-RPC has `data`, and REST has `details`. */
type WireError = { message: string } & Partial<Record<'data' | 'details', { reason?: string }[]>>;

const KEY_ITEM = 'credential';
const JWT = /^ey[\w-]+\.[\w-]+\.[\w-]+$/;
export const UNREACHABLE = 'Cannot reach the agent. Is a2a-cdk dev running?';
/** Not sampled, so that the page's polling reaches none of the agent's trace exporters. */
const UNTRACED = { traceparent: `00-${'c'.repeat(32)}-${'c'.repeat(16)}-00` };

/** Calls the agent that serves this page, on whichever binding its card offers. */
export class Client {
  card: Card | undefined;

  get key(): string {
    return sessionStorage.getItem(KEY_ITEM) ?? '';
  }

  set key(key: string) {
    sessionStorage.setItem(KEY_ITEM, key);
  }

  /** What the card asks a caller for. Empty for an open server. */
  get credentialName(): string {
    const schemes = Object.keys(this.card?.securitySchemes ?? {});
    const takesKey = schemes.includes('apiKey');
    if (schemes.length > Number(takesKey)) return takesKey ? 'API key or token' : 'Token';
    return takesKey ? 'API key' : '';
  }

  async loadCard(): Promise<void> {
    this.card = await resultOf(
      fetch('.well-known/agent-card.json', { cache: 'no-cache', headers: UNTRACED }),
    );
  }

  getTask(id: string): Promise<WireTask> {
    return resultOf(this.#call('GetTask', `tasks/${encodeURIComponent(id)}`, { id }));
  }

  listTasks(request: ListTasksRequest): Promise<ListTasksResponse> {
    return resultOf(this.#call('ListTasks', 'tasks', request));
  }

  cancelTask(id: string): Promise<WireTask> {
    return resultOf(this.#call('CancelTask', `tasks/${encodeURIComponent(id)}:cancel`, { id }));
  }

  /** For a route that is no part of A2A. With a body, it is a POST. */
  request(url: string, body?: object): Promise<Response> {
    const headers = { ...this.#headers(), ...UNTRACED, 'content-type': 'application/json' };
    return fetch(url, body ? { method: 'POST', headers, body: JSON.stringify(body) } : { headers });
  }

  async *send(message: WireMessage, signal: AbortSignal): AsyncGenerator<StreamResponse> {
    const response = await (this.card?.capabilities.streaming
      ? this.#call('SendStreamingMessage', 'message:stream', { message }, signal)
      : this.#call(
          'SendMessage',
          'message:send',
          { message, configuration: { returnImmediately: true } },
          signal,
        ));
    if (response.headers.get('content-type')?.startsWith('text/event-stream')) {
      for await (const { data } of parseSseStream(response, Infinity)) yield unwrap(data, response);
    } else yield await resultOf<SendResponse>(response);
  }

  #call(method: string, route: string, params: object, signal?: AbortSignal): Promise<Response> {
    const reads = method === 'GetTask' || method === 'ListTasks';
    const headers = { ...this.#headers(), ...(reads && UNTRACED), 'content-type': 'application/json' };
    const post = (url: string, body: object): Promise<Response> =>
      fetch(url, { method: 'POST', headers, signal, body: JSON.stringify(body) });

    const speaksJsonRpc = this.card?.supportedInterfaces.some(
      (each) => each.protocolBinding === 'JSONRPC' && each.protocolVersion === '1.0',
    );
    if (speaksJsonRpc) return post('./', { jsonrpc: '2.0', id: 1, method, params });
    if (!reads) return post(`./${route}`, params);
    return fetch(`./${route}?${new URLSearchParams(Object.entries(params)).toString()}`, { headers });
  }

  #headers(): Record<string, string> {
    const required = this.card?.capabilities.extensions?.flatMap((each) => (each.required ? each.uri : []));
    return {
      'a2a-version': '1.0',
      ...(required?.length && { 'a2a-extensions': required.join(',') }),
      ...(this.key && { 'x-api-key': this.key }),
      ...((JWT.test(this.key) || this.credentialName === 'Token') && { authorization: `Bearer ${this.key}` }),
    };
  }
}

export async function resultOf<Result>(pending: Response | Promise<Response>): Promise<Result> {
  const response = await pending;
  const text = await response.text();
  if (!response.headers.get('content-type')?.includes('json'))
    throw refusal({ message: text.trim() }, response);
  return unwrap(text, response);
}

function unwrap<Result>(json: string, response: Response): Result {
  const body = JSON.parse(json) as { jsonrpc?: string; result?: Result; error?: WireError };
  if (body.error) throw refusal(body.error, response);
  return (body.jsonrpc ? body.result : body) as Result;
}

function refusal({ message, data, details = data }: WireError, { status }: Response): Refusal {
  return Object.assign(new Refusal(message), { status, reason: details?.[0]?.reason });
}

export function explain(error: unknown): string {
  return error instanceof Refusal ? error.message : UNREACHABLE;
}
