// The conversation as a file for `a2a-cdk eval`.
import { Document, type YAMLMap } from 'yaml';
import type { WireMessage, WirePart, WireTask } from '../../../lambda/core/wire.ts';
import { clip } from '../../clip.ts';
import { approvalsIn } from '../../listed-approvals.ts';
import { isTurnRecorded, toolCallsOfTurn } from '../../tool-calls.ts';
import { visibleJson } from '../../visible.ts';
import type { Inspection } from '../replies.ts';
import { type Client, Refusal } from './client.ts';
import { type Conversation, isAnswer, isProse, isRunning } from './conversation.ts';
import type { DevApi } from './dev-api.ts';
import { download } from './content/parts.ts';

const NAME_CHARACTERS = 60;
const QUOTED_CHARACTERS = 500;

interface SavedTurn {
  send?: string | WirePart[];
  approve?: (boolean | null)[];
  newTask?: true;
  expect: { state: string; text?: string; tools?: string[] };
  /** What the user should know, as comments. */
  notes?: string[];
  startedAt?: string;
}

const CREDENTIAL = {
  send: 'THE CREDENTIAL',
  note: 'What was sent here may be a secret, so it is not saved.',
};
const WAITED = 'This turn slept or waited. A run skips and delivers nothing, so it may time out.';
const MOVED =
  'This answer came after a later task began. A run cannot return to a task, so it answers first.';

const onlyText = ([first, ...rest]: WirePart[]): string | undefined =>
  first && isProse(first) && rest.length === 0 ? first.text : undefined;

/** An approval's id differs on every run, so a decision is saved by its place. */
function actionOf({ parts }: WireMessage, question: WireMessage | undefined): Partial<SavedTurn> {
  const [decisions, asked] = [approvalsIn(...parts), approvalsIn(...(question?.parts ?? []))];
  if (decisions.length > 0 && asked.length > 0)
    return { approve: asked.map(({ id }) => decisions.find((each) => each.id === id)?.approved ?? null) };
  return { send: onlyText(parts) || parts.map(({ metadata: _, ...part }) => part) };
}

function toolsOf(inspection: Inspection, turn: number): string[] | undefined {
  if (!isTurnRecorded(inspection, turn)) return undefined;
  return [...new Set(toolCallsOfTurn(inspection, turn).map(({ tool }) => tool))];
}

function turnsOf({ history = [], artifacts = [], metadata }: WireTask, inspection: Inspection): SavedTurn[] {
  const { states, tries } = inspection;
  const sent = history.filter(({ role }) => role === 'ROLE_USER');
  const byModel = Boolean(metadata?.usage ?? metadata?.downstreamUsage);
  return sent.flatMap((message, index) => {
    const state = states[index];
    const isSecret = states[index - 1] === 'auth-required';
    const action = isSecret
      ? { send: CREDENTIAL.send }
      : actionOf(message, history[history.indexOf(message) - 1]);
    // A run would neither cancel a turn, nor repeat a decision that came too late.
    if (!state || state === 'canceled' || action.approve?.every((each) => each === null)) return [];
    const said = state === 'completed' ? onlyText(artifacts.findLast(isAnswer)?.parts ?? []) : undefined;
    // What follows an approver's decision is no part of the turn that a run sees.
    const isSeenWhole = state !== 'auth-required';
    const notes = [
      isSecret && CREDENTIAL.note,
      isSeenWhole && tries.some(({ turn, after }) => turn === index + 1 && after === 'wait') && WAITED,
      // A model words its answer anew each time, so the user chooses what must hold of it.
      byModel && said !== undefined && `The model answered: ${visibleJson(clip(said, QUOTED_CHARACTERS), 0)}`,
    ].filter((note) => note !== false);
    const tools = isSeenWhole ? toolsOf(inspection, index + 1) : undefined;
    const startedAt = tries.find(({ turn }) => turn === index + 1)?.startedAt;
    return { ...action, expect: { state, tools, text: byModel ? undefined : said }, notes, startedAt };
  });
}

function toYaml(name: string, turns: SavedTurn[]): string {
  const saved = turns.map(({ notes: _, startedAt: __, expect, ...action }) => ({ ...action, expect }));
  const document = new Document(
    { version: 1, cases: [{ name, turns: saved }] },
    { aliasDuplicateObjects: false },
  );
  for (const [index, { notes = [] }] of turns.entries()) {
    const expected = document.getIn(['cases', 0, 'turns', index, 'expect']) as YAMLMap;
    expected.comment = notes.map((note) => ` ${note}`).join('\n') || undefined;
  }
  return document.toString({ lineWidth: 0 });
}

export async function saveCase(
  { exchanges, tasks }: Conversation,
  client: Client,
  api: DevApi,
): Promise<void> {
  if (tasks.some(isRunning))
    throw new Refusal('A task is still running. Save the case once it has ended or paused.');
  const turns: SavedTurn[] = [];
  for (const exchange of exchanges) {
    const own: SavedTurn[] = Array.isArray(exchange)
      ? [
          {
            ...actionOf(exchange[0]!, undefined),
            expect: { state: 'completed', text: onlyText(exchange[1]!.parts) },
          },
        ]
      : turnsOf(await client.getTask(exchange.id), await api.inspect(exchange.id));
    if (own[0] && turns.at(-1)?.expect.state.endsWith('-required')) own[0].newTask = true;
    const begun = own[0]?.startedAt;
    for (const { startedAt, notes } of turns) {
      if (begun && startedAt && startedAt > begun && !notes?.includes(MOVED)) notes?.push(MOVED);
    }
    turns.push(...own);
  }
  const [first] = turns;
  if (!first) throw new Refusal('This conversation has no finished turn to save.');
  const opening = typeof first.send === 'string' ? first.send : first.send?.find(isProse)?.text;
  const words = Array.from(opening?.replace(/\s+/g, ' ').trim() || 'A conversation');
  const name = words.slice(0, NAME_CHARACTERS).join('');
  const stem =
    name
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu)
      ?.join('-') ?? 'case';
  download(new Blob([toYaml(name, turns)]), `${stem}.yaml`);
}
