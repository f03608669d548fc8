import { outputModesProblem } from '../core/contracts/invokable.ts';
import { type OptionNames, refuseUnknownOptions } from '../core/known-options.ts';
import { A2AClientError } from './errors.ts';
import { isObject } from './loose-json.ts';
import type { A2AAgentOptions, MessageDefaults, TransportOptions } from './options.ts';

const OPTIONS: OptionNames<A2AAgentOptions> = {
  endpoint: true,
  name: true,
  description: true,
  timeout: true,
  durable: true,
  transport: true,
  defaults: true,
  auth: true,
  fetch: true,
  trustedOrigins: true,
  cardKeys: true,
};
const TRANSPORT: OptionNames<TransportOptions> = { binding: true, streaming: true };
const DEFAULTS: OptionNames<MessageDefaults> = { acceptedOutputModes: true };
const MAX_TIMEOUT_SECONDS = 86_400;

/** Leaves `endpoint` and `auth` unread, since a connection supplies those only on first use. */
export function checkOptions(options: A2AAgentOptions): void {
  refuseUnknownOptions('A2AAgent', options, OPTIONS);
  refuseUnknownOptions('transport', options.transport, TRANSPORT);
  refuseUnknownOptions('defaults', options.defaults, DEFAULTS);
  const problem = problemIn(options);
  if (problem) throw new A2AClientError('misconfigured', problem);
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
