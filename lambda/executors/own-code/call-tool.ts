// `turn.callTool`. The call has a record in the session while it is under way, as in the model loop, and runs by the
// same rules. A step around it then keeps its result, so that the session does not grow with the calls.
import { decodePart } from '../../core/content.ts';
import type { CallToolOptions, ToolResult } from '../../core/contracts/agent-access.ts';
import type { Tool } from '../../core/contracts/tool.ts';
import { misuse, TurnEnded, TurnStopped } from '../../core/errors.ts';
import { keyOf } from '../../core/keys.ts';
import { type OptionNames, unknownOptionIn } from '../../core/known-options.ts';
import { loadMedia } from '../../models/load-media.ts';
import { Question, questionOf } from '../../turn/pauses.ts';
import type { Call, CallResult } from '../../turn/session/session-data.ts';
import type { DurableCall } from '../../turn/steps/durable-call.ts';
import { MAX_NAME_CHARACTERS } from '../../turn/steps/limits.ts';
import { step } from '../../turn/steps/step.ts';
import { waitAsPartOf } from '../../turn/steps/waits.ts';
import { callJournal, endWithoutRunning } from '../model-loop/tool-calls/call-journal.ts';
import { jsonOf } from '../model-loop/tool-calls/input.ts';
import { listInnerCall } from '../model-loop/tool-calls/listed-calls.ts';
import { observeEnds, observeStarts } from '../model-loop/tool-calls/observe.ts';
import { failedResult, NOT_RUN } from '../model-loop/tool-calls/results.ts';
import { runCall } from '../model-loop/tool-calls/running-call.ts';
import { applyAnswer, isTooLongForNow, prepare } from '../model-loop/tool-calls/tool-calls.ts';
import { type Transcript, transcriptOf } from './transcript.ts';

const OPTIONS: OptionNames<CallToolOptions> = { id: true, details: true, needsApproval: true };
/** Leaves room in a step's result for the text. */
const MAX_VALUE_BYTES = 3_000_000;
const MAX_DEPTH = 8;

/** How many calls of this kind are around each running one. */
const depths = new WeakMap<object, number>();

interface ToolCallRequest extends CallToolOptions {
  name: string;
  input: unknown;
  find(): Promise<Tool | undefined>;
}

export function checkToolCall(tool: string | Tool, options: CallToolOptions): void {
  const problem = unknownOptionIn('turn.callTool', options, OPTIONS);
  if (problem) throw misuse(new TypeError(problem));
  if (typeof tool === 'string') return;
  if (typeof tool !== 'object' || !tool)
    throw misuse(new TypeError("turn.callTool takes a tool's name, or a tool, first."));
  if (typeof tool.name !== 'string' || typeof tool.run !== 'function' || !tool.input?.['~standard'])
    throw misuse(
      new TypeError('A tool for turn.callTool needs a name, an input schema and run. Make it with tool().'),
    );
  if (tool.cloneForContext)
    throw misuse(new TypeError(`Put ${tool.name} in the agent's tools, and give turn.callTool its name.`));
}

