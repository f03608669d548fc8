// One call, from `beforeTool` to `afterTool`. Once its tool has succeeded, nothing makes it look failed or run again.
import type { Span } from '@opentelemetry/api';
import { abandonOnAbort, onAbort } from '../../../core/clock.ts';
import { checkParts, type Json, type Part } from '../../../core/content.ts';
import type { Tool } from '../../../core/contracts/tool.ts';
import type { Turn } from '../../../core/contracts/turn.ts';
import {
  isControlFlow,
  isPause,
  TurnEnded,
  TurnStopped,
  TurnWaits,
  willResume,
} from '../../../core/errors.ts';
import { MAX_TOOL_RESULT_CHARACTERS } from '../../../core/limits.ts';
import { shorten } from '../../../core/text.ts';
import { devHooks } from '../../../telemetry/dev-hooks.ts';
import { log } from '../../../telemetry/log.ts';
import { markFailed, withSpan } from '../../../telemetry/spans.ts';
import type { OnceClaim } from '../../../turn/access/once-keys.ts';
import { createTurn, heedEnding } from '../../../turn/create-turn.ts';
import { isCallResumedAt } from '../../../turn/pauses.ts';
import type { Call, CallResult, HeldResult, Stage } from '../../../turn/session/session-data.ts';
import { internalsOf } from '../../../turn/turn-internals.ts';
import type { TurnRun } from '../../../turn/turn-run.ts';
import { FINAL_ANSWER } from '../loop-tool-names.ts';
import { saveContent } from '../save-content.ts';
import { callJournal, callResult } from './call-journal.ts';
import { inputOf, isKeptInput, jsonOf, jsonText } from './input.ts';
import { noteCause, observeEnds } from './observe.ts';
import { claimOf, despiteOutage, endAsFailed, repeatOf } from './once.ts';
import { failedResult, messageOf, withheldResult } from './results.ts';
import { endTask, pause, settleThrown, startWaiting, throwIfRunStops } from './settle.ts';

type Ended = { result: unknown } | { error: unknown };

/** Of a call that `turn.callTool` makes. */
interface InnerCall {
  /** That of the calling code, which may have a time limit of its own. */
  signal: AbortSignal;
  details(): Json | undefined;
}

export function secondsFor({ instance }: TurnRun, tool: Tool): number {
  return tool.timeoutSeconds ?? instance.limits.toolSeconds;
}

export async function runCall(
  run: TurnRun,
  call: Call,
  tool: Tool,
  input: unknown,
  inner?: InnerCall,
): Promise<void> {
  const attributes = {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': tool.name,
    'gen_ai.tool.type': 'function',
    'gen_ai.tool.description': tool.description,
    'gen_ai.tool.call.id': call.id,
  };
  const result = await withSpan(`execute_tool ${tool.name}`, { attributes }, (span) => {
    devHooks()?.note({ input });
    return new RunningCall(run, call, tool, input, span, inner).finish();
  });
  await (result ? callJournal(run).end(call, result) : run.session.save());
  run.noteAdvance();
  if (run.host.observe) await observeEnds(run, [call]);
}

class RunningCall {
  readonly #run: TurnRun;
  readonly #call: Call;
  readonly #tool: Tool;
  readonly #span: Span;
  readonly #inner: InnerCall | undefined;
  readonly #stop = new AbortController();
  readonly #shown: Part[] = [];
  readonly #turn: Turn;
  #input: unknown;
  /** Set once the call has its key, if its tool has `onceBy`. */
  #claim: OnceClaim | undefined;
  #stage: Stage = 'beforeTool';

