import type { Content, Part } from '../../core/content.ts';
import type { Behavior } from '../../core/contracts/behavior.ts';
import type { Tool } from '../../core/contracts/tool.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { TurnEnded, TurnWaits, willResume } from '../../core/errors.ts';
import type { Outcome } from '../../turn/session/session-data.ts';
import { internalsOf } from '../../turn/turn-internals.ts';
import type { TurnRun } from '../../turn/turn-run.ts';
import type { Executor, PausedWork } from '../executor.ts';
import { beginSingleCall, EXECUTE, runSingleCall } from '../single-call.ts';
import { addAnswer, Transcript } from './transcript.ts';

/** An agent's own way to answer, in the place of the model loop. */
export type OwnCode = Pick<Behavior, 'execute' | 'onCancel'>;

function begin(run: TurnRun, paused: PausedWork): void {
  beginSingleCall(run, paused);
  const [call] = run.checkpoint.calls;
  if (call?.origin) addAnswer(run, call.origin, paused.isSecret);
}

async function runOwnCode(run: TurnRun, code: OwnCode): Promise<Outcome> {
  let transcript: Transcript | undefined;
  let isWritten = false;
  const answerOf = async (turn: Turn): Promise<Content | void> => {
    transcript = new Transcript(internalsOf(turn).call, turn.parts);
    const answer = await code.execute?.(turn);
    isWritten = answer === undefined;
    return answer;
  };
  try {
    const outcome = await runSingleCall(run, answerOf);
    if (outcome.state === 'completed') transcript?.complete(isWritten ? undefined : outcome.answer);
    else transcript?.pause(outcome.message as Part[]);
    return outcome;
  } catch (error) {
    if (error instanceof TurnWaits) transcript?.wait();
    else if (!willResume(error) && !run.signal.aborted)
      transcript?.fail(error instanceof TurnEnded && error.state === 'rejected');
    throw error;
  }
}

/** Runs a turn with the agent's `execute`, which may call these tools. */
export function executeExecutor(code: OwnCode, tools: Tool[]): Executor {
  return {
    begin,
    run: (run) => runOwnCode(run, code),
    cancel: (call, context) => {
      const owner =
        call.name === EXECUTE && !call.result ? code : tools.find(({ name }) => name === call.name);
      return owner?.onCancel?.(call.checkpoint, context);
    },
  };
}
