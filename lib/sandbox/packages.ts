import { Token } from 'aws-cdk-lib';
import type { LinuxSandboxOptions } from './options.ts';

const NAME = '[A-Za-z0-9](?:[\\w.-]*[A-Za-z0-9])?';
const VERSION = '(?:===?|[~!<>]=|[<>]) *[A-Za-z0-9][\\w.*+!-]*';
const listOf = (item: string): string => `${item}(?: *, *${item})*`;
/** A requirements file also takes options, URLs, paths and variables, none of which fits this. */
const REQUIREMENT = new RegExp(`^(${NAME})(?:\\[${listOf(NAME)}\\])?(?: *${listOf(VERSION)})?$`);
const SYSTEM_PACKAGE = /^[A-Za-z0-9][\w.+-]*$/;

/** The names share the functions' 4 KB of variables. */
const MOST_NAME_CHARACTERS = 300;

export function packageProblems({ packages = [], systemPackages = [] }: LinuxSandboxOptions): string[] {
  return [
    ...listProblems(
      'packages',
      packages,
      REQUIREMENT,
      "give one name, with any extras and versions, such as 'scipy' or 'polars[excel]>=1.30'. pip's options, URLs and paths are not taken",
    ),
    ...listProblems(
      'systemPackages',
      systemPackages,
      SYSTEM_PACKAGE,
      "give one dnf name, such as 'graphviz'",
    ),
  ];
}

function* listProblems(option: string, list: unknown, form: RegExp, advice: string): Generator<string> {
  const prop = `'linuxSandbox.${option}'`;
  const late = `${prop} holds a value that is only known at deployment; give fixed names.`;
  if (!Array.isArray(list)) return yield `${prop} is no list; give an array of names.`;
  if (Token.isUnresolved(list)) return yield late;
  for (const each of list as unknown[]) {
    if (Token.isUnresolved(each)) yield late;
    else if (typeof each !== 'string' || !form.test(each))
      yield `${prop} holds ${JSON.stringify(each)}; ${advice}.`;
  }
}

/** The first names of these requirements, for the model to be told. */
export function packageNames(requirements: string[]): string[] {
  const names = [...new Set(requirements.map((each) => REQUIREMENT.exec(each)![1]!))];
  while (names.join(', ').length > MOST_NAME_CHARACTERS) names.pop();
  return names;
}
