import { A2AClientError } from '../../lambda/client/errors.ts';
import type { Fields } from '../../lambda/client/loose-json.ts';
import { asSentence } from '../exit.ts';
import { type Ask, notUnderstood, pagesOf, type RouteRequest } from '../remote/routes.ts';
import { untilInterrupted } from '../remote/session.ts';
import { visibleJson } from '../visible.ts';
import { withOutput, type Write } from './export-output.ts';
import { type ExportItem, readPage } from './export-page.ts';
import { asOperator, type CallerFlags, NAMING_HINT, subjectOf } from './operator.ts';

export interface ExportFlags extends CallerFlags {
  out?: string;
}

const LISTS = ['tasks', 'contexts', 'files'] as const;
type Counts = Record<(typeof LISTS)[number] | 'unreadable', number>;

export function exportData(url: string | undefined, flags: ExportFlags): Promise<void> {
  const { path, query, label } = subjectOf(flags);
  const out = flags.out === '-' ? undefined : flags.out;
  const unfinished = out ? 'No file was written.' : 'Any output so far is not the whole export.';
  return asOperator(url, flags, async ({ ask, terminal }) => {
    const { unreadable, ...counts } = await untilInterrupted(`Stopped. ${unfinished}`, (signal) => {
      const request = { name: 'Export', path, query, signal };
      const work = (): Promise<Counts> => withOutput(out, (write) => joinPages(ask, request, write));
      // A spinner would draw into the export.
      return out || !process.stdout.isTTY ? terminal.waitingFor('Exporting', work) : work();
    }).catch((error: unknown) => {
      if (error instanceof A2AClientError) error.message = `${asSentence(error.message)} ${unfinished}`;
      throw error;
    });

    const found = LISTS.map((name) => `${counts[name]} ${counts[name] === 1 ? name.slice(0, -1) : name}`);
    if (out && flags.json) terminal.line(visibleJson({ file: out, ...counts }));
    else terminal.note(`Exported ${found.join(', ')}${out ? ` to ${out}` : ''}.`);
    if (unreadable > 0)
      terminal.note(
        `Warning: ${unreadable} could not be read in full. Each has "unreadable" with the reason.`,
      );
    if (LISTS.every((name) => counts[name] === 0))
      terminal.note(`Warning: nothing is held for ${label}. ${NAMING_HINT}`);
  });
}

/** One JSON document, an item to a line. It is closed last, so that a part of it never parses. */
async function joinPages(ask: Ask, request: RouteRequest, write: Write): Promise<Counts> {
  const counts = { tasks: 0, contexts: 0, files: 0, unreadable: 0 };
  let current = -1;
  // The lists come one after the other, across pages too.
  async function moveTo(list: number, { caller, contextId, exportedAt }: Fields): Promise<void> {
    const head = visibleJson({ caller, contextId, exportedAt }, 0).slice(0, -1);
    while (current < list) await write(`${current < 0 ? head : '\n]'},\n"${LISTS[++current]}":[`);
  }
  async function take({ page, item }: ExportItem): Promise<void> {
    const list = LISTS.findIndex((name) => name === Object.keys(page).at(-1));
    const name = LISTS[list];
    if (!name || list < current || !page.caller) throw notUnderstood('an export');
    await moveTo(list, page);
    if (item.unreadable !== undefined) counts.unreadable++;
    await write(`${counts[name]++ > 0 ? ',' : ''}\n${visibleJson(item, 0)}`);
  }

  let last: Fields = {};
  for await (const page of pagesOf(ask, { ...request, read: (body) => readPage(body, take) })) last = page;
  if (!last.caller) throw notUnderstood('an export');
  await moveTo(LISTS.length - 1, last);
  await write('\n]}\n');
  return counts;
}
