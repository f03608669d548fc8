// Strands' interrupts as pauses of the task.
import { AfterInvocationEvent, type Agent, type JSONValue, type ToolContext } from '@strands-agents/sdk';
import { type Content, currentTurn, type Json, type Turn } from 'a2a-cdk/runtime';
import { currentRun } from './run.ts';

interface Interrupt {
  id: string;
  name: string;
  reason?: JSONValue;
  response?: JSONValue;
}

const RAISED = 'strands:interrupts';

function questionOf({ name, reason }: Interrupt): Content {
  if (typeof reason === 'string' || reason === undefined || reason === null) return reason?.trim() || name;
  // The text is for a caller that shows no data.
  return [
    { text: `${name}: ${JSON.stringify(reason)}` },
    { data: reason as Json, mediaType: 'application/json' },
  ];
}

async function responseTo(turn: Turn, interrupt: Interrupt): Promise<JSONValue> {
  const { text, parts } = await turn.ask(`interrupt ${interrupt.id}`.slice(0, 256), questionOf(interrupt));
  const data = parts.find((part) => part.data !== undefined)?.data;
  return data === undefined ? text : (data as JSONValue);
}

/** Runs a tool with the responses to its earlier interrupts, so that it starts once for each, as in Strands itself. */
export async function withInterrupts<Result>(
  turn: Turn,
  context: ToolContext,
  work: (interrupt: ToolContext['interrupt']) => Promise<Result>,
): Promise<Result> {
  const raised = turn.checkpoint.get<Interrupt[]>(RAISED) ?? [];
  const responses = new Map<string, JSONValue>();
  for (const each of raised) responses.set(each.name, await responseTo(turn, each));
  for (;;) {
    try {
      return await work((params) =>
        responses.has(params.name) ? (responses.get(params.name) as never) : context.interrupt(params),
      );
    } catch (error) {
      // Strands does not export the class.
      const { name, interrupts: [next] = [] } = Object(error) as { name?: string; interrupts?: Interrupt[] };
      if (name !== 'InterruptError' || !next) throw error;
      raised.push({ id: next.id, name: next.name, reason: next.reason });
      await turn.checkpoint.set(RAISED, raised);
      responses.set(next.name, await responseTo(turn, next));
    }
  }
}

/** Those of hooks, interventions and middleware end the invocation. It resumes once the caller has answered each. */
export function askAboutInterrupts(agent: Agent): void {
  const ask = async (event: AfterInvocationEvent): Promise<void> => {
    const run = currentRun();
    if (!run || event.agent !== agent || event.resume !== undefined) return;
    const turn = currentTurn();
    const { activated, interrupts } = agent.takeSnapshot({ include: ['interrupts'] }).data
      .interrupts as unknown as { activated: boolean; interrupts: Record<string, Interrupt> };
    const open = Object.values(interrupts).filter(({ response }) => response === undefined);
    if (!activated || open.length === 0 || turn.signal.aborted) return;
    if (agent === run.agent) await run.state.save('interrupt');
    const responses = [];
    for (const interrupt of open) {
      const response = await run.bridge.guard(() => responseTo(turn, interrupt));
      responses.push({ interruptResponse: { interruptId: interrupt.id, response } });
    }
    event.resume = responses;
  };
  agent.addHook(AfterInvocationEvent, ask, { order: Infinity });
}
