import { type Agent, MaxTokensError } from '@strands-agents/sdk';
import type { Awaitable, Content, Turn } from 'a2a-cdk/runtime';
import { Bridge } from '../shared/bridge.ts';
import { type AdapterOptions, checkOptions } from '../shared/options.ts';
import { setupError, warnOnce } from '../shared/warn.ts';
import { CUT_OFF, watchReplies } from './answer.ts';
import { AppState } from './app-state.ts';
import { loadHistory } from './history.ts';
import { journalAgent, toolNamesOf } from './journaled-agent.ts';
import { wrapModels } from './journaled-model.ts';
import { addKitTools } from './journaled-tools.ts';
import { toBlock } from './messages.ts';
import { checkedAgent, USAGE } from './refusals.ts';
import { type Run, withRun } from './run.ts';

/** Runs an agent written with Strands as an `execute`. `build` must give a new `Agent` each time it is called. */
export function fromStrands(
  build: (turn: Turn) => Awaitable<Agent>,
  options: AdapterOptions = {},
): (turn: Turn) => Promise<Content | void> {
  checkOptions('fromStrands', options);
  if (typeof build !== 'function')
    throw setupError(`fromStrands takes a function, ${USAGE}, since an Agent holds one conversation.`);
  wrapModels();
  return (turn) =>
    Bridge.run(turn, options, async (bridge) => {
      const agent = checkedAgent(await build(turn));
      const state = new AppState(bridge, agent.appState);
      const run: Run = { bridge, agent, state, written: [], hasEnded: false };
      return withRun(run, () => converse(run, options)).finally(() => (run.hasEnded = true));
    });
}

async function converse(run: Run, { idempotent = [] }: AdapterOptions): Promise<Content | void> {
  const { agent, bridge, state } = run;
  const { turn, signal } = bridge;
  await state.load();
  await loadHistory(run);
  const content = await bridge.conversation.message();
  journalAgent(agent);
  const answerOf = watchReplies(run);
  // This lists the tools of MCP clients and plugins.
  await agent.initialize();
  const unknown = idempotent.find((name) => !toolNamesOf(agent).includes(name));
  if (unknown) warnOnce(`fromStrands' idempotent names ${unknown}, which is none of its tools.`);
  addKitTools(run, await turn.listTools());

  try {
    const result = await agent.invoke(content.map(toBlock), { cancelSignal: signal });
    signal.throwIfAborted();
    return answerOf(result);
  } catch (error) {
    if (!(error instanceof MaxTokensError)) throw error;
    return turn.fail(CUT_OFF);
  } finally {
    if (!signal.aborted) await state.save('end');
  }
}
