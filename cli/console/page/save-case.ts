// The conversation as a file for `a2a-cdk eval`.
import { Document, type YAMLMap } from 'yaml';
import type { WireMessage, WirePart, WireTask } from '../../../lambda/core/wire.ts';
import { isTurnRecorded, toolCallsOfTurn } from '../../tool-calls.ts';
import { visibleJson } from '../../visible.ts';
import type { Inspection } from '../replies.ts';
import { Refusal } from './client.ts';
import { approvalsIn, type Conversation, isAnswer, isProse, isRunning } from './conversation.ts';
import type { DevApi } from './dev-api.ts';
import { clip } from './format.ts';
import { download } from './content/parts.ts';

const NAME_CHARACTERS = 60;
const QUOTED_CHARACTERS = 500;

interface SavedTurn {
  send?: string | WirePart[];
  approve?: (boolean | null)[];
  newTask?: true;
  expect: { state: string; text?: string; tools?: string[] };
  modelSaid?: string;
}

const onlyText = (parts: WirePart[]): string | undefined =>
  parts.length > 0 && parts.every(isProse) ? parts.map(({ text }) => text).join('') : undefined;

/** An approval's id differs on every run, so a decision is saved by its place. */
function actionOf({ parts }: WireMessage, question: WireMessage | undefined): Partial<SavedTurn> {
  const [decisions, asked] = [approvalsIn(...parts), approvalsIn(...(question?.parts ?? []))];
  if (decisions.length > 0 && asked.length > 0)
    return { approve: asked.map(({ id }) => decisions.find((each) => each.id === id)?.approved ?? null) };
  return { send: (parts.length === 1 && onlyText(parts)) || parts.map(({ metadata: _, ...part }) => part) };
}

function toolsOf(inspection: Inspection, turn: number): string[] | undefined {
  if (!isTurnRecorded(inspection, turn)) return undefined;
  return [...new Set(toolCallsOfTurn(inspection, turn).map(({ tool }) => tool))];
}

function turnsOf(task: WireTask, inspection: Inspection): SavedTurn[] {
  const { history = [], artifacts = [], metadata } = task;
  const sent = history.filter(({ role }) => role === 'ROLE_USER');
  const answer = onlyText(artifacts.findLast(isAnswer)?.parts ?? []);
  return sent.flatMap((message, index) => {
    const state = inspection.states[index];
    // A run would not cancel it.
    if (!state || state === 'canceled') return [];
    const said = state === 'completed' ? answer : undefined;
    const byModel = Boolean(metadata?.usage ?? metadata?.downstreamUsage);
    const expect = {
      state,
      // What follows an approver's decision is no part of the turn that a run sees.
      tools: state === 'auth-required' ? undefined : toolsOf(inspection, index + 1),
      text: byModel ? undefined : said,
    };
    return {
      ...actionOf(message, history[history.indexOf(message) - 1]),
      expect,
      modelSaid: byModel ? said : undefined,
    };
  });
}

/** A model words its answer anew each time, so that is left as a comment for the user to choose from. */
function toYaml(name: string, turns: SavedTurn[]): string {
  const saved = turns.map(({ modelSaid: _, expect, ...action }) => ({ ...action, expect }));
  const document = new Document(
    { version: 1, cases: [{ name, turns: saved }] },
    { aliasDuplicateObjects: false },
  );
  for (const [index, { modelSaid }] of turns.entries()) {
    const expected = document.getIn(['cases', 0, 'turns', index, 'expect']) as YAMLMap;
    if (modelSaid)
      expected.comment = ` The model answered: ${visibleJson(clip(modelSaid, QUOTED_CHARACTERS), 0)}`;
  }
  return document.toString({ lineWidth: 0 });
}

export async function saveCase({ exchanges, tasks }: Conversation, api: DevApi): Promise<void> {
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
      : turnsOf(exchange, await api.inspect(exchange.id));
    if (own[0] && turns.at(-1)?.expect.state.endsWith('-required')) own[0].newTask = true;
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
