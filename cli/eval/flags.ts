import { statSync } from 'node:fs';
import type { Metadata } from '../../lambda/core/content.ts';
import { CALLER_NAME, CALLER_NAME_RULE } from '../../lambda/http/auth/caller-id.ts';
import type { AgentFlags } from '../dev/agent-options.ts';
import { usageError } from '../exit.ts';
import type { TargetFlags } from '../remote/target.ts';
import { CASES_FILE } from './cases/load-cases.ts';

export interface EvalFlags extends TargetFlags, AgentFlags {
  filter?: string[];
  repeat: number;
  /** From 0 to 1. */
  minPassRate?: number;
  concurrency: number;
  judgeModel?: string;
  caller?: string;
  claims?: Metadata;
}

/** With --stack, there is no URL yet. No entries means the default one. */
export type Target = { kind: 'url'; url: string | undefined } | { kind: 'entry'; entries: string[] };

type Flag = keyof EvalFlags;

const OF_URL: Flag[] = [
  'server',
  'apiKey',
  'apiKeyHeader',
  'token',
  'tokenUrl',
  'clientId',
  'clientSecret',
  'scope',
  'audience',
  'resource',
  'iam',
];
const OF_ENTRY: Flag[] = ['connect', 'connectKey', 'external', 'inline', 'loader', 'caller', 'claims'];

/** What the arguments after the cases name. A flag that would do nothing there is refused. */
export function targetOf(given: string[], flags: EvalFlags): Target {
  if (given.some((each) => !each.trim()))
    throw usageError("An argument is empty. Give an entry or the agent's URL.");
  const refuse = (names: Flag[], why: string): void => {
    const found = names.filter((name) => flags[name] !== undefined);
    const typed = found.map((name) => `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`);
    if (found.length > 0) throw usageError(`Leave out ${typed.join(' and ')}: ${why}`);
  };

  if (flags.stack !== undefined || given.some(isUrl)) {
    if (given.length > (flags.stack === undefined ? 1 : 0))
      throw usageError('Give entries, one URL or --stack. To let an entry call a URL, use --connect.');
    refuse(OF_ENTRY, 'an agent at a URL is served already, and knows its caller by the credential.');
    if (flags.judgeModel !== undefined)
      refuse(
        ['modelUrl', 'model'],
        'an agent at a URL has its own model, and --judge-model names the judge.',
      );
    return { kind: 'url', url: given[0] };
  }

  const cases = given.find((each) => CASES_FILE.test(each));
  if (cases) throw usageError(`${cases} is not an entry. To run several files of cases, give their folder.`);
  refuse(OF_URL, "an entry takes no credential. Name its caller with --caller, or give the agent's URL.");
  if (flags.caller === undefined && flags.claims) throw usageError('--claims needs --caller.');
  if (flags.caller !== undefined && !CALLER_NAME.test(flags.caller))
    throw usageError(`--caller takes ${CALLER_NAME_RULE}.`);
  return { kind: 'entry', entries: given };
}

/** Also as people type one, such as localhost:9000. A mistyped entry must never be taken for a host. */
function isUrl(text: string): boolean {
  if (text.includes('://')) return true;
  return (
    /^(localhost|[\w.-]+:\d+|\[[\da-f:]+\](:\d+)?)(\/|$)/i.test(text) &&
    !statSync(text, { throwIfNoEntry: false })
  );
}
