import type { Agent } from '../../lambda/agent/define-agent.ts';
import type { Mount } from '../../lambda/hosts/node/mount.ts';
import { collectSpans } from '../../lambda/telemetry/lifecycle.ts';
import { buildPage, type Page } from './build-page.ts';
import { TraceStore } from './trace-store.ts';

/** Relative to the agent's URL. */
export const CONSOLE_PATH = 'console';

const PRIVATE = {
  'cache-control': 'no-store',
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

/** The console's page and its traces. The page gets everything else through A2A, as any client does. */
export class DevConsole {
  readonly #mount: Mount;
  readonly #askAgent: (request: Request) => Promise<Response>;
  readonly #traces = new TraceStore();
  #page: Promise<Page> | undefined;
  #collecting: Promise<() => void> | undefined;
  #speaksJsonRpc = true;

  constructor(mount: Mount, askAgent: (request: Request) => Promise<Response>) {
    this.#mount = mount;
    this.#askAgent = askAgent;
  }

  /** Call this once the agent has loaded, so that an OpenTelemetry SDK of its own is registered first. */
  async attach({ options }: Agent): Promise<void> {
    this.#speaksJsonRpc = options.bindings?.includes('JSONRPC') ?? true;
    await (this.#collecting ??= collectSpans((span) => this.#traces.add(span)));
  }

  async close(): Promise<void> {
    (await this.#collecting)?.();
  }

  /** Resolves to undefined when the request is for the agent. */
  async answer(request: Request): Promise<Response | undefined> {
    if (request.method !== 'GET') return undefined;
    const url = new URL(request.url);
    const path = this.#mount.relative(url)?.pathname;

    if (path === `/${CONSOLE_PATH}`) {
      const { html, headers } = await (this.#page ??= buildPage());
      return new Response(html, { headers: { ...PRIVATE, ...headers } });
    }
    if (path === `/${CONSOLE_PATH}/traces`) {
      const taskId = url.searchParams.get('task') ?? '';
      const traces = this.#traces.ofTask(taskId);
      const shown = traces.length > 0 && (await this.#mayRead(request, taskId)) ? traces : [];
      return Response.json({ traces: shown }, { headers: PRIVATE });
    }
    if (
      (path === '/' || path === `/${CONSOLE_PATH}/`) &&
      request.headers.get('accept')?.includes('text/html')
    ) {
      const { pathname } = new URL(CONSOLE_PATH, this.#mount.baseUrl(url.origin));
      return new Response(null, { status: 302, headers: { location: pathname } });
    }
    return undefined;
  }

  /** A task's traces are for whoever may get the task, so the agent is asked with the same headers. */
  async #mayRead(request: Request, id: string): Promise<boolean> {
    const agentUrl = new URL('..', request.url);
    const headers = new Headers(request.headers);
    headers.set('a2a-version', '1.0');
    headers.set('content-type', 'application/json');
    const call = { jsonrpc: '2.0', id: 1, method: 'GetTask', params: { id, historyLength: 0 } };
    const response = await this.#askAgent(
      this.#speaksJsonRpc
        ? new Request(agentUrl, { method: 'POST', headers, body: JSON.stringify(call) })
        : new Request(new URL(`tasks/${encodeURIComponent(id)}?historyLength=0`, agentUrl), { headers }),
    );
    const body = await response.text();
    return response.ok && !('error' in (JSON.parse(body) as object));
  }
}
