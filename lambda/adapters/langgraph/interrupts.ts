// `interrupt()` as a pause. It is asked inside the step of the node or tool that called it. That step then stays open,
// and on its next run the calls that it had finished give their saved outcomes.
import type { RunnableConfig } from '@langchain/core/runnables';
import { isGraphInterrupt, isInvalidResume } from '@langchain/langgraph';
import type { Json, Turn } from 'a2a-cdk/runtime';
import { setupError } from '../shared/warn.ts';
import { checkFormat, FORMAT } from './saved-values.ts';

interface Question {
  value?: Json;
  schema?: { type?: string };
  /** Its answer did not fit the schema, so it was asked again. */
  isVoid?: boolean;
}

/** What `humanInTheLoopMiddleware` asks: about all of a reply's calls, or about one. */
interface Review {
  actionRequests?: Action[];
  reviewConfigs?: { allowedDecisions?: string[] }[];
  type?: string;
}

interface Action {
  name: string;
  args: unknown;
}

/** Where `interrupt()` finds a task's answers. */
interface Scratchpad {
  resume: unknown[];
  interruptCounter: number;
  subgraphCounter: number;
}

const YES_AND_NO = ['approve', 'reject'];

async function decide(turn: Turn, { name, args }: Action): Promise<object> {
  if (await turn.approve(name, args)) return { type: 'approve' };
  return { type: 'reject', message: 'Not run: the caller declined this call.' };
}

async function answerTo(turn: Turn, { value = null, schema }: Question): Promise<unknown> {
  const { actionRequests, reviewConfigs, type } = Object(value) as Review;
  const takesYesAndNo = ({ allowedDecisions }: { allowedDecisions?: string[] }): boolean =>
    YES_AND_NO.every((decision) => allowedDecisions?.includes(decision));
  if (Array.isArray(actionRequests) && reviewConfigs?.every(takesYesAndNo)) {
    const decisions = [];
    for (const action of actionRequests) decisions.push(await decide(turn, action));
    return { decisions };
  }
  if (
    type === 'tool_approval' &&
    YES_AND_NO.every((each) => JSON.stringify(schema ?? {}).includes(`"${each}"`))
  )
    return decide(turn, value as unknown as Action);
  if (schema?.type === 'boolean') return turn.approve('interrupt', value);

  const question =
    typeof value === 'string' && value ? value : [{ data: value ?? {}, mediaType: 'application/json' }];
  const { text, parts } = await turn.ask('interrupt', question);
  const part = parts.find(({ data }) => data !== undefined);
  if (part) return part.data;
  try {
    return schema && schema.type !== 'string' ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

/** Runs a node or a tool with the answers that it has had. `key` is the same on each of its runs. */
export async function withAnswers<Config extends RunnableConfig, Result>(
  turn: Turn,
  key: string,
  config: Config,
  work: (config: Config) => Promise<Result>,
): Promise<Result> {
  const shared = config.configurable?.__pregel_scratchpad as Scratchpad | undefined;
  if (!shared) return work(config);
  const name = `langgraph questions ${key}`;
  const saved = turn.checkpoint.get<{ format: number; questions: Question[] }>(name);
  const questions = saved ? checkFormat(saved).questions : [];
  const resume: unknown[] = [];
  for (const question of questions) {
    const answer = await answerTo(turn, question);
    if (!question.isVoid) resume.push(answer);
  }
  // Tools that run side by side each count their own questions, and must not give two subgraphs one namespace.
  const own: Scratchpad = {
    ...shared,
    resume,
    interruptCounter: -1,
    get subgraphCounter() {
      return shared.subgraphCounter;
    },
    set subgraphCounter(count) {
      shared.subgraphCounter = count;
    },
  };
  try {
    return await work({ ...config, configurable: { ...config.configurable, __pregel_scratchpad: own } });
  } catch (error) {
    const last = questions.at(-1);
    const [raised] = isGraphInterrupt(error) ? error.interrupts : [];
    if (last && isInvalidResume(error)) questions.splice(-1, 1, { ...last, isVoid: true }, last);
    else if (!raised) throw error;
    else if (own.interruptCounter >= resume.length)
      questions.push({ value: raised.value as Json, schema: raised.response_schema as Question['schema'] });
    else
      throw setupError(
        'fromLangGraph cannot answer a NodeInterrupt, or an interrupt from a second copy of @langchain/langgraph. Call interrupt(), and install one copy.',
      );
    await turn.checkpoint.set(name, { format: FORMAT, questions });
    await answerTo(turn, questions.at(-1)!);
    // Not reached: a question that is new has no answer, and pauses the task.
    throw error;
  }
}

/** For `interruptBefore` and `interruptAfter`, which have no value and take none. */
export async function passBreakpoint(turn: Turn, next: string[]): Promise<void> {
  if (!(await turn.approve('continue', { next }))) turn.reject('The caller chose not to continue.');
}
