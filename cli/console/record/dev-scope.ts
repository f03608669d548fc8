// The hooks that the runtime finds while it loads or runs one of dev's agents.
import { AsyncLocalStorage } from 'node:async_hooks';
import { END_USER_HEADER } from '../../../lambda/core/access/end-user.ts';
import type { Model } from '../../../lambda/core/contracts/model.ts';
import { keyOf } from '../../../lambda/core/keys.ts';
import { DEV_HOOKS, type DevHooks } from '../../../lambda/telemetry/dev-hooks.ts';
import type { ConsoleAgent } from '../console-agent.ts';
import type { Recorder } from './recorder.ts';

export interface DevScope extends DevHooks {
  readonly agent: ConsoleAgent;
  readonly recorder: Recorder;
  /** Of a request, once it has been authenticated. */
  caller?: { id: string; endUserHeader: string | null; isAgent: boolean };
}

interface Given extends Pick<DevScope, 'agent' | 'recorder'> {
  model: Model | undefined;
  connections: () => Record<string, object>;
}

const scopes = ((globalThis as { [DEV_HOOKS]?: AsyncLocalStorage<DevScope> })[DEV_HOOKS] ??=
  new AsyncLocalStorage());

export const skipKeyOf: DevHooks['skipKeyOf'] = (journal, sleep) => keyOf('skipped sleep', journal, sleep);

export const currentScope = (): DevScope | undefined => scopes.getStore();

export function inDevScope<Result>(
  { agent, recorder, model, connections }: Given,
  work: () => Result,
): Result {
  const scope: DevScope = {
    agent,
    recorder,
    model,
    get connections() {
      return connections();
    },
    note: (content) => recorder.note(content),
    observe: (observation, content) => recorder.observe(observation, content),
    log: (level, message, fields) => recorder.log(scope, level, message, fields),
    skipKeyOf,
  };
  return scopes.run(scope, work);
}

export function noteCaller(id: string, { headers }: Request, isAgent: boolean): void {
  const scope = currentScope();
  if (scope) scope.caller = { id, endUserHeader: headers.get(END_USER_HEADER), isAgent };
}
