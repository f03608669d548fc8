import { randomInt, randomUUID } from 'node:crypto';
import { SendMessageRequest, TaskState } from '@a2a-js/sdk';
import { A2AAgent } from '../../lambda/client/a2a-agent.ts';
import { A2AClientError } from '../../lambda/client/errors.ts';
import type { A2AAgentOptions, AgentCard } from '../../lambda/client/options.ts';
import { Peer } from '../../lambda/client/peer.ts';
import { TaskView } from '../../lambda/client/tasks/task-view.ts';
import { type AgentResult, resultOf } from '../../lambda/core/contracts/invokable.ts';
import { sendInBackground } from '../remote/background.ts';
import { isPaused } from '../remote/show-turn.ts';
import { explainClientError } from '../remote/target.ts';
import { type Check, fail, type Finding, ok, skip, warn } from './check.ts';
import { type Arrival, judgeStream } from './stream-timing.ts';

const SLOW_REQUEST = 'In about 100 words, and with no tools, tell me what you can help with.';
const SLOWER = 'Give a slower request with --message.';
const MAX_CHECK_SECONDS = 180;

/** A smoke test of a running agent. It sends five messages. */
export function agentChecks(given: A2AAgentOptions, request = SLOW_REQUEST): Check[] {
  const target = { ...given, timeout: Math.min(given.timeout ?? Infinity, MAX_CHECK_SECONDS) };
  const agent = new A2AAgent(target);
  let card: AgentCard;

  async function checkCard(): Promise<Finding> {
    card = await agent.getCard();
    return ok(`${card.name} at ${target.endpoint}`);
  }

  async function checkRefusal(): Promise<Finding> {
    const error = await new A2AAgent({ ...target, auth: undefined })
      .getTask(randomUUID())
      .catch((thrown: unknown) => thrown);
    if (error instanceof A2AClientError && error.code === 'unauthorized') {
      return ok(`A call with no credentials got HTTP ${error.status}.`);
    }
    if (error instanceof A2AClientError && error.code !== 'refused') throw error;
    return Object.keys(card.securitySchemes ?? {}).length > 0
      ? fail(
          'The card asks for credentials, but a call with none was served.',
          'Check who can reach this agent.',
        )
      : warn('Anyone who has the URL can call this agent.', "On A2AServer, set the 'auth' prop.");
  }

  async function checkSecondTurn(): Promise<Finding> {
    const number = String(randomInt(10_000, 100_000));
    const first = await agent.invoke(`My ticket number is ${number}. Just say ok.`);
    if (!answered(first)) return unanswered(first);
    const { contextId } = first;
    const second = await agent.invoke('What is my ticket number?', {
      contextId,
      taskId: isPaused(first.state) ? first.taskId : undefined,
    });
    if (!answered(second)) return unanswered(second);
    if (second.contextId !== contextId) return fail('The second turn came back in another context.');
    return second.text.includes(number)
      ? ok('The second turn recalled the first.')
      : warn(
          'The second turn was answered, but did not recall the first.',
          'That is normal for an agent with no model.',
        );
  }

  async function checkBackground(): Promise<Finding> {
    const started = await sendInBackground(target, [{ text: request }]);
    if (!started.taskId) return skip('The agent answered with a message, and made no task.', SLOWER);
    const result = await resultOf(agent.watchTask(started.taskId));
    return answered(result)
      ? ok(`The task was ${started.state} at once, and then ${result.state}.`)
      : unanswered(result);
  }

  async function checkCancel(): Promise<Finding> {
    const { taskId } = await sendInBackground(target, [{ text: request }]);
    if (!taskId) return skip('The agent answered with a message, and made no task.', SLOWER);
    try {
      await agent.cancelTask(taskId);
    } catch (error) {
      if (!(error instanceof A2AClientError && error.reason === 'TASK_NOT_CANCELABLE')) throw error;
      const { state } = await agent.getTask(taskId);
      return state === 'working' || state === 'submitted'
        ? fail(`The agent would not cancel a task that was ${state}.`)
        : skip('The task ended before it could be canceled.', SLOWER);
    }
    const { state } = await resultOf(agent.watchTask(taskId));
    return state === 'canceled'
      ? ok('The task was canceled.')
      : fail(`After a cancel, the task was ${state}.`);
  }

  const checks = {
    card: checkCard,
    refusal: checkRefusal,
    streaming: () => checkStreaming(target, request),
    'second turn': checkSecondTurn,
    background: checkBackground,
    cancel: checkCancel,
  };
  return Object.entries(checks).map(([name, run]) => ({
    name,
    needs: ['card'],
    run: () => run().catch((error: unknown) => Promise.reject(explainClientError(error, target))),
  }));
}

/** It reads the raw stream, since A2AAgent would quietly make up for a broken one by polling. */
function checkStreaming(target: A2AAgentOptions, text: string): Promise<Finding> {
  const peer = new Peer(target);
  return peer.call('SendStreamingMessage', undefined, async (signal) => {
    const { client, streaming } = await peer.connection(signal);
    if (!streaming) return skip('The card does not offer streaming.');
    const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }] };
    const view = new TaskView();
    const arrivals: Arrival[] = [];
    for await (const event of client.sendMessageStream(SendMessageRequest.fromJSON({ message }), {
      signal,
    })) {
      const { payload } = event;
      const status = payload && 'status' in payload.value ? payload.value.status : undefined;
      // SUBMITTED is stamped before the stream can open, and on a cold start long before.
      const stamp = status?.state === TaskState.TASK_STATE_SUBMITTED ? undefined : status?.timestamp;
      arrivals.push({ receivedAt: performance.now(), happenedAt: Date.parse(stamp ?? '') || undefined });
      view.apply(event);
      if (view.settled) return answered(view.result()) ? judgeStream(arrivals) : unanswered(view.result());
    }
    return fail(
      `The stream ended while the task was ${view.state}.`,
      'Check the timeouts of any proxy in front of the agent.',
    );
  });
}

const answered = ({ state }: AgentResult): boolean => state === 'completed' || isPaused(state);

function unanswered({ state, text }: AgentResult): Finding {
  return state === 'rejected'
    ? skip(`The agent rejected the request: ${text}`, 'Give one that it accepts with --message.')
    : fail(`The task ended as ${state}: ${text}`, "The agent's log has the cause, and the fix.");
}
