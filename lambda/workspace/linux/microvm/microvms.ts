// Each context's sandbox as a Lambda MicroVM.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import {
  CreateMicrovmAuthTokenCommand,
  GetMicrovmCommand,
  LambdaMicrovmsClient,
  type LambdaMicrovmsClientConfig,
  RunMicrovmCommand,
  TerminateMicrovmCommand,
} from '@aws-sdk/client-lambda-microvms';
import { StoreUnavailable } from '../../../core/errors.ts';
import { log } from '../../../telemetry/log.ts';
import type { Machine } from '../../linux-protocol.ts';
import { type Machines, SandboxLost, SandboxRefused, StartThrottled } from '../machines.ts';
import { type MicrovmService, sendThroughProxy } from './proxy.ts';
import { GUEST_PORT, type StartParameters } from './settings.ts';

const KIND = 'microvm';
/** The service's own limit. Suspended time counts. */
const LIFE_SECONDS = 8 * 3600;
const TOKEN_MINUTES = 30;
/** A region starts five in a second, which a burst of new contexts passes. */
export const MAX_ATTEMPTS = 8;

/** AWS's own messages can hold ARNs, and a model may repeat these to the caller. */
const REFUSALS: Record<string, string> = {
  AccessDeniedException: "access was denied. The agent's operator must grant it.",
  ConflictException: "its image is not ready. The agent's operator should check the stack.",
  InsufficientCapacityException: 'AWS has no capacity now. Try again shortly.',
  ResourceNotFoundException: "its image is gone. The agent's operator should deploy the stack again.",
  ServiceQuotaExceededException: "the account's quota of MicroVMs is used up. Try again later.",
  ThrottlingException: 'too many are being started. Try again shortly.',
  ValidationException:
    "AWS refused the request. If the image's base has expired, the agent's operator must deploy the stack again.",
};

let shared: LambdaMicrovmsClient | undefined;

export function microvms(start: StartParameters, config?: LambdaMicrovmsClientConfig): Machines {
  const connect = (): LambdaMicrovmsClient =>
    new LambdaMicrovmsClient({
      maxAttempts: MAX_ATTEMPTS,
      requestHandler: { connectionTimeout: 5000, socketTimeout: 30_000 },
      ...config,
    });
  const client = config ? connect() : (shared ??= connect());
  const service = serviceOf(client);

  /** With the recorded parameters, since the service refuses a known token with others. */
  async function run({ ticket, plan }: Machine, abortSignal?: AbortSignal): Promise<Machine['address']> {
    const command = new RunMicrovmCommand({
      ...(plan.start as unknown as StartParameters),
      // Not the ticket itself, which is a secret, and CloudTrail records this.
      clientToken: createHash('sha256').update(ticket).digest('hex'),
      maximumDurationInSeconds: LIFE_SECONDS,
      logging: { disabled: {} },
    });
    try {
      const { microvmId, endpoint, startedAt = new Date() } = await client.send(command, { abortSignal });
      return { id: microvmId!, endpoint: endpoint!, endsAt: startedAt.getTime() + LIFE_SECONDS * 1000 };
    } catch (error) {
      const why = REFUSALS[(error as Error).name];
      if (!why) throw outage(error);
      log.warn('A MicroVM could not be started.', { error, detail: (error as Error).message });
      const Refusal = (error as Error).name === 'ThrottlingException' ? StartThrottled : SandboxRefused;
      throw new Refusal(`No sandbox could be started, so nothing ran: ${why}`, { cause: error });
    }
  }

  return {
    plan: { kind: KIND, start: start as never },
    suits({ plan }) {
      // In a rollout, old code that ended the new code's VMs would have its own ended in turn.
      const { imageVersion } = (plan.start ?? start) as StartParameters;
      const isAsNew = Number(imageVersion) >= Number(start.imageVersion);
      return isDeepStrictEqual(plan.start, { ...start, ...(isAsNew && { imageVersion }) });
    },
    start: (machine, _, signal) => run(machine, signal),
    send({ plan, address }, request, signal) {
      if (plan.kind !== KIND || !address) throw new SandboxLost('It ran on another machine.');
      return sendThroughProxy(service, address, request, signal);
    },
    async end(machine) {
      // AWS may have forgotten one that is long over, and would then have no image to check our grant against.
      if (machine.plan.kind !== KIND || Date.now() > (machine.address?.endsAt ?? Infinity)) return;
      // Its start may have happened without being recorded, and only starting it again gives its id.
      const address =
        machine.address ??
        (await run(machine).catch((error: unknown) => {
          if (error instanceof StartThrottled) throw outage(error.cause);
          if (!(error instanceof SandboxRefused)) throw error;
        }));
      if (address)
        await unlessGone(client.send(new TerminateMicrovmCommand({ microvmIdentifier: address.id })));
    },
  };
}

const tokens = new Map<string, { token: string; renewAt: number }>();

function serviceOf(client: LambdaMicrovmsClient): MicrovmService {
  return {
    async token(microvmIdentifier, abortSignal) {
      for (const [id, { renewAt }] of tokens) if (renewAt < Date.now()) tokens.delete(id);
      if (!tokens.has(microvmIdentifier)) {
        const input = {
          microvmIdentifier,
          expirationInMinutes: TOKEN_MINUTES,
          allowedPorts: [{ port: GUEST_PORT }],
        };
        const made = await unlessGone(
          client.send(new CreateMicrovmAuthTokenCommand(input), { abortSignal }),
          'orNotReady',
        );
        const token = made?.authToken?.['X-aws-proxy-auth'];
        if (token)
          tokens.set(microvmIdentifier, { token, renewAt: Date.now() + (TOKEN_MINUTES - 5) * 60_000 });
      }
      return tokens.get(microvmIdentifier)?.token;
    },
    forgetToken: (id) => void tokens.delete(id),
    async state(microvmIdentifier, abortSignal) {
      return (await unlessGone(client.send(new GetMicrovmCommand({ microvmIdentifier }), { abortSignal })))
        ?.state;
    },
  };
}

/** How the service refuses a token for a VM that has ended, or is still starting, is not documented. */
async function unlessGone<Result>(call: Promise<Result>, also?: 'orNotReady'): Promise<Result | undefined> {
  try {
    return await call;
  } catch (error) {
    const { name } = error as Error;
    if (name === 'ResourceNotFoundException') return undefined;
    if (also && (name === 'ConflictException' || name === 'ValidationException')) return undefined;
    throw outage(error);
  }
}

function outage(cause: unknown): Error {
  return new StoreUnavailable('Could not reach the MicroVM service.', { cause });
}
