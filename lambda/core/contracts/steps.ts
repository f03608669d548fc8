import type { Content, Json, Part } from '../content.ts';
import type { Model, Usage } from './model.ts';

/** What a step's function is given. */
export interface StepContext {
  /** The turn's signal. Pass it to whatever the step waits for. */
  readonly signal: AbortSignal;
  /** The same on every run and retry of this step, and on no other step. Give it to the service that you call. */
  readonly idempotencyKey: string;
}

/** The options of `turn.step`. */
export interface StepOptions {
  /** Whether it may run again after a crash cut it short. If not, it then throws `OutcomeUnknown`. @default false */
  idempotent?: boolean;
  /** How often to run it again after it has thrown, at most 20. It must be `idempotent`. @default 0 */
  retries?: number;
  /**
   * Makes the step one call of this model. It is then idempotent by default, counts against `limits.steps`, and has
   * a `chat` span with the usage that it adds. What it writes starts a paragraph, and is withdrawn if it throws.
   */
  model?: Pick<Model, 'id' | 'provider'>;
  /** What the console of `a2a-cdk dev` shows as the step's input. It is not saved, and changes nothing. */
  input?: unknown;
}

/** What every wait takes. */
export interface WaitOptions {
  /** Gives up the wait, which then rejects. Abort it after a `Promise.race`, so that the loser cannot stop the turn. */
  signal?: AbortSignal;
}

/** The options of `turn.sleep`. */
export interface SleepOptions extends WaitOptions {
  /** How long to sleep, from when the code first came here. It must end before the task expires. */
  seconds: number;
}

/** The options of `turn.callback`. */
export interface CallbackOptions {
  /** How long the address takes a post, from when it was made. @default until a minute before the task expires */
  timeoutSeconds?: number;
}

/** An address that another system posts to once. */
export interface Callback<Body = Json> {
  /** Takes a POST of JSON, with no other credential. It ends in a secret, so give it only to the sender. */
  readonly url: string;
  /** Resolves to the first JSON that was posted, or throws an error named `CallbackTimeout`. `Body` is not checked. */
  wait(options?: WaitOptions): Promise<Body>;
}

/** The options of `turn.approve`. */
export interface ApproveOptions {
  /** A group of `access.approvers`, which decides in the place of the caller. The task waits as AUTH_REQUIRED. */
  approvedBy?: string;
  /** With `approvedBy`: how long until it counts as denied. @default until a minute before the task expires */
  timeoutSeconds?: number;
}

/** How an approval by someone else ended. */
export interface ApprovalDecision {
  /** False also when nobody decided in time. */
  approved: boolean;
  /** What the approver gave as the reason. */
  reason?: string;
  /** The approver's id. Absent when nobody decided in time. */
  decidedBy?: string;
  /** When it was decided or ran out, in RFC 3339. */
  decidedAt: string;
}

/** What the caller answered to `turn.ask`. */
export interface Answer {
  /** The text parts, joined by newlines. */
  text: string;
  /** The whole content, files and data included. */
  parts: Part[];
}

/**
 * The journal of `execute` or of a tool call. After a crash, pause or wait the function runs again from its start,
 * and each of these calls gives its saved outcome. A call is found by its name, and by how often that name came before.
 */
export interface DurableSteps {
  /** Runs `work` once, and saves what it returns, which is JSON or nothing, or what it throws. */
  step<Result>(
    name: string,
    work: (step: StepContext) => Result,
    options?: StepOptions,
  ): Promise<Awaited<Result>>;
  /** Pauses as INPUT_REQUIRED, and resolves to the caller's answer. */
  ask(name: string, question: Content): Promise<Answer>;
  /** Pauses until the caller, or `approvedBy`, decides on this JSON payload. Another payload is asked about again. */
  approve(name: string, payload?: unknown, options?: ApproveOptions): Promise<boolean>;
  /** Waits, holding no invocation and no context. The task stays WORKING. */
  sleep(name: string, options: SleepOptions): Promise<void>;
  /** Makes an address for another system to post to. Its `wait` holds no invocation and no context. */
  callback<Body = Json>(name: string, options?: CallbackOptions): Promise<Callback<Body>>;
  /** Adds the tokens of a model that your own code called to the task's usage, and counts them against its limit. */
  addUsage(usage: Usage): void;
}
