import { checkParts, type Content, copyJson, encodePart, type Json, type Part } from '../core/content.ts';
import type { ArtifactUpdate, SavedValues, Turn } from '../core/contracts/turn.ts';
import type { Workspace } from '../core/contracts/workspace.ts';
import { TurnEnded, willResume } from '../core/errors.ts';
import { idOf } from '../core/keys.ts';
import type { OptionNames } from '../core/known-options.ts';
import { MAX_SAVED_VALUES_CHARACTERS, MAX_STATUS_BYTES } from '../core/limits.ts';
import { mayBeIgnored } from '../core/promises.ts';
import { log } from '../telemetry/log.ts';
import { warnOfUnknownFields } from '../telemetry/unknown-fields.ts';
import type { Call } from './session/session-data.ts';
import { INTERNALS, type TurnInternals } from './turn-internals.ts';
import type { TurnRun } from './turn-run.ts';

export interface CallScope {
  call: Pick<Call, 'id' | 'checkpoint' | 'resumed'>;
  signal: AbortSignal;
  /** Where several pieces of code share the turn, and each has its own answer. */
  resumed?: () => boolean;
  resumable?: boolean;
  write?: (text: string) => void;
  show?: (part: Part) => void;
}

const ARTIFACT_FIELDS: OptionNames<ArtifactUpdate> = {
  parts: true,
  artifactId: true,
  append: true,
  lastChunk: true,
  name: true,
  description: true,
  metadata: true,
  extensions: true,
};

/** The first pause, rejection or failure that was asked for on each turn. */
const endings = new WeakMap<Turn, TurnEnded>();
/** By the call's checkpoint, since a call's hooks may get a turn of their own. */
const publishedCounts = new WeakMap<object, number>();

const refuseWorkspace = (): Promise<never> =>
  Promise.reject(new Error('This server has no workspace. Remove `workspace: false` from its stack.'));
const NO_WORKSPACE: Workspace = {
  read: refuseWorkspace,
  write: refuseWorkspace,
  list: refuseWorkspace,
  remove: refuseWorkspace,
};

function statusParts(content: Content): Part[] {
  const parts = checkParts(content);
  if (Buffer.byteLength(JSON.stringify(parts.map(encodePart))) > MAX_STATUS_BYTES) {
    throw new RangeError(
      `A status message holds at most ${MAX_STATUS_BYTES} bytes. Publish an artifact instead.`,
    );
  }
  return parts;
}

function savedValues(values: Record<string, Json>, run: TurnRun, signal: AbortSignal): SavedValues {
  return {
    get: <Value>(key: string) => (Object.hasOwn(values, key) ? (copyJson(values[key]) as Value) : undefined),
    set: (key, value) =>
      mayBeIgnored(async () => {
        signal.throwIfAborted();
        const before = JSON.stringify(values[key]);
        if (value === undefined) delete values[key];
        else if (JSON.stringify({ ...values, [key]: value }).length > MAX_SAVED_VALUES_CHARACTERS) {
          throw new RangeError(
            `Saved values hold at most ${MAX_SAVED_VALUES_CHARACTERS} characters. Use the workspace.`,
          );
        } else {
          // A plain assignment would drop the key `__proto__`.
          Object.defineProperty(values, key, {
            value: copyJson(value),
            enumerable: true,
            configurable: true,
            writable: true,
          });
        }
        const changed = JSON.stringify(values[key]) !== before;
        await run.session.save();
        if (changed) run.noteAdvance();
      }),
  };
}

/** Runs users' code. If that paused or ended its task, this throws so too, even if the code caught it. */
export async function heedEnding<Result>(turn: Turn, work: () => Result): Promise<Awaited<Result>> {
  const caught = (): TurnEnded | undefined => {
    const ending = endings.get(turn);
    if (ending)
      log.warn(
        `Code caught what makes its task ${ending.state}, and ran on. The task is still ${ending.state}.`,
      );
    return ending;
  };
  let result: Awaited<Result>;
  try {
    result = await work();
  } catch (error) {
    throw error === endings.get(turn) || willResume(error) ? error : (caught() ?? error);
  }
  const ending = caught();
  if (ending) throw ending;
  return result;
}

/** The `turn` that one tool call, hook or `execute` is given. */
export function createTurn(
  run: TurnRun,
  { call, signal, resumed, resumable = false, write, show }: CallScope,
): Turn {
  const { request, channel, instance } = run;
  const { id: _, ...incoming } = request;
  const end =
    (state: TurnEnded['state']) =>
    (content: Content): never => {
      const ending = new TurnEnded(state, statusParts(content));
      if (!endings.has(turn)) endings.set(turn, ending);
      throw ending;
    };
  const only = (what: string) => (): never => {
    throw new TypeError(what);
  };
  const nextArtifactId = (): string => {
    const count = publishedCounts.get(call.checkpoint) ?? 0;
    publishedCounts.set(call.checkpoint, count + 1);
    return idOf(request.id, call.id, count);
  };

  const publish = async (update: ArtifactUpdate): Promise<string> => {
    signal.throwIfAborted();
    const { parts, append = false, lastChunk = true, name, description, metadata, extensions } = update;
    warnOfUnknownFields('turn.publish', update, ARTIFACT_FIELDS);
    if (
      [update.artifactId, name, description].some((value) => value !== undefined && typeof value !== 'string')
    ) {
      throw new TypeError("An artifact's artifactId, name and description are strings.");
    }
    if (append && !update.artifactId)
      throw new TypeError('To append, give the artifactId that publish returned.');
    if (update.artifactId?.startsWith('answer-'))
      throw new TypeError("Artifact ids that start with 'answer-' are reserved.");
    const artifactId = update.artifactId || nextArtifactId();
    const fields = copyJson({ name, description, metadata, extensions });
    await channel.artifact({ artifactId, ...fields, parts: checkParts(parts) }, { append, lastChunk });
    return artifactId;
  };

  const internals: TurnInternals = {
    get model() {
      return instance.behavior.execute ? undefined : instance.model;
    },
    tools: instance.tools,
    hooks: instance.behavior.hooks,
    limits: instance.limits,
    outbound: run.outbound,
    run,
    resumable,
  };

  const turn: Turn & { [INTERNALS]: TurnInternals } = {
    ...incoming,
    [INTERNALS]: internals,
    callId: call.id,
    get resumed() {
      return resumed?.() ?? call.resumed ?? false;
    },
    signal,
    get workspace() {
      return run.workspace() ?? NO_WORKSPACE;
    },
    state: savedValues(run.session.data.state, run, signal),
    checkpoint: savedValues(call.checkpoint, run, signal),
    progress: (content) =>
      mayBeIgnored(async () => {
        signal.throwIfAborted();
        await channel.progress(statusParts(content));
      }),
    publish: (update) => mayBeIgnored(() => publish(update)),
    write: write ?? only('turn.write is for execute. A tool returns its result, or calls turn.progress.'),
    show: show ?? only('turn.show is for tools. To give the caller a file, call turn.publish.'),
    askForInput: end('input-required'),
    askForCredentials: end('auth-required'),
    reject: end('rejected'),
    fail: end('failed'),
  };
  return turn;
}
