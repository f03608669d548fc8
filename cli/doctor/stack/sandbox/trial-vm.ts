import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LambdaMicrovms } from '@aws-sdk/client-lambda-microvms';
import type { Machine } from '../../../../lambda/workspace/linux-protocol.ts';
import type { Machines } from '../../../../lambda/workspace/linux/machines.ts';
import { MAX_ATTEMPTS, microvms } from '../../../../lambda/workspace/linux/microvm/microvms.ts';
import { GUEST_PORT, type StartParameters } from '../../../../lambda/workspace/linux/microvm/settings.ts';
import { runInLinux } from '../../../../lambda/workspace/linux/run-call.ts';
import { localWorkspaces } from '../../../../lambda/workspace/local.ts';
import { CLIENT_SETTINGS } from '../../../aws.ts';
import { ReadFailure, reading } from '../aws-call.ts';

/** AWS ends the VM then, should this process be killed first. */
export const LIFE_MINUTES = 15;
const CODE_SECONDS = 120;
const STATE_MS = 60_000;
const POLL_MS = 250;
const WORKSPACE = '0'.repeat(64);

type Address = NonNullable<Machine['address']>;

/** One VM of a stack's image, driven by the agent's own code, under the user's credentials. */
export class TrialVm {
  /** More than one only if AWS did not honour the client token. */
  readonly ids = new Set<string>();
  readonly #start: StartParameters;
  readonly #client = new LambdaMicrovms({ ...CLIENT_SETTINGS, maxAttempts: MAX_ATTEMPTS });
  readonly #machines: Machines;
  readonly #folder = mkdtempSync(join(tmpdir(), 'a2a-doctor-'));
  readonly #clientToken = randomUUID();
  readonly #ending = new AbortController();
  #starting: Promise<void> = Promise.resolve();
  #address?: Address;
  #running?: Promise<unknown>;
  #ticket?: string;

  constructor(start: StartParameters) {
    this.#start = start;
    this.#machines = {
      ...microvms(start, CLIENT_SETTINGS),
      start: async ({ ticket }): Promise<Address> => {
        if ((this.#ticket ??= ticket) === ticket) return this.#address!;
        const { state, stateReason = '' } = await this.#describe();
        throw new Error(`The VM gave no usable answer. It is ${state}. ${stateReason}`.trim());
      },
      end: () => Promise.resolve(),
    };
  }

  /** Sends the same request each time. It is never abandoned, since only its reply names the VM to end. */
  start(): Promise<void> {
    this.#ending.signal.throwIfAborted();
    const reply = this.#client.runMicrovm({
      ...this.#start,
      clientToken: this.#clientToken,
      maximumDurationInSeconds: LIFE_MINUTES * 60,
      logging: { disabled: {} },
    });
    const actions = `lambda:RunMicrovm, lambda:PassNetworkConnector${this.#start.executionRoleArn ? ', iam:PassRole' : ''}`;
    return (this.#starting = reading(actions, reply).then(({ microvmId = '', endpoint = '' }) => {
      this.ids.add(microvmId);
      this.#address ??= { id: microvmId, endpoint };
    }));
  }

  /** Gives the JSON that the program prints last. */
  async python<Report>(source: string): Promise<Report> {
    const program = { language: 'python', source, reset: false, timeoutSeconds: CODE_SECONDS } as const;
    this.#ending.signal.throwIfAborted();
    const workspace = localWorkspaces(this.#folder)(WORKSPACE);
    const running = workspace.run(randomUUID(), program, this.#ending.signal, runInLinux(this.#machines));
    this.#running = running;
    const { output, exitCode, stopped } = await running.catch((error: Error) => {
      const isFromAws = error.cause instanceof Error && '$metadata' in error.cause;
      throw isFromAws
        ? new ReadFailure('lambda:CreateMicrovmAuthToken, lambda:GetMicrovm', error.cause)
        : error;
    });
    // Notes for the model, such as that a variable cannot be saved.
    const lines = output.split('\n').filter((line) => line && !line.startsWith('['));
    if (exitCode !== 0) throw new Error(stopped ?? `The code failed: ${lines.at(-1)}`);
    return JSON.parse(lines.at(-1) ?? '') as Report;
  }

  async suspend(): Promise<void> {
    await reading(
      'lambda:SuspendMicrovm',
      this.#client.suspendMicrovm({ microvmIdentifier: this.#address!.id }),
    );
    await this.reaches('SUSPENDED');
  }

  async reaches(wanted: 'SUSPENDED' | 'TERMINATED'): Promise<void> {
    for (const deadline = Date.now() + STATE_MS; ; await sleep(POLL_MS)) {
      const { state, stateReason = '' } = await this.#describe();
      if (state === wanted) return;
      if (state === 'TERMINATED' || Date.now() > deadline)
        throw new Error(`The VM is ${state}, and not ${wanted}. ${stateReason}`.trim());
    }
  }

  async token(): Promise<Record<string, string>> {
    const { authToken = {} } = await this.#client.createMicrovmAuthToken({
      microvmIdentifier: this.#address!.id,
      expirationInMinutes: 5,
      allowedPorts: [{ port: GUEST_PORT }],
    });
    return authToken;
  }

  /** The proxy's answer to an empty request, or undefined if there is none. */
  async knock(headers: Record<string, string>): Promise<number | undefined> {
    const request = { method: 'POST', headers, body: '{}', signal: AbortSignal.timeout(15_000) };
    const response = await fetch(`https://${this.#address!.endpoint}/`, request).catch(() => undefined);
    await response?.body?.cancel();
    return response?.status;
  }

  /** Safe at any moment, and to repeat. */
  async terminate(): Promise<void> {
    this.#ending.abort(new Error('Interrupted.'));
    await Promise.allSettled([this.#starting]);
    try {
      await Promise.all(
        [...this.ids].map((microvmIdentifier) => this.#client.terminateMicrovm({ microvmIdentifier })),
      );
    } finally {
      // An interrupted call records its cancel in the folder.
      await Promise.allSettled([this.#running]);
      rmSync(this.#folder, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  #describe(): Promise<{ state?: string; stateReason?: string }> {
    return reading('lambda:GetMicrovm', this.#client.getMicrovm({ microvmIdentifier: this.#address!.id }));
  }
}
