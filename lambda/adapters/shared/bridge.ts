// What every adapter does: it makes the framework's model calls and tool calls steps of the turn. After a crash or a
// pause the framework starts over, and each call that had ended gives its saved outcome.
import { AsyncLocalStorage } from 'node:async_hooks';
import {
  currentTurn,
  type Model,
  type Schema,
  type ToolResult,
  type Turn,
  type Usage,
} from 'a2a-cdk/runtime';
import { Conversation } from './conversation.ts';
import type { AdapterOptions } from './options.ts';
import { isTooLong } from './too-long.ts';
import { warnOnce } from './warn.ts';

/** What the console of `dev` shows of a model call. */
export interface ModelInput {
  system?: string;
  messages: unknown[];
  /** Their names. */
  tools?: string[];
}

interface ModelCall<Reply> {
  model: Pick<Model, 'id' | 'provider'>;
  /** Called only under `dev`, before `run`. Never with credentials, headers or provider options. */
  input: () => ModelInput;
  /** Tells apart calls whose order can change from run to run, as in parallel branches. */
  key?: string;
  /** Calls the model. `reply` must be JSON, and is all that a rerun gets. `write` streams text to the caller. */
  run(write: (text: string) => void): Promise<{ reply: Reply; usage: Usage | undefined }>;
}

interface ToolCall {
  name: string;
  /** The model's id for the call, or anything else that is the same on every run. */
  id?: string;
  input: unknown;
  /** Runs the framework's tool. Without it, the agent's own tool of that name runs. */
  run?: (turn: Turn, input: unknown) => unknown;
  /** Whether the caller must approve the call first. It throws to refuse the call. */
  needsApproval?: () => Promise<boolean>;
  /** JSON that only the framework needs. Asked once `run` has returned. */
  details?: () => unknown;
  /** For a tool that the adapter knows may start again, since all that it does is journaled. */
  idempotent?: boolean;
}

/** The framework has checked the input already. Where that differs from an earlier run's, the kit evens it out. */
function schemaGiving(value: unknown): Schema {
  const anyObject = (): Record<string, unknown> => ({ type: 'object' });
  const jsonSchema = { input: anyObject, output: anyObject };
  return { '~standard': { version: 1, vendor: 'a2a-cdk', validate: () => ({ value }), jsonSchema } };
}

export class Bridge {
  readonly turn: Turn;
  readonly conversation: Conversation;
  /** Give it to the framework. Each would otherwise hand a pause to its model as a tool's error, and go on. */
  readonly signal: AbortSignal;
  readonly #options: AdapterOptions;
  readonly #stop = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  #hasAdvanced = false;
  /** Of the latest model call. */
  #failure: { error: unknown } | undefined;
  /** Resolves when the model calls that have begun to write have ended. */
  #writersDone: Promise<void> = Promise.resolve();

  private constructor(turn: Turn, options: AdapterOptions, conversation: Conversation) {
    this.turn = turn;
    this.conversation = conversation;
    this.#options = options;
    this.signal = AbortSignal.any([turn.signal, this.#stop.signal]);
  }

  /** Runs the framework. If its first model call is refused, `work` runs again with less of the conversation. */
  static async run<Result>(
    turn: Turn,
    options: AdapterOptions,
    work: (bridge: Bridge) => Promise<Result>,
  ): Promise<Result> {
    const conversation = new Conversation(turn);
    for (;;) {
      const bridge = new Bridge(turn, options, conversation);
      const [ended] = await Promise.allSettled([work(bridge)]);
      while (bridge.#running.size > 0) await Promise.allSettled(bridge.#running);
      bridge.signal.throwIfAborted();
      if (ended.status === 'fulfilled') return ended.value;
      const error = bridge.#failure?.error;
      if (error && !bridge.#hasAdvanced && conversation.reduce(error)) continue;
      if (isTooLong(error)) turn.fail("The request does not fit the model's context window.");
      throw ended.reason;
    }
  }

  /** Rejects with the model's own error, which the framework may retry. Inside a tool, it writes nothing. */
  callModel<Reply>({ model, input, key = '', ...call }: ModelCall<Reply>): Promise<Reply> {
    const turn = currentTurn();
    // Without the model's id: a deployment that changes it must not make a paused task repeat its calls.
    const name = `model ${key}`.trim().slice(0, 256);
    let failure: { error: unknown } | undefined;
    const attempt = async (): Promise<Reply> => {
      try {
        const { reply, usage } = await this.#writingInTurn(turn, (write) => call.run(write));
        if (usage) turn.addUsage(usage);
        else warnOnce(`The model ${model.id} reports no usage, so limits.tokens does not hold for it.`);
        await this.conversation.keep();
        return reply;
      } catch (error) {
        failure = { error };
        // The journal keeps only this mark, so that a rerun can pass over the attempt.
        throw Object.assign(new Error(), { name: (error as Error)?.name, isModelFailure: true });
      }
    };
    return this.#track(async () => {
      for (;;) {
        try {
          const reply = await turn.step(name, attempt, { model, input: { toJSON: input } });
          this.#hasAdvanced = true;
          this.#failure = undefined;
          return reply;
        } catch (error) {
          if (!(error as { isModelFailure?: boolean })?.isModelFailure) throw this.stopWith(error, turn);
          if (!failure) continue;
          this.#failure = failure;
          throw failure.error;
        }
      }
    });
  }

  /** Rejects only when the turn must stop. */
  callTool({ name, id, input, run, details, needsApproval, ...call }: ToolCall): Promise<ToolResult> {
    const turn = currentTurn();
    const idempotent = call.idempotent ?? this.#options.idempotent?.includes(name);
    const tool = run && {
      name,
      description: '',
      input: schemaGiving(input),
      idempotent,
      run: (given: unknown, own: Turn) => run(own, given),
    };
    this.#hasAdvanced = true;
    return this.guard(() => turn.callTool(tool ?? name, input, { id, details, needsApproval }));
  }

  /** For a call of the turn from inside the framework, which would swallow a pause. */
  guard<Result>(work: () => Promise<Result>): Promise<Result> {
    const turn = currentTurn();
    return this.#track(() => work().catch((error: unknown) => Promise.reject(this.stopWith(error, turn))));
  }

  /** Stops the framework, and has `run` throw this. What stops a tool's own turn is for that tool's call to settle. */
  stopWith(error: unknown, turn = this.turn): unknown {
    if (turn === this.turn) this.#stop.abort(error);
    return error;
  }

  #track<Result>(work: () => Promise<Result>): Promise<Result> {
    const running = work();
    this.#running.add(running);
    void Promise.allSettled([running]).then(() => this.#running.delete(running));
    return running;
  }

  /** One model call streams at a time. The text of one beside it follows, whole. */
  async #writingInTurn<Result>(
    turn: Turn,
    work: (write: (text: string) => void) => Promise<Result>,
  ): Promise<Result> {
    if (turn !== this.turn) return work(() => {});
    // Text belongs to the step that writes it, wherever the framework calls from.
    const inStep = AsyncLocalStorage.snapshot();
    const ended = Promise.withResolvers<void>();
    let written: Promise<void> | undefined;
    const write = (text: string): void => {
      if (!text) return;
      if (!written)
        [written, this.#writersDone] = [this.#writersDone, this.#writersDone.then(() => ended.promise)];
      written = written.then(() => inStep(() => turn.write(text)));
      written.catch((error: unknown) => this.stopWith(error));
    };
    try {
      return await work(write);
    } finally {
      await Promise.allSettled([written]);
      ended.resolve();
    }
  }
}
