// An inspected task, for a terminal. Every value is escaped, so that none can pass for a line or a field of its own.
import { type Fields, fieldsOf, listOf, textOf } from '../../lambda/client/loose-json.ts';
import { isObject } from '../../lambda/core/json-shape.ts';
import { plainState } from '../../lambda/core/task-state.ts';
import { startOf } from '../../lambda/core/text.ts';
import { formatCaller } from '../remote/caller-name.ts';
import { visible, visibleJson, visibleWord as word } from '../visible.ts';

/** A line, and those that belong under it. */
type Block = [head: string, ...details: string[]];
type Moment = { at: unknown; block: Block };

const VALUE_LENGTH = 400;
const ERROR_LENGTH = 2000;
const STACK_FRAMES = 5;
const TRY_CAUSES: Record<string, string> = {
  message: 'starts',
  wait: 'goes on after a wait',
  interruption: 'starts again after an interruption',
};

export function stateWord(state: unknown): string {
  return word(plainState(textOf(state)));
}

export function formatTask(task: Fields): string {
  const status = fieldsOf(task.status);
  const lastError = objectsIn(task.errors).at(-1);
  const fields = {
    Cause:
      status.state === 'TASK_STATE_FAILED' && lastError && errorLines(lastError).join(`\n${' '.repeat(11)}`),
    Status: status.message !== undefined && contentOf(status.message),
    Caller: formatCaller(task.caller),
    Context: word(task.contextId),
    Created: word(task.createdAt),
    Waits: task.waitsUntil !== undefined && `until ${word(task.waitsUntil)} at the latest`,
    Expires: word(task.expiresAt),
  };
  const head = Object.entries(fields).flatMap(([name, text]) => (text ? `  ${name.padEnd(9)}${text}` : []));
  const said = (message: Fields): Block => [
    `${message.role === 'ROLE_USER' ? 'Caller' : 'Agent '}  ${contentOf(message)}`,
  ];
  return [
    [`Task ${word(task.id)}: ${stateWord(status.state)}`, ...head].join('\n'),
    ...section('Messages', objectsIn(task.history).map(said)),
    ...section('Timeline', timelineOf(task, status)),
    ...section('Steps', objectsIn(task.steps).map(stepBlock)),
    ...section(
      'Artifacts',
      objectsIn(task.artifacts).map((artifact) => [
        `${word(artifact.name ?? artifact.artifactId)}  ${contentOf(artifact)}`,
      ]),
    ),
  ].join('\n\n');
}

function timelineOf(task: Fields, status: Fields): Block[] {
  // Within one millisecond, this is the order in which they happen.
  const moments: Moment[] = [
    ...objectsIn(task.tries).map(({ turn, startedAt, after }): Moment => {
      const cause = TRY_CAUSES[textOf(after)] ?? `starts after ${word(after)}`;
      return { at: startedAt, block: [`Turn ${word(turn)} ${cause}`] };
    }),
    ...objectsIn(task.modelCalls).map((call) => ({ at: call.endedAt, block: modelBlock(call) })),
    ...objectsIn(task.approvals).flatMap(approvalMoments),
    ...objectsIn(task.toolCalls).map((call) => ({
      at: call.startedAt ?? call.endedAt ?? status.timestamp,
      block: toolBlock(call),
    })),
    ...objectsIn(task.errors).map((error): Moment => ({
      at: error.at,
      block: [`Error${byAgent(error)}`, ...errorLines(error), ...framesOf(error)],
    })),
    { at: status.timestamp, block: [`The task is ${stateWord(status.state)}`] },
  ];
  const timeOf = ({ at }: Moment): number => Date.parse(textOf(at)) || 0;
  return moments
    .sort((a, b) => timeOf(a) - timeOf(b))
    .map(({ at, block: [head, ...details] }) => [`${word(at)}  ${head}`, ...details]);
}

function modelBlock(call: Fields): Block {
  const { inputTokens, outputTokens } = fieldsOf(call.usage);
  const facts = [
    `${word(call.milliseconds)} ms`,
    call.usage !== undefined && `${word(inputTokens)} tokens in, ${word(outputTokens)} out`,
    call.stopReason !== undefined && word(call.stopReason),
  ];
  const head = `Model ${word(call.model)}${byAgent(call)}: ${facts.filter(Boolean).join(', ')}`;
  return [head, ...details(call, 'reply')];
}

