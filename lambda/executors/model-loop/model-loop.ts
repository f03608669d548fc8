import { trace } from '@opentelemetry/api';
import { encodePart, textOf } from '../../core/content.ts';
import { ModelError, type ModelReply, type ReplyBlock } from '../../core/contracts/model.ts';
import type { Tool } from '../../core/contracts/tool.ts';
import { firstOf, isPause, TurnEnded, TurnStopped, TurnWaits } from '../../core/errors.ts';
import { idOf } from '../../core/keys.ts';
import { callModel } from '../../models/call-model.ts';
import { errorResult, textBlock } from '../../models/history.ts';
import { summarize } from '../../models/summary.ts';
import { log } from '../../telemetry/log.ts';
import { tellCaller } from '../../turn/notes.ts';
import { questionOf } from '../../turn/pauses.ts';
import { type Call, type Outcome, textAnswer } from '../../turn/session/session-data.ts';
import type { TurnRun } from '../../turn/turn-run.ts';
import type { Executor } from '../executor.ts';
import { countCorrection, faultIn, FAULTS } from './corrections.ts';
import { dropExchange, openExchange, rejoinExchange, resumeExchange } from './exchange.ts';
import { FINAL_ANSWER } from './loop-tool-names.ts';
import { loopTools, toolSpecs } from './loop-tools.ts';
import { ModelHooks } from './model-hooks.ts';
import { endWithoutRunning } from './tool-calls/call-journal.ts';
import { failedResult, NOT_RUN } from './tool-calls/results.ts';
import { runToolCalls } from './tool-calls/tool-calls.ts';

function handOverIfLate(run: TurnRun): void {
  run.signal.throwIfAborted();
  if (run.channel.timeIsShort()) throw new TurnStopped('handover');
}

/** Calls the model, streams its text, and adds that text to the answer. */
async function step(run: TurnRun, hooks: ModelHooks): Promise<ModelReply> {
  const { checkpoint, channel } = run;
  // With an output schema the answer is data, and the model's prose is for itself.
  const streams = !run.instance.behavior.output;
  let streamed = '';
  const onText = (text: string): void => {
    if (!streams) return;
    const piece = checkpoint.answer && !streamed ? `\n\n${text}` : text;
    streamed += piece;
    channel.text(piece);
  };
  const onRetry = (): void => {
    if (streamed) channel.replaceText(checkpoint.answer);
    streamed = '';
  };
  run.budget.takeStep();
  try {
    const reply = await callModel(run, { hooks, toolSpecs: () => toolSpecs(run), onText, onRetry });
    const texts = reply.content.filter((block) => block.type === 'text');
    if (reply.stopReason === 'filtered') {
      log.warn('A filter stopped the answer, so the task is rejected');
      onRetry();
      dropExchange(run);
      throw new TurnEnded('rejected', [
        { text: textOf(texts).trim() || 'A content filter stopped the answer.' },
      ]);
    }
    if (!streamed && texts.some(({ text }) => text)) onText(textOf(texts));
    checkpoint.answer += streamed;
    return reply;
  } catch (error) {
    if (!(error instanceof ModelError)) throw error;
    log.error('The model call failed', { error });
    await run.host.observe?.({ kind: 'error' }, { error });
    if (error.kind === 'too-long' || error.kind === 'invalid-content') dropExchange(run);
    throw new TurnEnded('failed', [{ text: error.message }]);
  }
}

/** Adds the reply to the history, with a placeholder result for each call in it. */
function recordReply({ session, checkpoint, request }: TurnRun, content: ReplyBlock[]): void {
  const calls: Call[] = [];
  const blocks: ReplyBlock[] = content.flatMap((block): ReplyBlock[] => {
    if (block.type === 'text' && !block.text.trim()) return [];
    if (block.type !== 'tool-call') return [block];
    const id = idOf(request.id, checkpoint.steps, calls.length);
    const blockId = block.id && !calls.some((call) => call.blockId === block.id) ? block.id : id;
    calls.push({ id, blockId, name: block.name, input: block.input, status: 'new', checkpoint: {} });
    return [{ ...block, id: blockId }];
  });
  checkpoint.calls = calls;
  if (!blocks.some((block) => block.type !== 'reasoning')) blocks.push(textBlock('(no reply)'));
  session.data.messages.push({ role: 'assistant', content: blocks, accepted: true });
  if (calls.length > 0) {
    session.data.messages.push({
      role: 'user',
      content: calls.map(({ blockId }) => errorResult(blockId, NOT_RUN)),
    });
  }
}

