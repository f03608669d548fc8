import type { EncodedPart, Json } from '../../core/content.ts';
import type { ToolOutcome } from '../../core/contracts/agent-access.ts';
import type { MediaBlock, ModelMessage, ModelReply, TextBlock, Usage } from '../../core/contracts/model.ts';
import type { ApprovalDecision } from '../../core/contracts/steps.ts';
import type { TurnEnded, Wait } from '../../core/errors.ts';
import type { ResultState } from '../../core/task-state.ts';
import type { DownstreamUsage } from '../../core/usage.ts';

export interface SavedMedia extends Omit<MediaBlock, 'bytes'> {
  file: string;
  size: number;
  /** The start of a text file, which stands in for it if it must be left out. */
  preview?: string;
}

export interface SavedMessage extends ModelMessage<SavedMedia> {
  /** The model wrote this reply, so it has accepted everything before it. */
  accepted?: true;
  /** On the messages of an `execute`: the turn that began their exchange. */
  origin?: string;
  /** It is that turn's message. */
  opens?: true;
}

export interface Outcome {
  state: Exclude<ResultState, 'canceled'>;
  answer: EncodedPart[];
  /** The question, or the reason. */
  message?: EncodedPart[];
  usage?: Usage;
  downstream?: DownstreamUsage;
  toolCalls?: ListedCall[];
}

/** A tool call, for the result of `invoke`. It has no `outcome` until it has ended. */
export interface ListedCall {
  id: string;
  name: string;
  input: Json;
  outcome?: ToolOutcome;
  text?: string;
}

/** What the model is told of a call, and what `turn.callTool` gives besides. */
export interface CallResult {
  isError: boolean;
  content: (TextBlock | SavedMedia)[];
  outcome?: ToolOutcome;
  value?: Json;
  details?: Json;
  /** The call failed or rejected its task. */
  ending?: Pick<Outcome, 'message'> & { state: TurnEnded['state'] };
}

/** How a tool ended, kept while `afterTool` waits for the caller so that the tool does not run again. */
export interface HeldResult {
  result?: Json;
  error?: string;
  shown: (TextBlock | SavedMedia)[];
}

/** The question of a `turn.ask` or `turn.approve`. */
export interface Asked {
  /** Of the journal's entry for the answer. */
  key: string;
  /** The keys of its own entry and of the steps around it. */
  path: string[];
  approval?: { id: string; tool: string; input: Json };
  /** How many entries the journal had at the pause. */
  entries?: number;
  /** The turn whose message answers it. */
  answeredIn?: string;
}

/** An approval that a call has asked of a group. */
export interface AskedApproval {
  id: string;
  approvedBy: string;
  requestedAt: number;
  until: number;
}

/** The business key of a call whose tool has `onceBy`. */
export interface OnceKey {
  /** Hashes: of the server, the tool and the key; and of those, the caller and the input. */
  key: string;
  request: string;
  /** Names the call in the key's marker, which outlives its task. */
  holder: string;
  seconds: number;
  /** A crash cut one of its runs short, which may have taken effect. */
  cutShort?: true;
}

/** A tool call, or the one run of `execute`. */
export interface Call {
  id: string;
  /** The model's own id for it. */
  blockId: string;
  name: string;
  input: Json;
  /** What the tool's schema made of the input, where that differs and must not change. */
  validated?: Json;
  status: 'new' | 'started' | 'paused' | 'done';
  checkpoint: Record<string, Json>;
  pause?: { kind: 'approval' | 'input' | 'auth'; parts: EncodedPart[] };
  approved?: boolean;
  /** Set while someone else is asked, and then their approval. 0.1.0 knows neither, and so asks the caller. */
  approval?: AskedApproval;
  decision?: ApprovalDecision;
  once?: OnceKey;
  resumed?: boolean;
  /** Which code asked the latest question. Absent where the tool itself did. */
  pausedIn?: Stage;
  held?: HeldResult;
  /** The input did not fit the tool's schema. */
  invalid?: true;
  /** Its latest question, unless that came from `askForInput`. */
  asked?: Asked;
  /** The turn whose message it still sees, once it has waited or `asked`. That message is in its journal. */
  origin?: string;
  /** Set while a tool call waits. */
  wait?: Wait;
  /** How much of `turn.addUsage` has been counted since its message came. */
  usage?: Usage;
  /** The durable remote tasks that it waits for, each with its client's name, so that a cancel can reach them. */
  remoteTasks?: Record<string, string>;
  /** The message of `origin` answers a request for credentials. */
  isSecret?: true;
  /** The calls that it makes with `turn.callTool`, by id, until its journal has their results. */
  inner?: Record<string, Call>;
  /** Only such a call has this and the next three. Its result so far. */
  result?: CallResult;
  details?: Json;
  /** The latest turn whose message it has taken as an answer. */
  answeredIn?: string;
  /** It has been left for a fresh invocation once. */
  deferred?: true;
  /** These two are set only where the host observes calls: how it has ended, and what the task's log has of it. */
  outcome?: ToolOutcome;
  observed?: 'started' | 'ended';
}

