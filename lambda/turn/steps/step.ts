import type { Span } from '@opentelemetry/api';
import { abandonOnAbort, sleep } from '../../core/clock.ts';
import type { StepContext, StepOptions } from '../../core/contracts/steps.ts';
import { isPause, misuse, TurnEnded, TurnStopped, willResume } from '../../core/errors.ts';
import { idOf } from '../../core/keys.ts';
import { type OptionNames, unknownOptionIn } from '../../core/known-options.ts';
import { devHooks } from '../../telemetry/dev-hooks.ts';
import { reportUsage, withModelSpan } from '../../telemetry/model-span.ts';
import { markFailed, withSpan } from '../../telemetry/spans.ts';
import { Scope } from './activity.ts';
import { type DurableCall, UNWIND_MS } from './durable-call.ts';
import { MAX_RETRIES, MAX_STEP_DEPTH } from './limits.ts';
import { checkedJson, namedFailure, savedFailure } from './saved-outcome.ts';
import type { Slot } from './step-log.ts';

const OPTIONS: OptionNames<StepOptions> = { idempotent: true, retries: true, model: true, input: true };
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 10_000;

interface Step extends StepOptions {
  idempotent: boolean;
  retries: number;
  hasOwnSpan: boolean;
  subject: string;
  slot: Slot;
  parent: Scope;
  work: (step: StepContext) => unknown;
}

type Ended = { value: unknown } | { thrown: unknown };

function problemWith(work: unknown, options: StepOptions): string | undefined {
  const { model, idempotent = Boolean(model), retries = 0 } = options;
  if (model !== undefined && typeof model?.id !== 'string') return 'takes { id, provider } as model';
  if (typeof work !== 'function') return 'takes a function after the name';
  if (typeof idempotent !== 'boolean') return 'takes true or false as idempotent';
  if (!Number.isInteger(retries) || retries < 0 || retries > MAX_RETRIES)
    return `takes a whole number from 0 to ${MAX_RETRIES} as retries`;
  return retries > 0 && !idempotent ? 'needs idempotent: true for retries, which run it again' : undefined;
}

export function step(
  call: DurableCall,
  name: string,
  work: Step['work'],
  options: StepOptions = {},
  toolCall?: { id: string },
): Promise<unknown> {
  return call.journaled(
    'step',
    name,
    (subject) => {
      const problem = problemWith(work, options);
      const message = problem ? `${subject} ${problem}.` : unknownOptionIn(subject, options, OPTIONS);
      if (message) throw misuse(new TypeError(message));
      if (call.activity.scope.chain.length > MAX_STEP_DEPTH)
        throw misuse(
          new RangeError(`${subject} is nested too deeply: steps nest at most ${MAX_STEP_DEPTH} deep.`),
        );
      const { model, input, idempotent = Boolean(model), retries = 0 } = options;
      return (slot, parent) =>
        advance(call, {
          subject,
          slot,
          parent,
          work,
          idempotent,
          retries,
          model,
          input,
          hasOwnSpan: Boolean(toolCall),
        });
    },
    toolCall && [toolCall.id],
  );
}

async function advance(call: DurableCall, step: Step): Promise<unknown> {
  const { journal } = call;
  const { subject, slot, parent } = step;
  // Code that was not idempotent when it started gave the service no key.
  const move = journal.nextMove(slot, { idempotent: step.idempotent && journal.progressOf(slot) === true });
  if (move === 'run') return call.deliver(slot, parent, { live: await runAndSave(call, step) });
  if (move === 'outcome-unknown') {
    const message = `${subject} was cut short, and its outcome is unknown: it may or may not have taken effect.`;
    await journal.end(slot, namedFailure('OutcomeUnknown', message));
  }
  return call.deliver(slot, parent);
}

function stopBetweenSteps(call: DurableCall, { parent, model }: Step): void {
  const { run, activity } = call;
  call.throwIfStopped(parent);
  try {
    if (call.call.usage) run.budget.checkTokens();
    // A rerun that has yet to save anything goes on, or it could be handed over for ever.
    if (call.resumable && (run.session.advanced || !run.isRerun) && run.channel.timeIsShort())
      throw new TurnStopped('handover');
    if (model) run.budget.takeStep();
  } catch (error) {
    throw activity.haltWith(error as Error, parent);
  }
}

