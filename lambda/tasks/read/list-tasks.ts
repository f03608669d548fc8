import type { Caller } from '../../core/contracts/turn.ts';
import { fromStore } from '../../core/errors.ts';
import { contextKeyOf, keyOf } from '../../core/keys.ts';
import { UnreadableRecord } from '../../core/record-format.ts';
import type { ListTasksRequest, ListTasksResponse, WireTask } from '../../core/wire.ts';
import { log } from '../../telemetry/log.ts';
import { MAX_PAGE_BYTES } from '../limits.ts';
import { MissingEntry } from '../log/log-records.ts';
import { ownerKeyOf } from '../log/ownership.ts';
import { presentTask } from '../log/present.ts';
import { trySaveSummary } from '../log/summaries.ts';
import type { FoundTask, Shown } from '../log/task-reader.ts';
import type { SummaryCursor, SummaryFilter, TaskSummary } from '../ports.ts';
import { Refusal } from '../refusal.ts';
import { wakeIfStalled } from '../scheduling/handle-wake-up.ts';
import { listQuietRuns } from '../scheduling/show-run.ts';
import type { TaskEngine } from '../scheduling/task-engine.ts';

const PARALLEL_READS = 5;

/** Counting reads all of a caller's summaries, so later pages repeat the first one's total. */
type PageCursor = SummaryCursor & { totalSize: number };

// The seal ties a token to its caller and filters. It need not be secret: the caller's key picks the partition.
function tokenOf(
  { owner, context = '', state, updatedSince = 0 }: SummaryFilter,
  { updatedAt, task, totalSize }: PageCursor,
): string {
  const place = `${updatedAt}-${task}-${totalSize}`;
  return `${place}-${keyOf(owner, context, state ?? '', updatedSince, place).slice(0, 16)}`;
}

function cursorOf(filter: SummaryFilter, token: string): PageCursor {
  const [, updatedAt, task = '', totalSize] = /^(\d{1,15})-([\da-f]{64})-(\d{1,9})-/.exec(token) ?? [];
  const cursor = { updatedAt: Number(updatedAt), task, totalSize: Number(totalSize) };
  if (tokenOf(filter, cursor) === token && cursor.updatedAt >= (filter.updatedSince ?? 0)) return cursor;
  throw new Refusal(
    'INVALID_PARAMS',
    'This page token was not issued for this caller and these filters.',
    'pageToken',
  );
}

/** For a list that has no total, and whose tokens need no seal. */
export const tokenFor = ({ updatedAt, task }: SummaryCursor): string => `${updatedAt}-${task}`;

export function cursorIn(token: string, updatedSince = 0): SummaryCursor {
  const [, updatedAt, task] = /^(\d{1,15})-([\da-f]{64})$/.exec(token) ?? [];
  if (task && Number(updatedAt) >= updatedSince) return { updatedAt: Number(updatedAt), task };
  throw new Refusal('INVALID_PARAMS', 'This page token was not issued here.', 'pageToken');
}

/** The log is the truth, so a summary that has fallen behind is mended, and its task filtered afresh. */
async function read(
  engine: TaskEngine,
  summary: TaskSummary,
  found: FoundTask | undefined,
  request: ListTasksRequest,
): Promise<WireTask | undefined> {
  const view = await found?.read();
  if (!view) return undefined;
  if (view.status.state !== summary.state) await trySaveSummary(engine, view);
  await wakeIfStalled(engine, view);
  if (request.status && request.status !== view.status.state) return undefined;
  return presentTask(engine, view, shownBy(request));
}

function shownBy({ historyLength, includeArtifacts = false }: ListTasksRequest): Shown {
  return { historyLength, includeArtifacts };
}

/** After a rollback, one task of the newer release must not hide all the others. */
export function skipUnreadable(error: unknown): undefined {
  if (!(error instanceof UnreadableRecord || error instanceof MissingEntry)) throw error;
  log.warn('A task cannot be read, so it is left out of a list', { error });
  return undefined;
}

/** Reads tasks until the page is full. It always takes one, and `taken` counts those that it left out too. */
async function readPage(
  engine: TaskEngine,
  summaries: TaskSummary[],
  request: ListTasksRequest,
): Promise<{ tasks: WireTask[]; taken: number }> {
  const tasks: WireTask[] = [];
  let [taken, bytes] = [0, 0];
  while (taken < summaries.length) {
    const batch = summaries.slice(taken, taken + PARALLEL_READS);
    const found = await Promise.all(
      batch.map(({ task }) => engine.reader.find(task, shownBy(request)).catch(skipUnreadable)),
    );
    // What is known not to fit is not fetched.
    let expected = bytes;
    const fitting = batch.filter(
      (_, index) => (expected += found[index]?.bytes ?? 0) <= MAX_PAGE_BYTES || tasks.length + index === 0,
    );
    const reads = fitting.map((summary, index) =>
      read(engine, summary, found[index], request).catch(skipUnreadable),
    );
    for (const task of await Promise.all(reads)) {
      bytes += task ? Buffer.byteLength(JSON.stringify(task)) : 0;
      if (bytes > MAX_PAGE_BYTES && tasks.length > 0) return { tasks, taken };
      if (task) tasks.push(task);
      taken++;
    }
    if (fitting.length === 0) break;
  }
  return { tasks, taken };
}

export async function listTasks(
  engine: TaskEngine,
  request: ListTasksRequest,
  caller: Caller,
): Promise<ListTasksResponse> {
  const { contextId, status: state, statusTimestampAfter, pageToken, pageSize = 50 } = request;
  const filter: SummaryFilter = {
    owner: ownerKeyOf(engine, caller),
    context: contextId && contextKeyOf(engine.serverId, caller, contextId),
    state,
    updatedSince: statusTimestampAfter ? Date.parse(statusTimestampAfter) : undefined,
    now: engine.clock.now(),
  };
  const after = pageToken ? cursorOf(filter, pageToken) : undefined;
  await listQuietRuns(engine, filter.owner);
  const store = engine.backend.tasks;
  const summaries = await fromStore('list tasks', () => store.listSummaries(filter, pageSize + 1, after));
  const totalSize =
    after?.totalSize ??
    (summaries.length <= pageSize
      ? summaries.length
      : await fromStore('count tasks', () => store.countSummaries(filter)));

  const page = summaries.slice(0, pageSize);
  const { tasks, taken } = await readPage(engine, page, request);
  tasks.sort((a, b) => Date.parse(b.status.timestamp) - Date.parse(a.status.timestamp));
  const last = taken < summaries.length ? page[taken - 1] : undefined;
  return { tasks, nextPageToken: last ? tokenOf(filter, { ...last, totalSize }) : '', pageSize, totalSize };
}
