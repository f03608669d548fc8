import { type Fields, textOf } from '../../lambda/client/loose-json.ts';
import type { CallerName } from '../../lambda/core/contracts/task-event.ts';
import { type TaskState, wireState } from '../../lambda/core/task-state.ts';
import { usageError } from '../exit.ts';
import { type Ask, itemsOf } from '../remote/routes.ts';
import type { TargetFlags } from '../remote/target.ts';
import { columns, type Terminal } from '../terminal.ts';
import { visibleJson, visibleWord as word } from '../visible.ts';
import {
  asOperator,
  CALLER_PATH,
  type CallerFlags,
  listedCallers,
  namedCaller,
  nameOf,
  NAMING_HINT,
  queryOf,
} from './operator.ts';
import { stateWord } from './timeline.ts';

export interface CallersFlags extends TargetFlags {
  id?: string;
  since?: string;
  limit: number;
}

export interface TasksFlags extends CallerFlags {
  state?: TaskState;
  since?: string;
  until?: string;
  limit: number;
}

type OwnedTask = Fields & { caller: CallerName };

/** Each is an invocation of the api function. */
const CALLERS_AT_A_TIME = 4;
const CALLER_COLUMNS = ['CALLER', 'END USER', 'VIA'];
const LISTED_CALLERS = 'A caller is listed once it sends a message while access.operators is set.';

export function callers(url: string | undefined, flags: CallersFlags): Promise<void> {
  const { id, since, limit } = flags;
  return asOperator(url, flags, async ({ ask, terminal }) => {
    const found = await terminal.waitingFor('Listing callers', () =>
      firstOf(listedCallers(ask, { id, since }), limit + 1),
    );
    const shown = found.slice(0, limit);
    if (flags.json) terminal.line(visibleJson({ callers: shown }));
    else if (shown.length === 0) terminal.note(`No caller was found. ${LISTED_CALLERS}`);
    else {
      const rows = shown.map((caller) => [word(caller.lastSeenAt), ...cellsOf(nameOf(caller))]);
      terminal.line(table(['LAST SEEN', ...CALLER_COLUMNS], rows));
    }
    noteMore(terminal, found, limit);
  });
}

export function tasks(url: string | undefined, flags: TasksFlags): Promise<void> {
  const { since, until, limit } = flags;
  if (since && until && since > until) throw usageError('--since is later than --until.');
  const named = namedCaller(flags);
  return asOperator(url, flags, async ({ ask, terminal }) => {
    const found = await terminal.waitingFor('Listing tasks', () =>
      named ? tasksOf(ask, named, flags) : tasksOfAll(ask, flags),
    );
    const shown = found.slice(0, limit);
    if (flags.json) terminal.line(visibleJson({ tasks: shown }));
    else if (shown.length === 0) terminal.note(`No task was found. ${named ? NAMING_HINT : LISTED_CALLERS}`);
    else {
      const rows = shown.map(({ id, state, updatedAt, contextId, caller }) => [
        word(id),
        stateWord(state),
        word(updatedAt),
        word(contextId),
        ...cellsOf(caller),
      ]);
      terminal.line(table(['TASK', 'STATE', 'UPDATED', 'CONTEXT', ...CALLER_COLUMNS], rows));
    }
    noteMore(terminal, found, limit);
  });
}

/** One more than the limit, if there are that many. */
async function tasksOf(ask: Ask, caller: CallerName, flags: TasksFlags): Promise<OwnedTask[]> {
  const { since, until, context: contextId, limit } = flags;
  const state = flags.state && wireState(flags.state);
  const query = { ...queryOf(caller), state, since, until, contextId };
  const listed = itemsOf(ask, { name: 'ListCallerTasks', path: `${CALLER_PATH}/tasks`, query }, 'tasks');
  return (await firstOf(listed, limit + 1)).map((task) => ({ ...task, caller }));
}

/** No caller is passed over for being quiet: a task can fail days after its message. */
async function tasksOfAll(ask: Ask, flags: TasksFlags): Promise<OwnedTask[]> {
  const listed = listedCallers(ask);
  const asked = new Set<string>();
  let newest: OwnedTask[] = [];
  async function drain(): Promise<void> {
    for await (const fields of listed) {
      const caller = nameOf(fields);
      if (asked.has(JSON.stringify(caller))) continue;
      asked.add(JSON.stringify(caller));
      const own = await tasksOf(ask, caller, flags);
      newest = [...newest, ...own]
        .sort((a, b) => Date.parse(textOf(b.updatedAt)) - Date.parse(textOf(a.updatedAt)))
        .slice(0, flags.limit + 1);
    }
  }
  await Promise.all(Array.from({ length: CALLERS_AT_A_TIME }, drain));
  return newest;
}

async function firstOf(items: AsyncIterable<Fields>, count: number): Promise<Fields[]> {
  const first: Fields[] = [];
  for await (const item of items) if (first.push(item) === count) break;
  return first;
}

function cellsOf({ id, onBehalfOf }: CallerName): string[] {
  return [word(id), onBehalfOf ? word(onBehalfOf.id) : '', onBehalfOf?.via?.map(word).join(', ') ?? ''];
}

/** Leaves out a column that no row fills. */
function table(head: string[], rows: string[][]): string {
  const isFilled = head.map((_, column) => rows.some((row) => row[column]));
  return columns([head, ...rows].map((row) => row.filter((_, column) => isFilled[column])));
}

function noteMore(terminal: Terminal, found: unknown[], limit: number): void {
  if (found.length > limit) terminal.note(`These are the latest ${limit}. See more with --limit.`);
}
