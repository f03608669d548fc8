// A context's record of its Linux sandbox. It lies with the files, so one lock and one commit cover both.
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { asStored } from '../../../core/record-format.ts';
import { type ContextFolder, PRIVATE_FOLDER } from '../../files/context-folder.ts';
import { freshStats, readRecord } from '../../files/disk.ts';
import type { Lock } from '../../files/lock.ts';
import { workspaceFormat } from '../../formats.ts';
import type { Machine, OpenCall } from '../../linux-protocol.ts';

export interface Ledger {
  /** Tells this workspace from one that was started afresh after an erasure. */
  id: string;
  machine?: Machine;
  /** How many calls have been opened. */
  calls: number;
  open?: OpenCall;
  /** The last call whose changes were committed, with the version that each of its files got. */
  kept?: { serial: number; versions: [path: string, version: string][] };
}

export const LINUX_FOLDER = `${PRIVATE_FOLDER}/linux`;
const PATH = `${LINUX_FOLDER}/ledger.json`;
const LEDGER_FORMAT = workspaceFormat<Ledger>("The Linux sandbox's record", { readers: { 1: asStored } });

export async function readLedger(folder: ContextFolder): Promise<Ledger | undefined> {
  await freshStats(folder.privatePath());
  await freshStats(join(folder.root, LINUX_FOLDER));
  return readRecord(join(folder.root, PATH), LEDGER_FORMAT);
}

export function ledgerFile(ledger: Ledger): { path: string; content: string } {
  return { path: PATH, content: LEDGER_FORMAT.write(ledger) };
}

/** It fails for a holder that has lost the lock, whose stage is gone. */
export async function writeLedger(folder: ContextFolder, lock: Lock, ledger: Ledger): Promise<void> {
  const [draft, target] = [join(lock.stage, 'ledger'), join(folder.root, PATH)];
  await writeFile(draft, ledgerFile(ledger).content);
  await mkdir(dirname(target), { recursive: true });
  await rename(draft, target);
}