/** How the turn ends after the current step's calls, unless it goes on. Throws if it must wait. */
function outcomeOfCalls(run: TurnRun): Outcome | undefined {
  const { checkpoint } = run;
  const answer = textAnswer(checkpoint.answer);
  const paused = checkpoint.calls.filter((call) => call.status === 'paused');
  const waits = checkpoint.calls.flatMap(({ wait }) => wait ?? []);
  const { ending } = checkpoint;
  if (ending && ending.state !== 'completed') return { ...ending, answer };
  if (paused.length + waits.length === 0) return ending;
  // Completing would drop the waiting calls, which the answer may take as done.
  for (const call of ending
    ? checkpoint.calls.filter(({ name, status }) => name === FINAL_ANSWER && status === 'done')
    : [])
    endWithoutRunning(
      run,
      call,
      failedResult(
        'Not delivered: another call was still waiting. Answer again once it has ended.',
        'not-run',
      ),
    );
  delete checkpoint.ending;
  // A question goes first. The waits beside it keep their times, and run again with the answer.
  if (paused.length > 0) return { ...questionOf(paused), answer };
  throw new TurnWaits(firstOf(waits));
}

async function alternate(run: TurnRun, hooks: ModelHooks): Promise<Outcome> {
  const { checkpoint, instance, session } = run;
  await hooks.loadToolSets();

  for (;;) {
    const answers = checkpoint.calls.filter(({ name, status }) => name === FINAL_ANSWER && status !== 'done');
    await runToolCalls(run, [...instance.tools, ...loopTools(run)]);
    const outcome = outcomeOfCalls(run);
    if (outcome) return outcome;
    if (instance.behavior.output && answers.some(({ invalid }) => invalid))
      countCorrection(run, FAULTS.noFittingAnswer);
    handOverIfLate(run);

    await summarize(run);
    const reply = await step(run, hooks);
    await run.channel.fence?.();
    const fault = faultIn(run, reply);
    recordReply(run, fault ? reply.content.filter((block) => block.type !== 'tool-call') : reply.content);
    if (fault) {
      countCorrection(run, fault);
      session.data.messages.push({ role: 'user', content: [textBlock(`[${fault.instruction}]`)] });
    } else if (checkpoint.calls.length === 0) {
      if (reply.stopReason === 'max-tokens') {
        log.warn("An answer was cut off at the model's `maxTokens`, and the caller was told");
        tellCaller(checkpoint, "The answer was cut off at the model's output limit.");
      } else if (!checkpoint.answer.trim())
        tellCaller(checkpoint, 'The model ended without writing an answer.');
      return { state: 'completed', answer: textAnswer(checkpoint.answer) };
    }
    handOverIfLate(run);
  }
}

/** Alternates model calls and tool calls, from wherever the checkpoint stands. */
async function runModelLoop(run: TurnRun): Promise<Outcome> {
  const { checkpoint, instance } = run;
  trace.getActiveSpan()?.setAttributes({
    'gen_ai.provider.name': instance.model.provider,
    'gen_ai.request.model': instance.model.id,
  });
  try {
    return await alternate(run, new ModelHooks(run));
  } catch (error) {
    if (!isPause(error)) throw error;
    return {
      state: error.state,
      message: error.parts.map(encodePart),
      answer: textAnswer(checkpoint.answer),
    };
  }
}

/** Runs a turn with a model, which may call these tools. */
export function modelLoopExecutor(tools: Tool[]): Executor {
  return {
    callsModelFirst: true,
    begin: (run, { calls, isSecret }) =>
      calls ? resumeExchange(run, calls, isSecret) : openExchange(run, isSecret),
    rejoin: rejoinExchange,
    run: runModelLoop,
    cancel: (call, context) =>
      tools.find(({ name }) => name === call.name)?.onCancel?.(call.checkpoint, context),
  };
}
