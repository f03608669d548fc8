import { withoutAwaitedApprovals } from '../core/access/awaited-approvals.ts';
import { type Content, copyJson, type Json, type Part } from '../core/content.ts';
import type { DurableSteps } from '../core/contracts/steps.ts';
import type { SavedValues, Turn } from '../core/contracts/turn.ts';
import type { Workspace } from '../core/contracts/workspace.ts';
import { TurnEnded } from '../core/errors.ts';
import { MAX_ANSWER_CHARACTERS, MAX_SAVED_VALUES_CHARACTERS } from '../core/limits.ts';
import { mayBeIgnored } from '../core/promises.ts';
import { denialOf } from './access/approvals.ts';
import { askForApproval } from './access/approve-by-others.ts';
import { statusParts } from './pauses.ts';
import { publish, reportProgress } from './publish.ts';
import type { Call } from './session/session-data.ts';
import { checkUsage } from './steps/call-output.ts';
import { type CallSettings, DurableCall, type JournaledCall } from './steps/durable-call.ts';
import { ask } from './steps/questions.ts';
import { step } from './steps/step.ts';
import { callback, sleep } from './steps/waits.ts';
import { INTERNALS, internalsOf, type TurnInternals } from './turn-internals.ts';
import type { TurnRun } from './turn-run.ts';

interface CallScope extends CallSettings {
  call: JournaledCall & Pick<Call, 'checkpoint' | 'resumed' | 'decision'>;
  /** Where several pieces of code share the turn, and each has its own answer. */
  resumed?: () => boolean;
  writesAnswer?: boolean;
  show?: (part: Part) => void;
}

const refuseWorkspace = (): Promise<never> =>
  Promise.reject(new Error('This server has no workspace. Remove `workspace: false` from its stack.'));
const NO_WORKSPACE: Workspace = {
  read: refuseWorkspace,
  write: refuseWorkspace,
  list: refuseWorkspace,
  remove: refuseWorkspace,
};

/** A wait beside this work lets it finish first. */
function busy<Result>({ activity }: DurableCall, work: () => Promise<Result>): Promise<Result> {
  return mayBeIgnored(() => activity.within(work));
}

function savedValues(values: Record<string, Json>, call: DurableCall): SavedValues {
  const { run, signal } = call;
  return {
    get: <Value>(key: string) => (Object.hasOwn(values, key) ? (copyJson(values[key]) as Value) : undefined),
    set: (key, value) =>
      busy(call, async () => {
        signal.throwIfAborted();
        const before = JSON.stringify(values[key]);
        if (value === undefined) delete values[key];
        else if (JSON.stringify({ ...values, [key]: value }).length > MAX_SAVED_VALUES_CHARACTERS) {
          throw new RangeError(
            `Saved values hold at most ${MAX_SAVED_VALUES_CHARACTERS} characters. Use the workspace.`,
          );
        } else {
          // A plain assignment would drop the key `__proto__`.
          Object.defineProperty(values, key, {
            value: copyJson(value),
            enumerable: true,
            configurable: true,
            writable: true,
          });
        }
        const changed = JSON.stringify(values[key]) !== before;
        await run.session.save();
        if (changed) run.noteAdvance();
      }),
  };
}

/** Runs users' code. If that paused, waited or ended its task, this throws so too, even if the code caught it. */
export function heedEnding<Result>(turn: Turn, work: () => Result): Promise<Awaited<Result>> {
  return internalsOf(turn).call.heed(turn, work);
}

export function checkAnswerLength(turn: Turn, length: number): void {
  if (length > MAX_ANSWER_CHARACTERS)
    turn.fail(
      `The answer is over ${MAX_ANSWER_CHARACTERS} characters. The agent should publish it as a file.`,
    );
}

function durableSteps(call: DurableCall): Omit<DurableSteps, 'approve'> {
  return {
    step: (name, work, options) => step(call, name, work, options) as never,
    ask: (...given) => ask(call, ...given),
    sleep: (...given) => sleep(call, ...given),
    callback: (...given) => callback(call, ...given) as never,
    addUsage(given) {
      const usage = checkUsage(given);
      if (call.signal.aborted) return;
      if (call.mayJournal()) call.output.addUsage(usage, call.activity.scope);
      else call.run.budget.spend(usage);
    },
  };
}

/** The `turn` that one tool call, hook or `execute` is given. */
export function createTurn(run: TurnRun, scope: CallScope): Turn {
  const { call, resumed, writesAnswer, show } = scope;
  const { request, instance } = run;
  const { id: _, ...incoming } = request;
  const durable = new DurableCall(run, scope);
  const { signal, activity, output } = durable;
  const end =
    (state: TurnEnded['state']) =>
    (content: Content): never => {
      throw activity.haltWith(new TurnEnded(state, statusParts(content)));
    };
  const only = (what: string) => (): never => {
    throw new TypeError(what);
  };
  const write = (text: string): void => {
    if (signal.aborted) return;
    if (typeof text !== 'string') throw new TypeError('turn.write takes a string.');
    checkAnswerLength(turn, output.length + text.length);
    output.write(text, activity.scope);
  };

  let { decision } = call;
  const approve: Turn['approve'] = (...given) =>
    askForApproval(durable, given, (decided, group) => {
      decision = decided;
      // The tool gets only `false`, and its model should hear why.
      if (!decided.approved) show?.({ text: `[${denialOf(decided, group, given[0])}]` });
    });

  const internals: TurnInternals = {
    get model() {
      return instance.behavior.execute ? undefined : instance.model;
    },
    tools: instance.tools,
    hooks: instance.behavior.hooks,
    limits: instance.limits,
    outbound: run.outbound,
    run,
    call: durable,
  };

  const turn: Turn & { [INTERNALS]: TurnInternals } = {
    ...incoming,
    ...durableSteps(durable),
    ...run.access(durable, () => turn),
    [INTERNALS]: internals,
    approve,
    get decision() {
      return decision;
    },
    callId: call.id,
    get resumed() {
      return resumed?.() ?? call.resumed ?? false;
    },
    signal,
    get workspace() {
      return run.workspace() ?? NO_WORKSPACE;
    },
    state: savedValues(run.session.data.state, durable),
    checkpoint: savedValues(call.checkpoint, durable),
    progress: (content) => busy(durable, () => reportProgress(durable, content)),
    publish: (update) => busy(durable, () => publish(durable, update)),
    write: writesAnswer
      ? write
      : only('turn.write is for execute. A tool returns its result, or calls turn.progress.'),
    show: show ?? only('turn.show is for tools. To give the caller a file, call turn.publish.'),
    askForInput: end('input-required'),
    askForCredentials: (request) => end('auth-required')(withoutAwaitedApprovals(statusParts(request))),
    reject: end('rejected'),
    fail: end('failed'),
  };
  return turn;
}
