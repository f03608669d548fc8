// The users' code around a model call, which shares one `turn`. Any of it may pause the task.
import { textOf } from '../../core/content.ts';
import type { ModelReply, ModelRequest } from '../../core/contracts/model.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { isPause } from '../../core/errors.ts';
import { idOf } from '../../core/keys.ts';
import type { OptionNames } from '../../core/known-options.ts';
import { MAX_TOOL_RESULT_CHARACTERS } from '../../core/limits.ts';
import { shorten } from '../../core/text.ts';
import type { ModelCallHooks } from '../../models/call-model.ts';
import { textBlock } from '../../models/history.ts';
import { warnOfUnknownFields } from '../../telemetry/unknown-fields.ts';
import { createTurn, heedEnding } from '../../turn/create-turn.ts';
import { isResumedAt } from '../../turn/pauses.ts';
import type { HookState, Stage } from '../../turn/session/session-data.ts';
import type { TurnRun } from '../../turn/turn-run.ts';

const REQUEST_FIELDS: OptionNames<ModelRequest> = {
  systemPrompt: true,
  messages: true,
  tools: true,
  signal: true,
};

export class ModelHooks implements ModelCallHooks {
  readonly #run: TurnRun;
  readonly #state: HookState;
  readonly #turn: Turn;
  #stage: Stage = 'load';

  constructor(run: TurnRun) {
    this.#run = run;
    this.#state = run.checkpoint.hooks ??= { checkpoint: {} };
    this.#turn = createTurn(run, {
      call: { id: idOf(run.request.id), checkpoint: this.#state.checkpoint },
      signal: run.signal,
      resumed: () => isResumedAt(this.#stage, this.#state.pausedIn),
    });
  }

  loadToolSets(): Promise<void> {
    return this.#call('load', () => this.#run.instance.loadToolSets(this.#turn));
  }

  async beforeModel(request: ModelRequest): Promise<ModelRequest> {
    const { hooks } = this.#run.instance.behavior;
    const changes = await this.#call('beforeModel', () => hooks?.beforeModel?.(request, this.#turn));
    warnOfUnknownFields("beforeModel's result", changes, REQUEST_FIELDS);
    return { ...request, ...changes };
  }

  async afterModel(reply: ModelReply): Promise<void> {
    const { hooks } = this.#run.instance.behavior;
    const state = this.#state;
    // Should the hook ask about these calls, they and no others run on the answer.
    const held = reply.content.some(({ type }) => type === 'tool-call') ? reply : undefined;
    await this.#call('afterModel', () => hooks?.afterModel?.(reply, this.#turn), held);
    // The answer was about this reply, and lets no later one through.
    if (state.pausedIn === 'afterModel') state.pausedIn = 'beforeModel';
    delete state.reply;
  }

  /** The reply that `afterModel` asked the caller about. */
  get heldReply(): ModelReply | undefined {
    return this.#state.reply;
  }

  async #call<Result>(stage: Stage, work: () => Result, reply?: ModelReply): Promise<Awaited<Result>> {
    this.#stage = stage;
    try {
      return await heedEnding(this.#turn, work);
    } catch (error) {
      if (!isPause(error) || this.#run.signal.aborted) throw error;
      this.#state.asking = { stage, isSecret: error.state === 'auth-required' };
      this.#state.reply = reply ?? this.#state.reply;
      // The model needs the question to make sense of the answer.
      const question = shorten(textOf(error.parts), MAX_TOOL_RESULT_CHARACTERS);
      this.#run.session.data.messages.push({ role: 'assistant', content: [textBlock(question)] });
      throw error;
    }
  }
}