  constructor(run: TurnRun, call: Call, tool: Tool, input: unknown, span: Span, inner?: InnerCall) {
    this.#inner = inner;
    this.#run = run;
    this.#call = call;
    this.#tool = tool;
    this.#input = input;
    this.#span = span;
    const show = (part: Part): void => void this.#shown.push(...checkParts([part]));
    const resumed = (): boolean => isCallResumedAt(this.#stage, call);
    this.#turn = createTurn(run, {
      call,
      signal: this.#stop.signal,
      resumed,
      resumable: tool.idempotent,
      mayJournal: () => this.#stage !== 'afterTool' && !call.held,
      show,
    });
  }

  /** Resolves to nothing if the call is paused or waits. */
  async finish(): Promise<CallResult | void> {
    const [run, call] = [this.#run, this.#call];
    const unlisten = onAbort(this.#inner?.signal ?? run.signal, (reason) => this.#stop.abort(reason));
    try {
      let ended: Ended;
      try {
        ended = call.held
          ? endedAs(call.held)
          : await this.#inTime(() => this.#callTool(), 'The call', ' It may have taken effect in part.');
      } catch (error) {
        if (error instanceof TurnWaits) return await startWaiting(run, call, error);
        throwIfRunStops(run, error);
        if (!isPause(error)) await this.#settleKey(error instanceof TurnEnded ? { error } : undefined);
        this.#markSpan(error);
        return await settleThrown(run, call, this.#stage, error);
      }
      await this.#settleKey(ended);
      // The next runner reports the outcome that the model gets.
      if (willResume(run.signal.reason)) run.signal.throwIfAborted();
      return await this.#conclude(ended);
    } finally {
      unlisten();
    }
  }

  async #callTool(): Promise<Ended> {
    const [call, tool, turn] = [this.#call, this.#tool, this.#turn];
    const { hooks } = this.#run.instance.behavior;
    await heedEnding(turn, () => hooks?.beforeTool?.({ name: tool.name, input: this.#input }, turn));
    if (call.approved && !isKeptInput(call, this.#input)) {
      log.warnOnce(
        `A hook changed an approved input of ${tool.name}. The change is discarded; make it in the schema.`,
      );
      this.#input = await inputOf(call, tool);
      if (!call.approved) throw new Error('Not run: the input is no longer the one that was approved.');
    }
    turn.signal.throwIfAborted();
    const repeat = call.once && (await this.#claimKey());
    if (repeat) return endedAs((call.held = repeat));
    this.#stage = 'run';
    try {
      const result = await heedEnding(turn, () => tool.run(this.#input, turn));
      internalsOf(turn).call.warnOfLeftovers();
      if (this.#inner) call.details = unlessUnreadable(() => this.#inner?.details());
      return { result };
    } catch (error) {
      if (isControlFlow(error) || turn.signal.aborted) throw error;
      return { error };
    }
  }

  /** Resolves to the saved result, if the call is a repeat that may have it. */
  async #claimKey(): Promise<HeldResult | undefined> {
    const claim = claimOf(this.#run, this.#call)!;
    const earlier = await claim.claim();
    if (earlier) return repeatOf(earlier);
    const { signal } = this.#turn;
    if (signal.aborted) await despiteOutage(claim.neverRan());
    signal.throwIfAborted();
    this.#claim = claim;
    return undefined;
  }

  /** `ended` is undefined for a tool that was cut short. */
  async #settleKey(ended: Ended | undefined): Promise<void> {
    const claim = this.#claim;
    if (!claim) return;
    if (!ended) await despiteOutage(claim.cutShort());
    else if ('result' in ended) await despiteOutage(claim.succeeded(heldAs(ended)));
    else await despiteOutage(endAsFailed(claim, this.#call, internalsOf(this.#turn).call));
  }

  async #conclude(ended: Ended): Promise<CallResult | void> {
    const [run, call] = [this.#run, this.#call];
    try {
      const seen = await this.#afterTool(ended);
      if ('error' in seen) throw seen.error;
      const text = typeof seen.result === 'string' ? seen.result : (jsonText(seen.result) ?? '');
      const result: CallResult = {
        ...callResult(text, false, await this.#saveShown()),
        outcome: 'succeeded',
      };
      if (!this.#inner) return result;
      const { details } = call;
      delete call.details;
      const value = seen.result === undefined ? undefined : jsonOf(seen.result);
      return { ...result, value, details: seen === ended ? details : undefined };
    } catch (error) {
      throwIfRunStops(run, error);
      if (isPause(error)) {
        // The loop's own final answer has no effect but to end its turn, so it must run again in the next.
        const isAnswer = call.name === FINAL_ANSWER && run.instance.behavior.output;
        if (!isAnswer) call.held = { ...heldAs(ended), shown: await this.#saveShown() };
        return pause(run, call, 'afterTool', error);
      }
      this.#markSpan(error);
      if (!(error instanceof TurnEnded)) noteCause(call, error);
      const tell = (reason: string): CallResult =>
        'error' in ended ? failedResult(reason, 'failed') : withheldResult(reason);
      if (error instanceof TurnEnded) return endTask(run, call, error, tell);
      const what =
        'error' in ended ? 'A tool call failed' : 'A tool call succeeded but its output is withheld';
      log.warn(`${what}, and the model was told`, { tool: call.name, error });
      return tell(messageOf(error));
    }
  }

  async #afterTool(ended: Ended): Promise<Ended> {
    const { hooks } = this.#run.instance.behavior;
    if (!hooks?.afterTool) return ended;
    this.#stage = 'afterTool';
    const outcome = 'error' in ended ? 'failed' : 'succeeded';
    const report = { name: this.#tool.name, input: this.#input, outcome, ...ended } as const;
    const returned = await this.#inTime(
      () => heedEnding(this.#turn, () => hooks.afterTool?.(report, this.#turn)),
      'The afterTool hook',
    );
    // An arrow function returns whatever its last call did, which is no replacement.
    const changed = Object(returned) as { result?: unknown; error?: unknown };
    if (changed.error) return { error: changed.error };
    return 'result' in changed ? { result: changed.result } : ended;
  }

  async #saveShown(): Promise<HeldResult['shown']> {
    const blocks = await saveContent(this.#run, this.#shown, 'tool');
    this.#run.signal.throwIfAborted();
    return [...(this.#call.held?.shown ?? []), ...blocks];
  }

  /** The tool and the hook after it each get the whole time limit. */
  async #inTime<Result>(work: () => Promise<Result>, subject: string, warning = ''): Promise<Result> {
    const { clock } = this.#run;
    const seconds = secondsFor(this.#run, this.#tool);
    const timeout = new AbortController();
    const cancelTimer = clock.after(seconds * 1000, () => {
      const message = `${subject} was stopped at its limit of ${seconds} seconds.${warning}`;
      for (const controller of [this.#stop, timeout]) controller.abort(new TurnStopped('timeout', message));
    });
    try {
      return await abandonOnAbort(clock, timeout.signal, 0, work());
    } catch (error) {
      throw timeout.signal.aborted ? timeout.signal.reason : error;
    } finally {
      cancelTimer();
    }
  }

  #markSpan(error: unknown): void {
    if (error instanceof TurnEnded && error.state !== 'failed') return;
    markFailed(this.#span, error);
  }
}

/** The tool has succeeded, and must not look failed. */
function unlessUnreadable(read: () => Json | undefined): Json | undefined {
  try {
    return read();
  } catch (error) {
    log.warn("A tool call's details are not JSON, and were left out", { error });
    return undefined;
  }
}

function heldAs(ended: Ended): Omit<HeldResult, 'shown'> {
  if ('error' in ended) return { error: shorten(messageOf(ended.error), MAX_TOOL_RESULT_CHARACTERS) };
  try {
    const text = typeof ended.result === 'string' ? ended.result : (jsonText(ended.result) ?? '');
    if (text.length > MAX_TOOL_RESULT_CHARACTERS)
      return { result: shorten(text, MAX_TOOL_RESULT_CHARACTERS) };
    return ended.result === undefined ? {} : { result: jsonOf(ended.result) };
  } catch {
    return { result: 'The call succeeded, but its output is not JSON.' };
  }
}

function endedAs({ result, error }: HeldResult): Ended {
  return error === undefined ? { result } : { error: new Error(error) };
}
