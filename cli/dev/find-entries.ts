import { existsSync, readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { usageError } from '../exit.ts';

const AGENT_FILE = /(?<!\.(d|test|spec))\.[cm]?[jt]s$/;

/** The given file; else `agent.ts`; else the one file in `agents/`. */
function findEntry(given: string | undefined): string {
  if (given) {
    if (statSync(given, { throwIfNoEntry: false })?.isFile()) return resolve(given);
    throw usageError(`There is no file at ${resolve(given)}. Give the file that exports your agent.`);
  }
  const found = ['agent.ts', 'agent.js', 'agent.mjs'].filter((name) => existsSync(name)).slice(0, 1);
  if (found.length === 0 && statSync('agents', { throwIfNoEntry: false })?.isDirectory()) {
    found.push(
      ...readdirSync('agents').flatMap((name) => (AGENT_FILE.test(name) ? join('agents', name) : [])),
    );
  }
  if (found[0] && found.length === 1) return resolve(found[0]);
  throw usageError(
    found.length > 0
      ? `Say which agent to serve: ${found.join(', ')}.`
      : 'Found no agent.ts and no file in agents/. Give the file that exports your agent, or run "a2a-cdk init".',
  );
}

export function findEntries(given: string[]): string[] {
  const entries = given.length > 0 ? given.map(findEntry) : [findEntry(undefined)];
  const repeated = given.find((_, index) => entries.indexOf(entries[index]!) < index);
  if (repeated) throw usageError(`${repeated} is given twice.`);
  return entries;
}
