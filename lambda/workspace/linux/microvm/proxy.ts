// Reaches the guest program through Lambda's proxy, which also resumes a suspended VM.
import { setTimeout as sleep } from 'node:timers/promises';
import { StoreUnavailable } from '../../../core/errors.ts';
import type { Machine } from '../../linux-protocol.ts';
import { MAX_REPLY_BYTES } from '../limits.ts';
import { SandboxLost } from '../machines.ts';

export interface MicrovmService {
  /** Undefined if the VM is in no state to have one. */
  token(id: string, signal: AbortSignal): Promise<string | undefined>;
  forgetToken(id: string): void;
  /** Undefined if the service knows no such VM. */
  state(id: string, signal: AbortSignal): Promise<string | undefined>;
}

type Address = NonNullable<Machine['address']>;

interface Answer {
  status?: number;
  reply?: unknown;
  cause?: unknown;
}

/** The pauses between them add up to about a minute. A start or a resume takes a few seconds. */
const MAX_TRIES = 35;
/** The service may not yet know a VM that it has just started. */
const TRIES_FOR_UNKNOWN = 6;
const REQUEST_MS = 60_000;
const MAX_SILENCES = 2;
const NO_TOKEN = 502;

/** Every request is safe to repeat. */
export async function sendThroughProxy(
  service: MicrovmService,
  address: Address,
  request: object,
  signal: AbortSignal,
): Promise<unknown> {
  const body = JSON.stringify(request);
  for (let tries = 1, silences = 0; ; tries++) {
    const token = await service.token(address.id, signal);
    const { status, reply, cause }: Answer = token
      ? await post(address, token, body, signal)
      : { status: NO_TOKEN };
    if (status === 200) return reply;
    signal.throwIfAborted();
    if (status === 403) service.forgetToken(address.id);

    // The proxy answers alike for a VM that is starting, one that has ended and one whose guest has died.
    const state = status === 429 ? 'RUNNING' : await service.state(address.id, signal);
    if (state?.startsWith('TERMINAT') || (!state && tries >= TRIES_FOR_UNKNOWN))
      throw new SandboxLost('It has ended.');
    // The service answers us, so the fault is not in our network.
    if ((cause as Error | undefined)?.name === 'TimeoutError' && ++silences === MAX_SILENCES)
      throw new SandboxLost(`It is ${state}, but does not answer.`);
    if (tries === MAX_TRIES) {
      const isOurFault = status === undefined || status === 403 || status === 429;
      if (isOurFault)
        throw new StoreUnavailable(`Could not reach the sandbox (${status ?? 'no answer'}).`, { cause });
      throw new SandboxLost(`It is ${state}, but its proxy answers ${status}.`);
    }
    await sleep(Math.min(50 * 2 ** tries, 2000), undefined, { signal });
  }
}

async function post(
  { endpoint }: Address,
  token: string,
  body: string,
  signal: AbortSignal,
): Promise<Answer> {
  try {
    const response = await fetch(`https://${endpoint}/`, {
      method: 'POST',
      headers: { 'x-aws-proxy-auth': token, 'content-type': 'application/json' },
      body,
      redirect: 'manual',
      signal: AbortSignal.any([signal, AbortSignal.timeout(REQUEST_MS)]),
    });
    const isReadable =
      response.status === 200 && Number(response.headers.get('content-length')) <= MAX_REPLY_BYTES;
    if (isReadable) return { status: 200, reply: await response.json() };
    await response.body?.cancel();
    return { status: response.status };
  } catch (cause) {
    return { cause };
  }
}
