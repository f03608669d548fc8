import type { Caller } from '../../lambda/core/contracts/turn.ts';
import { anyAuthenticator } from '../../lambda/http/auth/any-of.ts';
import { apiKeyAuthenticator } from '../../lambda/http/auth/api-key.ts';
import type { Authenticator } from '../../lambda/http/auth/authenticator.ts';
import { jwtAuthenticator } from '../../lambda/http/auth/jwt.ts';
import { openAuthenticator } from '../../lambda/http/auth/open.ts';
import { noteCaller } from '../console/record/dev-scope.ts';
import type { DevSettings } from './settings.ts';

function ofOutsiders({ apiKeys, jwt }: DevSettings): Authenticator {
  const [first = openAuthenticator(), second] = [
    ...(apiKeys.size > 0 ? [apiKeyAuthenticator(Object.fromEntries(apiKeys))] : []),
    ...(jwt ? [jwtAuthenticator(jwt)] : []),
  ];
  return second ? anyAuthenticator(first, second) : first;
}

/** Lets in those whom the flags name, and the served agents. `agentOf` names the agent that sent a request, if one did. */
export function authenticatorOf(
  settings: DevSettings,
  agentOf: (request: Request) => string | undefined,
): Authenticator {
  const authenticator = ofOutsiders(settings);
  const outsider = authenticator.authenticate.bind(authenticator);
  // The same object, by which the card knows an open server.
  return Object.assign(authenticator, {
    async authenticate(request: Request): Promise<Caller> {
      const agent = agentOf(request);
      const { id, claims } = agent === undefined ? await outsider(request) : { id: agent, claims: {} };
      noteCaller(id, request, agent !== undefined);
      return { id, claims: structuredClone(settings.claims?.get(id)) ?? claims };
    },
  });
}
