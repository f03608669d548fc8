// Compares a turn with what was expected of it. Each function gives a sentence for each difference.
import { runInNewContext } from 'node:vm';
import type { AgentResult, EndedToolCall } from '../../../lambda/core/contracts/invokable.ts';
import { isObject } from '../../../lambda/core/json-shape.ts';
import { clip } from '../../clip.ts';
import { CliError } from '../../exit.ts';
import { visibleJson, visibleWord } from '../../visible.ts';
import type { Expectation, ExpectedTool } from '../cases/case.ts';

const SHOWN_CHARACTERS = 300;
const PATTERN_MS = 5000;

export function quoted(value: unknown): string {
  return clip(visibleJson(value, 0), SHOWN_CHARACTERS);
}

export function unmetByAnswer(expected: Expectation, { state, text }: AgentResult): string[] {
  const { contains = [], notContains = [], matches = [] } = expected;
  // A block of YAML ends in a line break, which would keep `notContains` from ever failing.
  const holds = (part: string): boolean => text.includes(part.replace(/\n+$/, ''));
  return [
    ...(state === expected.state ? [] : [`The state is ${state}, and not ${expected.state}.`]),
    ...(expected.text === undefined ? [] : unequalText(expected.text.trim(), text.trim())),
    ...contains.filter((part) => !holds(part)).map((part) => `The text lacks ${quoted(part)}.`),
    ...notContains.filter(holds).map((part) => `The text contains ${quoted(part)}.`),
    ...matches
      .filter((each) => !isMatch(each, text.trim()))
      .map((each) => `The text does not match ${each}.`),
  ];
}

function unequalText(expected: string, actual: string): string[] {
  if (expected === actual) return [];
  if (expected.length < SHOWN_CHARACTERS / 2) return [`The text is not ${quoted(expected)}.`];
  let same = 0;
  while (expected[same] === actual[same]) same++;
  const rest = (text: string): string => quoted(text.slice(same, same + 60));
  return [`After ${same} characters, the text has ${rest(actual)}, and not ${rest(expected)}.`];
}

/** A pattern that backtracks without end would otherwise block Ctrl-C too. */
function isMatch(pattern: RegExp, text: string): boolean {
  try {
    return runInNewContext('pattern.test(text)', { pattern, text }, { timeout: PATTERN_MS }) === true;
  } catch (cause) {
    throw new CliError(`${pattern} took over ${PATTERN_MS / 1000} s on this text. Simplify it.`, { cause });
  }
}

export function unmetByTools({ tools, notTools = [] }: Expectation, calls: EndedToolCall[]): string[] {
  const ran =
    calls.length > 0
      ? `These ran: ${calls.map(({ name }) => visibleWord(name)).join(', ')}.`
      : 'No tool ran.';
  const missing = unmatched(tools ?? [], calls).map((tool) => {
    const [name, inputs] = [
      visibleWord(tool.name),
      calls.filter((call) => call.name === tool.name).map(({ input }) => input),
    ];
    if (inputs.length === 0) return `The tool ${name} did not run. ${ran}`;
    if (calls.some((call) => fits(tool, call)))
      return `The tool ${name} ran less often than it is listed. ${ran}`;
    const alike = calls.find((call) => fits({ ...tool, outcome: undefined }, call));
    if (alike) return `The outcome of the tool ${name} is ${alike.outcome}, and not ${tool.outcome}.`;
    return `The tool ${name} did not run with ${quoted(tool.input)}. It ran with ${inputs.map(quoted).join(' and ')}.`;
  });
  return [
    ...(tools?.length === 0 && calls.length > 0 ? [`No tool was to run. ${ran}`] : []),
    ...new Set(missing),
    ...notTools
      .filter((name) => calls.some((call) => loosely(call.name) === loosely(name)))
      .map((name) => `The tool ${visibleWord(name)} ran, and was not to.`),
  ];
}

/** `notTools: refundOrder` would otherwise never fail for `refund_order`. */
const loosely = (name: string): string => name.toLowerCase().replaceAll(/[\s._-]/g, '');

/** Gives each expected tool a call of its own. One that has taken a call moves on if another needs it. */
function unmatched(tools: ExpectedTool[], calls: EndedToolCall[]): ExpectedTool[] {
  const owners = new Map<EndedToolCall, ExpectedTool>();
  const assign = (tool: ExpectedTool, tried: Set<EndedToolCall>): boolean =>
    calls.some((call) => {
      if (tried.has(call) || !fits(tool, call)) return false;
      tried.add(call);
      const owner = owners.get(call);
      if (owner && !assign(owner, tried)) return false;
      owners.set(call, tool);
      return true;
    });
  return tools.filter((tool) => !assign(tool, new Set()));
}

function fits({ name, input, outcome }: ExpectedTool, call: EndedToolCall): boolean {
  return (
    call.name === name &&
    (outcome ?? call.outcome) === call.outcome &&
    (input === undefined || isSubset(input, call.input))
  );
}

function isSubset(part: unknown, whole: unknown): boolean {
  if (Array.isArray(part))
    return (
      Array.isArray(whole) &&
      part.length === whole.length &&
      part.every((item, index) => isSubset(item, whole[index]))
    );
  if (!isObject(part)) return part === whole;
  return (
    isObject(whole) &&
    Object.entries(part).every(([key, value]) => Object.hasOwn(whole, key) && isSubset(value, whole[key]))
  );
}
