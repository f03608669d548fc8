import type { AgentResult, EndedToolCall } from '../../../lambda/core/contracts/invokable.ts';
import { addUsage, type Model, type Usage } from '../../../lambda/core/contracts/model.ts';
import type { ResultState } from '../../../lambda/core/task-state.ts';
import { CliError, messageOf } from '../../exit.ts';
import { isTurnRecorded, toolCallsOfTurn } from '../../tool-calls.ts';
import type { Case, CaseTurn } from '../cases/case.ts';
import { type AgentUnderTest, Conversation, TurnFailed } from './conversation.ts';
import { unmetByAnswer, unmetByTools } from './expectations.ts';
import type { Inspection } from './inspector.ts';
import { type Exchange, judge, type Verdict } from './judge.ts';
import { runCheck } from './run-check.ts';
import { within } from './within.ts';

/** `failed`: the agent did not do what was expected. `error`: whether it did is not known. */
export type Outcome = 'passed' | 'failed' | 'error';

interface TurnReport {
  place: string;
  outcome: Outcome;
  /** What was not met, and last any error. */
  problems: string[];
  taskId?: string;
  state?: ResultState;
  text?: string;
  /** Only if the turn needed them, and they could be seen. */
  toolCalls?: EndedToolCall[];
  /** The real error of a failed task. */
  cause?: string;
  verdicts?: Verdict[];
  /** The agent's time, without that of checks and the judge. */
  milliseconds: number;
}

export interface Spent {
  usage?: Usage;
  downstreamUsage?: Usage;
  judgeUsage?: Usage;
}

export interface RunReport extends Spent {
  outcome: Outcome;
  contextId?: string;
  milliseconds: number;
  /** Up to the first that did not pass. */
  turns: TurnReport[];
}

export interface RunSettings extends AgentUnderTest {
  judgeModel: Model;
  /** For a turn, unless the case has its own. */
  timeout: number;
  interrupt: AbortSignal;
  /** Words an error, with what to do about it. */
  explain(error: unknown): string;
}