export async function callTool(parent: DurableCall, request: ToolCallRequest): Promise<ToolResult> {
  const { run } = parent;
  if ((depths.get(parent.call) ?? 0) >= MAX_DEPTH)
    throw misuse(new RangeError(`Calls of turn.callTool nest at most ${MAX_DEPTH} deep.`));
  const transcript = transcriptOf(parent);
  const input = jsonOf(request.input);
  const said = transcript?.takeText() ?? '';
  // A model can invent any name.
  const name = request.name.slice(0, MAX_NAME_CHARACTERS) || 'unnamed';
  const work = async ({ idempotencyKey: id }: { idempotencyKey: string }): Promise<object> => {
    const call = parent.call.inner?.[id] ?? open(parent, { name: request.name, input }, id, transcript, said);
    depths.set(call, (depths.get(parent.call) ?? 0) + 1);
    await advance(parent, call, request);
    if (run.host.observe) await observeEnds(run, [call]);
    const { value, details, ...result } = call.result!;
    const fits = Buffer.byteLength(JSON.stringify([value, details])) <= MAX_VALUE_BYTES;
    return { id, endedIn: run.request.id, ...result, ...(fits && { value, details }) };
  };
  const saved = await step(parent, name, work, { idempotent: true }, { id: request.id ?? '' });
  const { id, endedIn, ...result } = saved as CallResult & { id: string; endedIn: string };
  const { outcome = 'failed', content, value, details, ending } = result;
  delete parent.call.inner?.[id];
  if (endedIn === run.request.id) listInnerCall(run, { id, name: request.name, input }, result);
  if (ending)
    throw parent.activity.haltWith(new TurnEnded(ending.state, (ending.message ?? []).map(decodePart)));

  const [told] = await loadMedia(run.session, [{ role: 'user', content }]);
  const [first, ...shown] = told!.content as ToolResult['shown'];
  const kept = { ...(value !== undefined && { value }), ...(details !== undefined && { details }) };
  return { outcome, text: first?.type === 'text' ? first.text : '', shown, ...kept };
}

function open(
  parent: DurableCall,
  { name, input }: Pick<Call, 'name' | 'input'>,
  id: string,
  transcript: Transcript | undefined,
  said: string,
): Call {
  const call: Call = {
    id,
    blockId: `call_${keyOf(id).slice(0, 24)}`,
    name,
    input,
    status: 'new',
    checkpoint: {},
    result: failedResult(NOT_RUN, 'not-run'),
  };
  transcript?.addCall(call, said);
  return ((parent.call.inner ??= {})[id] = call);
}

async function advance(parent: DurableCall, call: Call, request: ToolCallRequest): Promise<void> {
  const { run } = parent;
  // The turn before came as far as this call's question.
  if (call.answeredIn === run.request.id) parent.output.passQuestion(parent.activity.scope);
  while (call.status !== 'done') {
    if (call.status === 'paused') await takeAnswer(parent, call);
    else {
      if (call.wait) await waitAsPartOf(parent, call.wait, parent.signal);
      await attempt(parent, call, request);
    }
  }
}

async function attempt(parent: DurableCall, call: Call, request: ToolCallRequest): Promise<void> {
  const { run } = parent;
  const prepared = await prepare(run, call, await request.find(), () => request.needsApproval?.());
  if (!prepared) return;
  if (!('tool' in prepared)) return endWithoutRunning(run, call, prepared);
  parent.throwIfStopped(parent.activity.scope);
  // Only once, so that a call too long for any invocation still starts.
  if (parent.resumable && !call.deferred && isTooLongForNow(run, [prepared])) {
    call.deferred = true;
    throw new TurnStopped('handover');
  }
  if (run.host.observe) await observeStarts(run, [call]);
  await callJournal(run).start([call]);
  run.signal.throwIfAborted();
  await runCall(run, call, prepared.tool, prepared.input, {
    signal: parent.signal,
    details: () => jsonOf(request.details?.()) ?? undefined,
  });
}

/** Asks the call's question as the parent's own, so that the parent keeps its message and its other work ends first. */
async function takeAnswer(parent: DurableCall, call: Call): Promise<void> {
  const { run, activity, output } = parent;
  const { scope } = activity;
  const { asked } = parent.call;
  const key = keyOf('inner', call.id);
  if (asked?.key === key && asked.answeredIn === run.request.id && call.answeredIn !== run.request.id) {
    call.answeredIn = run.request.id;
    const applying = applyAnswer(run, call);
    // A question that is still open keeps its place ahead of those beside it, so nothing is awaited for it.
    if (!call.pause) return applying.then(() => output.passQuestion(scope));
  }
  parent.throwIfStopped(scope);
  const { state, message = [] } = questionOf([call]);
  const path = scope.chain.flatMap((each) => each.key ?? []);
  const question = new Question(message.map(decodePart), { key, path }, state as TurnEnded['state']);
  await activity.pend(question, Infinity, parent.signal);
}
