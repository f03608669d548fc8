// Opens, amends and closes a Linux sandbox's calls. Each holds the lock only for a moment.
import { randomUUID } from 'node:crypto';
import type { ContextFolder } from '../../files/context-folder.ts';
import type { Lock } from '../../files/lock.ts';
import { CANCELED, ERASED, WorkspaceError } from '../../limits.ts';
import type { OpenCall, Standing } from '../../linux-protocol.ts';
import type { InputOf, ResultOf } from '../../protocol.ts';
import {
  accept,
  type Accepted,
  asStopped,
  commitCall,
  dropLeftovers,
  isCanceled,
  recordedResult,
  underLock,
} from '../../sandboxes/call-records.ts';
import { clearStages, listEntries, takeStaged } from './file-operations.ts';
import { type Ledger, ledgerFile, readLedger, writeLedger } from './ledger.ts';

/** Longer than a call can take. Its turn has given it up, so it must not start now. */
const ABANDONED_MS = 30 * 60_000;

export async function readMachine(folder: ContextFolder): Promise<ResultOf<'machine'>> {
  return (await readLedger(folder))?.machine ?? null;
}

export async function openCall(
  folder: ContextFolder,
  { callKey, program, spare, ledgerId }: InputOf<'openCall'>,
  signal?: AbortSignal,
): Promise<ResultOf<'openCall'>> {
  await (ledgerId ? sameLedger(folder, ledgerId) : folder.create());
  return underLock(folder, signal, async (lock) => {
    await dropLeftovers(folder);
    const result = await recordedResult(folder, callKey);
    if (result) return { result };

    const ledger = (await readLedger(folder)) ?? { id: randomUUID(), calls: 0 };
    ledger.machine ??= spare;
    if (!ledger.open) {
      ledger.open = { serial: ++ledger.calls, callKey, program, openedAt: Date.now(), isStarted: false };
      await clearStages(folder);
      await writeLedger(folder, lock, ledger);
    }
    const { id, machine, open, kept } = ledger;
    const isOwn = open.callKey === callKey;
    const isAbandoned = !isOwn && !open.isStarted && Date.now() - open.openedAt > ABANDONED_MS;
    const isOver = isAbandoned || (await isCanceled(folder, open.callKey));
    const keptVersions = new Map(kept?.versions);
    const entries = (isOver ? [] : await listEntries(folder)).map((entry) =>
      entry.version && entry.version === keptVersions.get(entry.path) ? { ...entry, isKept: true } : entry,
    );
    return {
      ledgerId: id,
      machine,
      call: isOwn ? { ...open, program: undefined } : open,
      isCanceled: isOver,
      entries,
      keptSerial: kept?.serial,
      quotaBytes: folder.quotaBytes,
    };
  });
}

export function amendCall(
  folder: ContextFolder,
  { standing, amendment }: InputOf<'amendCall'>,
  signal?: AbortSignal,
): Promise<ResultOf<'amendCall'>> {
  return whileStanding(folder, standing, signal, async (lock, ledger, open) => {
    if ('replacement' in amendment) ledger.machine = amendment.replacement;
    else if (!('isStarted' in amendment)) ledger.machine!.address = amendment.address;
    else if (await isCanceled(folder, open.callKey)) return 'stale';
    else open.isStarted = true;
    await writeLedger(folder, lock, ledger);
    return 'amended' as const;
  });
}

export function closeCall(
  folder: ContextFolder,
  { standing, result, changes, hasNoMachine }: InputOf<'closeCall'>,
  signal?: AbortSignal,
): Promise<ResultOf<'closeCall'>> {
  return whileStanding(folder, standing, signal, async (lock, ledger, { callKey, serial }) => {
    const closed = { ...ledger, open: undefined, machine: hasNoMachine ? undefined : ledger.machine };
    let accepted: Accepted = { result };
    if (await isCanceled(folder, callKey)) accepted = { result: asStopped(result, CANCELED) };
    else if (changes) {
      const staged = await takeStaged(folder, lock, changes);
      if (!staged) return 'stale';
      accepted = await accept(folder, result, staged.changes);
      if (accepted.changes) closed.kept = { serial, versions: staged.versions };
    }
    return commitCall(folder, lock, callKey, accepted, ledgerFile(closed));
  });
}

/** Before the lock is taken too, since taking it would make an erased workspace's folders again. */
async function sameLedger(folder: ContextFolder, id: string): Promise<Ledger> {
  const ledger = await readLedger(folder);
  if (ledger?.id !== id) throw new WorkspaceError(ERASED);
  return ledger;
}

async function whileStanding<Result>(
  folder: ContextFolder,
  { ledgerId, ticket, serial, isStarted }: Standing,
  signal: AbortSignal | undefined,
  work: (lock: Lock, ledger: Ledger, open: OpenCall) => Promise<Result | 'stale'>,
): Promise<Result | 'stale' | 'busy'> {
  await sameLedger(folder, ledgerId);
  return underLock(folder, signal, async (lock) => {
    const ledger = await sameLedger(folder, ledgerId);
    const { open, machine } = ledger;
    const holds = open?.serial === serial && open.isStarted === isStarted && machine?.ticket === ticket;
    return holds ? work(lock, ledger, open) : 'stale';
  });
}
