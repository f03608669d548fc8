import type { Caller } from '../../lambda/core/contracts/turn.ts';
import type { Authenticator } from '../../lambda/http/auth/authenticator.ts';
import { withEndUser } from '../../lambda/http/auth/delegation.ts';
import { toFailure } from '../../lambda/http/failures.ts';
import { buildPage, type Page } from './build-page.ts';
import type { ConsoleAgent } from './console-agent.ts';
import type { Recorder } from './record/recorder.ts';
import { ROUTES } from './routes.ts';

/** Relative to the agent's URL. */
export const CONSOLE_PATH = 'console';

const PRIVATE = {
  'cache-control': 'no-store',
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

interface Served {
  agents: ConsoleAgent[];
  auth: Authenticator;
  recorder: Recorder;
}

/** The console's page, and the routes by which it learns what A2A does not tell. */
export class DevConsole {
  readonly #served: Served;
  #page: Promise<Page> | undefined;

  constructor(served: Served) {
    this.#served = served;
  }

  /** Resolves to undefined when the request is for the agent. */
  async answer(request: Request, agent: ConsoleAgent): Promise<Response | undefined> {
    const url = new URL(request.url);
    const path = agent.mount.relative(url)?.pathname ?? '';
    const asked = `${request.method} ${path}`;

    if (asked === `GET /${CONSOLE_PATH}`) {
      const { html, headers } = await (this.#page ??= buildPage());
      return new Response(html, { headers: { ...PRIVATE, ...headers } });
    }
    if (
      ['GET /', `GET /${CONSOLE_PATH}/`].includes(asked) &&
      request.headers.get('accept')?.includes('text/html')
    )
      return new Response(null, {
        status: 302,
        headers: { location: new URL(CONSOLE_PATH, agent.url).pathname },
      });

    const route = ROUTES.get(asked);
    if (!route) return undefined;
    const { auth, ...served } = this.#served;
    const authenticate = async (): Promise<Caller> =>
      withEndUser(await auth.authenticate(request), request, agent.agent?.options.access);
    try {
      const reply = await route({ ...served, agent, authenticate, query: url.searchParams });
      return reply instanceof Uint8Array
        ? new Response(reply as Uint8Array<ArrayBuffer>, {
            headers: {
              ...PRIVATE,
              'content-type': 'application/octet-stream',
              'content-disposition': 'attachment',
            },
          })
        : Response.json(reply, { headers: PRIVATE });
    } catch (error) {
      const failure = toFailure(error);
      return Response.json(failure.toRestBody(), { status: failure.status, headers: PRIVATE });
    }
  }
}