function inSpanOf(
  { run }: DurableCall,
  { slot, model, hasOwnSpan }: Step,
  work: (span?: Span) => Promise<Ended>,
): Promise<Ended> {
  const attributes = { 'a2a.step.name': slot.name };
  if (model)
    return withModelSpan(model, { ...attributes, 'gen_ai.conversation.id': run.request.contextId }, work);
  return hasOwnSpan ? work() : withSpan(`step ${slot.name}`, { attributes }, work);
}

async function runAndSave(call: DurableCall, step: Step): Promise<{ thrown: unknown }> {
  const { journal, output } = call;
  const { subject, slot, parent } = step;
  stopBetweenSteps(call, step);
  if (!call.log.entries.has(slot.key)) output.passQuestion(parent);
  await journal.start([slot], step.idempotent);
  if (call.signal.aborted) await leaveOpen(call, slot, call.signal.reason);

  const attempts: Scope[] = [];
  const { clock, host } = call.run;
  const startedAt = clock.now();
  const ended = await inSpanOf(call, step, async (span) => {
    const dev = span && devHooks();
    dev?.note({ input: step.input });
    let last = await runWithRetries(call, step, attempts);
    try {
      if ('value' in last) last = { value: checkedJson(`The result of ${subject}`, last.value) };
    } catch (thrown) {
      last = { thrown };
    }
    span?.setAttribute('a2a.step.attempts', attempts.length);
    if ('value' in last) dev?.note({ result: last.value });
    else if (span) markFailed(span, last.thrown);
    if (step.model && span) {
      const { used } = output.givenBy(attempts);
      if (used) reportUsage(span, used.usage);
      if ('thrown' in last) output.withdraw(attempts.at(-1)!);
      void host.observe?.(
        {
          kind: 'model-call',
          model: step.model.id,
          milliseconds: clock.now() - startedAt,
          usage: used?.usage,
        },
        'thrown' in last ? { error: last.thrown } : { result: last.value },
      );
    }
    return last;
  });
  const outcome = 'value' in ended ? (ended as { value: never }) : savedFailure(ended.thrown);
  await journal.end(slot, { ...outcome, ...output.givenBy(attempts) });
  call.run.noteAdvance();
  return { thrown: 'thrown' in ended && ended.thrown };
}

/** The step will run again from its start, and not count as cut short. */
async function leaveOpen({ log }: DurableCall, slot: Slot, reason: unknown): Promise<never> {
  await log.write([slot], { state: 'open' });
  throw reason;
}

/** Rejects where the step has no outcome to save. */
async function runWithRetries(call: DurableCall, step: Step, attempts: Scope[]): Promise<Ended> {
  const { activity, signal, run } = call;
  const { slot, parent, idempotent, retries } = step;
  const context = { signal, idempotencyKey: idOf(run.session.place.key, call.call.id, slot.key) };
  for (;;) {
    // A new scope counts names afresh, so that a retry finds the steps that the last attempt finished.
    const scope = new Scope(slot.key, parent, idempotent);
    scope.opensParagraph = Boolean(step.model);
    attempts.push(scope);
    const running = activity.within(async () => step.work(context), scope);
    const ended: Ended = await abandonOnAbort(run.clock, activity.stopped, UNWIND_MS, running).then(
      (value) => ({ value }),
      (thrown: unknown) => ({ thrown }),
    );
    scope.ended = true;
    const thrown = 'thrown' in ended && ended.thrown;
    if (thrown !== activity.halt && willResume(thrown)) throw activity.haltWith(thrown as Error, parent);
    if (scope.halted) {
      const { halt } = activity;
      if (halt instanceof TurnEnded && !isPause(halt)) return { thrown: halt };
      await leaveOpen(call, slot, halt);
    }
    if ('value' in ended) return ended;
    // What it threw may be only its reaction to the signal.
    signal.throwIfAborted();
    if (attempts.length > retries) return ended;

    devHooks()?.log('warn', 'A step threw, and runs again', { step: slot.name, error: thrown });
    call.output.withdraw(scope);
    const ms = Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** attempts.length);
    await sleep(run.clock, run.host.hurries ? 0 : (ms * (1 + run.clock.random())) / 2, signal);
    signal.throwIfAborted();
  }
}