/** The pieces of users' code that can pause a task: around a model call, and then of a tool call. */
export type Stage =
  | 'load'
  | 'beforeModel'
  | 'afterModel'
  | 'needsApproval'
  | 'beforeTool'
  | 'run'
  | 'afterTool';

/** What the model hooks and tool sets of a task keep, as a call does. */
export interface HookState {
  checkpoint: Record<string, Json>;
  /** Set while one of them waits for the caller. */
  asking?: { stage: Stage; isSecret: boolean };
  /** The one whose question this turn's message answers. */
  pausedIn?: Stage;
  /** A reply with tool calls that `afterModel` has yet to let through. */
  reply?: ModelReply;
}

export interface TurnCheckpoint {
  id: string;
  taskId: string;
  /** Moved on by any time in which no runner had the turn, so that the time limit counts only work. */
  startedAt: number;
  savedAt?: number;
  /** Where this turn's exchange starts in the history. */
  firstMessage: number;
  /** The text of the finished steps. */
  answer: string;
  steps: number;
  corrections: number;
  /** How long the current model call has waited for its quota, on all runners. */
  throttledMs?: number;
  usage: Usage;
  downstream?: DownstreamUsage;
  /** The current step's calls. Their results are in the history's last message. */
  calls: Call[];
  /** The step whose calls were left for a fresh invocation. */
  deferredStep?: number;
  hooks?: HookState;
  /** The message answers a request for credentials, so no model may see it. */
  isSecret?: true;
  /** Only where the channel lists them. */
  toolCalls?: ListedCall[];
  /** For the caller, when the turn ends. */
  notes?: string[];
  /** Set by a call that ends the turn, until the other calls of its step have finished. */
  ending?: Outcome;
  outcome?: Outcome;
}

/** A turn that waits, set aside so that others can use the session. */
export interface SleepingTurn extends TurnCheckpoint {
  until: number;
  expiresAt: number;
  /** For a sub-agent, the task of the turn that called it. */
  parentTaskId?: string;
}

export interface KeptCalls {
  taskId: string;
  /** The turn that paused. 0.1.0 names none. */
  turnId?: string;
  calls: Call[];
  expiresAt: number;
}

interface KeptHooks extends HookState, Omit<KeptCalls, 'calls'> {}

export interface SessionData {
  messages: SavedMessage[];
  /** Of the turns that have left `messages`. */
  summary?: string;
  /** No model has accepted a request with this summary yet. */
  isSummaryNew?: true;
  /** The text of those that it does not cover yet. */
  unsummarized?: string;
  state: Record<string, Json>;
  /** The latest turn. */
  turn?: TurnCheckpoint;
  sleeping?: SleepingTurn[];
  paused: KeptCalls[];
  pausedHooks?: KeptHooks[];
  /** Of turns that never ended. A cancel's wake-up may come after the next turn, and needs their checkpoints. */
  abandoned?: (KeptCalls & Pick<Outcome, 'usage' | 'downstream'>)[];
  workspaceKeptAt?: number;
}

/** Leaves out the usage of a turn that has used nothing. */
export function spentIn({ usage, downstream }: Pick<Outcome, 'usage' | 'downstream'> = {}): Pick<
  Outcome,
  'usage' | 'downstream'
> {
  return { usage: Object.values(usage ?? {}).some(Boolean) ? usage : undefined, downstream };
}

export function textAnswer(text: string): Outcome['answer'] {
  return text ? [{ text, mediaType: 'text/plain' }] : [];
}
