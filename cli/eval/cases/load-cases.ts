import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Part } from '../../../lambda/core/content.ts';
import { usageError } from '../../exit.ts';
import { filePart } from '../../remote/parts.ts';
import type { Case } from './case.ts';
import { CheckLoader } from './check-loader.ts';
import { type CasesFile, readCasesFile } from './read-file.ts';

export const CASES_FILE = /\.(ya?ml|json)$/i;
const LEFT_OUT = /^[._]|^node_modules$/;

/** The cases of a file, or of a folder's files. There is at least one. It rejects with all their mistakes at once. */
export async function loadCases(path: string): Promise<Case[]> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw usageError(`There is nothing at ${path}. Give a file of cases, or a folder of them.`);
  if (/\.[cm]?[jt]s$/.test(path) && stats.isFile())
    throw usageError(`${path} is code. The cases come first: a2a-cdk eval cases.yaml ${path}`);

  const checks = new CheckLoader();
  const attached = new Map<string, Promise<Part>>();
  const read = new Map<string, CasesFile>();
  for (const file of stats.isDirectory() ? filesIn(path) : [path]) {
    const folder = dirname(file);
    const attach = (given: string): Promise<Part> => {
      if (/^https?:\/\//i.test(given)) throw new Error('"file" takes a path. For a link, use "url".');
      const whole = resolve(folder, given.replaceAll('\\', '/'));
      if (!existsSync(whole))
        throw new Error(`There is no file at ${whole}. Give its path from the cases file.`);
      if (!attached.has(whole)) attached.set(whole, filePart(whole));
      return attached.get(whole)!;
    };
    read.set(file, await readCasesFile(file, { file: attach, check: (name) => checks.load(name, folder) }));
  }

  // An attachment may be JSON or YAML too.
  const files = [...read].flatMap(([file, each]) =>
    stats.isDirectory() && each.cases.length === 0 && attached.has(resolve(file)) ? [] : each,
  );
  const mistakes = files.flatMap((each) => each.mistakes);
  if (mistakes.length > 0) {
    const count = mistakes.length === 1 ? 'a mistake' : `${mistakes.length} mistakes`;
    throw usageError([`${path} has ${count}, so no case ran.`, ...mistakes].join('\n'));
  }
  if (files.length === 0)
    throw usageError(`${path} holds no cases. Add a .yaml, .yml or .json file of them.`);
  return files.flatMap((each) => each.cases);
}

function filesIn(folder: string, seen = new Set<string>()): string[] {
  // A link may lead back to a folder above it.
  if (seen.has(realpathSync(folder))) return [];
  seen.add(realpathSync(folder));
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !LEFT_OUT.test(name))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory();
      return isFolder ? filesIn(path, seen) : CASES_FILE.test(entry.name) ? [path] : [];
    });
}
