import { outputModesProblem } from '../core/contracts/invokable.ts';
import { isObject } from '../core/json-shape.ts';
import { type OptionNames, refuseUnknownOptions } from '../core/known-options.ts';
import { A2AClientError } from './errors.ts';
import { fieldsOf } from './loose-json.ts';
import type { A2AAgentOptions, ClientAuth, MessageDefaults, TransportOptions } from './options.ts';

const OPTIONS: OptionNames<A2AAgentOptions> = {
  endpoint: true,
  name: true,
  description: true,
  timeout: true,
  durable: true,
  onBehalfOf: true,
  transport: true,
  defaults: true,
  auth: true,
  fetch: true,
  trustedOrigins: true,
  cardKeys: true,
};
const TRANSPORT: OptionNames<TransportOptions> = { binding: true, streaming: true };
const DEFAULTS: OptionNames<MessageDefaults> = { acceptedOutputModes: true };
const TOKEN_EXCHANGE: OptionNames<Extract<ClientAuth, { type: 'tokenExchange' }>> = {
  type: true,
  tokenUrl: true,
  clientId: true,
  clientSecret: true,
  scopes: true,
  audience: true,
  resource: true,
  subjectTokenType: true,
  subjectToken: true,
};
const MAX_TIMEOUT_SECONDS = 86_400;

/** Leaves `endpoint` and `auth` unread, since a connection supplies those only on first use. */
export function checkOptions(options: A2AAgentOptions): void {
  refuseUnknownOptions('A2AAgent', options, OPTIONS);
  refuseUnknownOptions('transport', options.transport, TRANSPORT);
  refuseUnknownOptions('defaults', options.defaults, DEFAULTS);
  refuseUnknownOptions('onBehalfOf', Object(options.onBehalfOf) as object, { claims: true });
  const problem = problemIn(options) ?? problemWithUser(options.onBehalfOf);
  if (problem) throw new A2AClientError('misconfigured', problem);
  checkAuth(options, Object.getOwnPropertyDescriptor(options, 'auth')?.value as ClientAuth | undefined);
}

export function checkAuth({ durable }: A2AAgentOptions, auth: ClientAuth | undefined): void {
  if (auth?.type !== 'tokenExchange') return;
  // A misspelt subjectToken would exchange another token than the one that was meant.
  refuseUnknownOptions('auth', auth, TOKEN_EXCHANGE);
  if (auth.subjectToken !== undefined && typeof auth.subjectToken !== 'function')
    throw new A2AClientError('misconfigured', "auth.subjectToken is a function that gives a caller's token.");
  if (durable && !auth.subjectToken) {
    throw new A2AClientError(
      'misconfigured',
      "A durable client polls after the user's request has ended, so its token exchange needs auth.subjectToken.",
    );
  }
}

function problemWithUser(onBehalfOf: unknown = false): string | undefined {
  if (typeof onBehalfOf === 'boolean') return undefined;
  const { claims } = fieldsOf(onBehalfOf);
  if (Array.isArray(claims) && claims.every((name) => typeof name === 'string')) return undefined;
  return "onBehalfOf is true, or names the claims to send, as in { claims: ['email'] }.";
}

function problemIn({ timeout, transport = {}, defaults = {} }: A2AAgentOptions): string | undefined {
  if (timeout !== undefined && !(timeout > 0 && timeout <= MAX_TIMEOUT_SECONDS))
    return `timeout is in seconds, above 0 and at most 86,400, not ${timeout}.`;
  if (!isObject(transport))
    return "transport is an object, as in { binding: 'HTTP+JSON', streaming: false }.";
  if (!isObject(defaults)) return "defaults is an object, as in { acceptedOutputModes: ['text/plain'] }.";
  const { binding, streaming } = transport;
  if (binding !== undefined && binding !== 'JSONRPC' && binding !== 'HTTP+JSON')
    return `transport.binding is 'JSONRPC' or 'HTTP+JSON', not ${JSON.stringify(binding)}.`;
  if (streaming !== undefined && typeof streaming !== 'boolean')
    return `transport.streaming is true or false, not ${JSON.stringify(streaming)}.`;
  return outputModesProblem(defaults.acceptedOutputModes);
}