function toolBlock(call: Fields): Block {
  const took = Date.parse(textOf(call.endedAt)) - Date.parse(textOf(call.startedAt));
  const outcome = call.outcome === undefined ? 'has not ended' : word(call.outcome);
  const head = `Tool ${word(call.tool)}${byAgent(call)}: ${outcome}${took >= 0 ? `, ${took} ms` : ''}`;
  return [head, ...details(call, 'input', 'result')];
}

function approvalMoments(approval: Fields): Moment[] {
  const { id, tool, state, approvedBy, requestedAt, decidedAt, decidedBy } = approval;
  const name = `Approval of ${word(tool)}${byAgent(approval)}`;
  const asked = `${name}: asked of ${approvedBy === undefined ? 'the caller' : word(approvedBy)} as ${word(id)}`;
  const outcome = word(state) + (decidedBy === undefined ? '' : ` by ${word(decidedBy)}`);
  if (decidedAt === undefined)
    return [{ at: requestedAt, block: [`${asked}, ${outcome}`, ...details(approval, 'input', 'reason')] }];
  return [
    { at: requestedAt, block: [asked, ...details(approval, 'input')] },
    { at: decidedAt, block: [`${name}: ${outcome}`, ...details(approval, 'reason')] },
  ];
}

function stepBlock(step: Fields): Block {
  const { kind, name, tool, parent, state } = step;
  const place =
    (parent === undefined ? '' : ` in ${word(parent)}`) + (tool === undefined ? '' : ` of ${word(tool)}`);
  return [`${word(kind)} ${word(name)}${place}: ${word(state)}`, ...details(step, 'result')];
}

/** Those of the members that are there, and any error. */
function details(item: Fields, ...names: string[]): string[] {
  const values = names.flatMap((name) =>
    item[name] === undefined ? [] : `${name.padEnd(7)}${json(item[name])}`,
  );
  if (item.error === undefined) return values;
  return [...values, ...errorLines(item.error).map((line, depth) => (depth ? '' : 'error').padEnd(7) + line)];
}

/** An error and then each of its causes. */
function errorLines(error: unknown): string[] {
  if (!isObject(error) || typeof error.message !== 'string') return [json(error)];
  const { name = 'Error', code, message, cause } = error;
  const own = `${word(name)}${code === undefined ? '' : ` (${word(code)})`}: ${cut(message, ERROR_LENGTH)}`;
  if (cause === undefined) return [own];
  const [next, ...rest] = errorLines(cause);
  return [own, `caused by ${next}`, ...rest];
}

function framesOf({ stack }: Fields): string[] {
  const frames = textOf(stack).match(/^ +at .*/gm) ?? [];
  return frames.slice(0, STACK_FRAMES).map((frame) => `  ${cut(frame.trim(), VALUE_LENGTH)}`);
}

function contentOf(holder: unknown): string {
  const parts = objectsIn(fieldsOf(holder).parts).map(({ text, data, filename, url }) =>
    (text ?? data) === undefined ? `file ${json(filename ?? url ?? '')}` : json(text ?? data),
  );
  return parts.join(' ');
}

function section(title: string, blocks: Block[]): string[] {
  const lines = blocks.flatMap(([head, ...rest]) => [`  ${head}`, ...rest.map((line) => `      ${line}`)]);
  return lines.length > 0 ? [[title, ...lines].join('\n')] : [];
}

const objectsIn = (list: unknown): Fields[] => listOf(list).filter(isObject);
const byAgent = ({ agent }: Fields): string => (agent === undefined ? '' : ` in ${word(agent)}`);
const json = (value: unknown): string => cut(visibleJson(value, 0), VALUE_LENGTH);

function cut(text: string, length: number): string {
  const start = startOf(text, length);
  const left = text.length - start.length;
  return visible(start) + (left > 0 ? `… (${left} more characters with --json)` : '');
}