/** What this kit tells a caller when the model is down, busy, forbidden or wrongly set up. */
const NO_MODEL = /^The (model is (unavailable|busy)|agent('s| has no| is not allowed to use)[\w ]* model)\b/;

/** Holds the case's conversation once, in a new context. It rejects only when it is interrupted. */
export function runCase(each: Case, settings: RunSettings): Promise<RunReport> {
  return new CaseRun(settings, each.timeout ?? settings.timeout).run(each.turns);
}

class CaseRun {
  readonly #settings: RunSettings;
  readonly #seconds: number;
  readonly #conversation: Conversation;
  readonly #exchanges: Exchange[] = [];
  #judgeUsage: Usage | undefined;

  constructor(settings: RunSettings, seconds: number) {
    this.#settings = settings;
    this.#seconds = seconds;
    this.#conversation = new Conversation(settings);
  }

  async run(given: CaseTurn[]): Promise<RunReport> {
    const turns: TurnReport[] = [];
    let outcome: Outcome = 'passed';
    try {
      for (const turn of given) {
        const report = await this.#take(turn);
        turns.push(report);
        // What follows was written for another conversation.
        if ((outcome = report.outcome) !== 'passed') break;
      }
    } finally {
      await this.#conversation.end();
    }
    const { contextId, usage } = this.#conversation;
    const milliseconds = turns.reduce((sum, turn) => sum + turn.milliseconds, 0);
    return { outcome, contextId, milliseconds, ...usage, judgeUsage: this.#judgeUsage, turns };
  }

  async #take(turn: CaseTurn): Promise<TurnReport> {
    const { interrupt } = this.#settings;
    const report: TurnReport = { place: turn.place, outcome: 'failed', problems: [], milliseconds: 0 };
    const startedAt = performance.now();
    try {
      const { sent, result } = await this.#conversation.take(turn, this.#seconds, interrupt).finally(() => {
        report.milliseconds = Math.round(performance.now() - startedAt);
        report.taskId = this.#conversation.taskId;
      });
      const { state, text, taskId, parts, artifacts } = result;
      Object.assign(report, { taskId, state, text });
      const published = artifacts
        .flatMap((artifact) => artifact.parts)
        .filter((part) => part.text === undefined);
      this.#exchanges.push({ sent, state, answer: [...new Set([...parts, ...published])] });
      await this.#compare(turn, result, report);
      if (report.problems.length === 0) report.outcome = 'passed';
    } catch (error) {
      interrupt.throwIfAborted();
      if (!(error instanceof TurnFailed)) report.outcome = 'error';
      report.problems.push(this.#settings.explain(error));
    }
    return report;
  }

  /** Fills `report` in as it goes, so that an error loses nothing that was found before it. */
  async #compare({ expect }: CaseTurn, result: AgentResult, report: TurnReport): Promise<void> {
    const { interrupt, judgeModel } = this.#settings;
    const { problems } = report;
    problems.push(...unmetByAnswer(expect, result));

    const namesTools = Boolean(expect.tools ?? expect.notTools);
    if (namesTools || expect.check || result.state === 'failed') {
      const seen = await this.#inspect(result);
      const calls = seen instanceof Error ? seen : callsIn(seen, this.#conversation.turnOfTask);
      if (!(seen instanceof Error) && result.state === 'failed') report.cause = causeIn(seen);
      if (Array.isArray(calls)) problems.push(...unmetByTools(expect, (report.toolCalls = calls)));
      else if (namesTools) throw new CliError(`The tool calls cannot be seen. ${calls.message}`);
      for (const check of expect.check ?? []) {
        const failure = await runCheck(check, result, calls, this.#seconds, interrupt);
        if (failure) problems.push(failure);
      }
    }

    if (result.state === 'failed' && NO_MODEL.test(result.text))
      throw new CliError('The agent could not use its model, which says nothing of the agent.');

    // A verdict costs tokens, and could not save the turn.
    if (problems.length > 0) return;
    const spend = (usage: Usage): void => void (this.#judgeUsage = addUsage(this.#judgeUsage, usage));
    for (const criterion of expect.judge ?? []) {
      const verdict = await within(this.#seconds, 'The judge', interrupt, (signal) =>
        judge(judgeModel, criterion, this.#exchanges, signal, spend),
      );
      (report.verdicts ??= []).push(verdict);
      if (!verdict.pass)
        problems.push(`The judge finds ${JSON.stringify(criterion.trim())} not met: ${verdict.reason}`);
    }
  }

  async #inspect({ taskId }: AgentResult): Promise<Inspection | Error> {
    if (!taskId) return { tries: [], toolCalls: [], errors: [] };
    const { inspector, interrupt } = this.#settings;
    try {
      return await within(this.#seconds, 'Reading the task', interrupt, (signal) =>
        inspector.inspect(taskId, signal),
      );
    } catch (cause) {
      interrupt.throwIfAborted();
      return new Error(messageOf(cause), { cause });
    }
  }
}

/** In the form that `invoke` gives for a local agent, so that one function can check both. */
function callsIn(seen: Inspection, turn: number): EndedToolCall[] | Error {
  if (!isTurnRecorded(seen, turn)) return new Error('dev was restarted during the turn. Run the case again.');
  return toolCallsOfTurn(seen, turn).map(({ tool, input = null, outcome = 'unknown', result = '' }) => ({
    name: tool,
    input,
    outcome,
    text: typeof result === 'string' ? result : JSON.stringify(result),
  }));
}

function causeIn({ errors }: Inspection): string | undefined {
  const last = errors.at(-1);
  if (!last) return undefined;
  const lines = [
    `${last.name}: ${last.message}`,
    ...(last.causes ?? []).map((cause) => `caused by ${cause}`),
  ];
  for (let { cause } = last; cause; { cause } = cause)
    lines.push(`caused by ${cause.name}: ${cause.message}`);
  return [...lines, ...(last.fix ? [last.fix] : [])].join('\n');
}
