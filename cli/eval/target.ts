import { A2AAgent } from '../../lambda/client/a2a-agent.ts';
import type { A2AAgentOptions } from '../../lambda/client/options.ts';
import { unlessAborted } from '../../lambda/client/transport/retry.ts';
import { END_USER_HEADER, writeEndUser } from '../../lambda/core/access/end-user.ts';
import { messageOf } from '../exit.ts';
import { askOf } from '../remote/routes.ts';
import { explainClientError, resolveTarget } from '../remote/target.ts';
import type { Terminal } from '../terminal.ts';
import { MAX_TIMEOUT_SECONDS } from './cases/case.ts';
import { withEntries } from './entries/serve-entries.ts';
import type { EvalFlags, Target } from './flags.ts';
import type { AgentUnderTest } from './run/conversation.ts';
import { Inspector } from './run/inspector.ts';
import { within } from './run/within.ts';

interface Reached extends AgentUnderTest {
  explain(error: unknown): string;
}

/** Serves the entries, or finds the URL, and runs `work` once the agent has answered with its card. */
export async function withTarget<Result>(
  target: Target,
  flags: EvalFlags,
  terminal: Terminal,
  interrupt: AbortSignal,
  work: (reached: Reached) => Promise<Result>,
): Promise<Result> {
  async function reach({ endpoint, auth }: A2AAgentOptions): Promise<Result> {
    // Each request has a signal of its own, which also cancels a task that is late.
    const options = { endpoint, auth, timeout: MAX_TIMEOUT_SECONDS };
    const caller = flags.onBehalfOf === undefined ? undefined : { id: flags.onBehalfOf, claims: {} };
    const forUser = { ...options, ...(caller && { onBehalfOf: true }) };
    const agent = new A2AAgent(forUser);
    // Otherwise a wrong URL would be reported once for each run.
    await terminal
      .waitingFor('Reaching the agent', () =>
        within(flags.timeout, "Reading the agent's card", interrupt, (signal) =>
          unlessAborted(agent.getCard(), signal),
        ),
      )
      .catch((error: unknown) => {
        throw explainClientError(error, forUser);
      });
    const asCaller = askOf({ ...options, ...(caller && { fetch: naming(writeEndUser(caller)) }) });
    const inspector = new Inspector(asCaller, askOf(options));
    return work({
      agent,
      caller,
      inspector,
      explain: (error) => messageOf(explainClientError(error, forUser)),
    });
  }

  if (target.kind === 'url')
    return reach(await unlessAborted(resolveTarget(target.url, flags, terminal), interrupt));
  return withEntries(target.entries, flags, interrupt, reach);
}

/** The client names an end user only in A2A's own calls. */
function naming(endUser: string): typeof fetch {
  return (url, init) => {
    const headers = new Headers(init?.headers);
    headers.set(END_USER_HEADER, endUser);
    return fetch(url, { ...init, headers });
  };
}
