import { readFile, stat } from 'node:fs/promises';
import type * as z from 'zod';
import { fieldsOf, listOf } from '../../../lambda/client/loose-json.ts';
import { visibleJson } from '../../visible.ts';
import type { Case } from './case.ts';
import { casesFileOf, type References, VERSION } from './schema.ts';
import { type Mistake, parseYaml } from './yaml-text.ts';
import { type Path, YamlValues } from './yaml-values.ts';

const MAX_FILE_MIB = 16;

export interface CasesFile {
  cases: Case[];
  /** Each as `file:line:column: what, and the fix`. */
  mistakes: string[];
}

export async function readCasesFile(file: string, references: References): Promise<CasesFile> {
  const unusable = (message: string): CasesFile => ({ cases: [], mistakes: [`${file}:1:1: ${message}`] });
  let bytes: Buffer;
  try {
    if ((await stat(file)).size > MAX_FILE_MIB * 2 ** 20)
      return unusable(`The file is over ${MAX_FILE_MIB} MiB. Split it, or attach large content with "file".`);
    bytes = await readFile(file);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const advice = code === 'ENOENT' ? 'It is a link that leads nowhere.' : 'Check its permissions.';
    return unusable(`The file cannot be read (${code}). ${advice}`);
  }

  const { text, lines, document, mistakes: ofSyntax } = parseYaml(bytes);
  const placeOf = (offset: number): string => {
    const { line, col } = lines.linePos(offset);
    return `${file}:${Math.max(line, 1)}:${Math.max(col, 1)}`;
  };
  const refused = (found: Mistake[]): CasesFile => {
    const all = found
      .toSorted((a, b) => a.offset - b.offset)
      .map(({ offset, message }) => `${placeOf(offset)}: ${message}`);
    // A mistake under an anchor is met once for each alias.
    return { cases: [], mistakes: [...new Set(all)] };
  };
  if (!document) return refused(ofSyntax);

  const values = new YamlValues(document, text);
  const { version, cases: given } = fieldsOf(values.value);
  if (typeof version === 'number' && version > VERSION) {
    const message = `The file is of version ${version}, and this a2a-cdk reads version ${VERSION}. Update a2a-cdk.`;
    return refused([{ offset: values.offsetOf(['version']), message }]);
  }
  const mistakes = [...ofSyntax, ...values.mistakes];
  if (!values.isWhole) return refused(mistakes);

  const { data, error } = await casesFileOf(references).safeParseAsync(values.value);
  mistakes.push(
    ...(error?.issues ?? []).flatMap((issue) => mistakesOf(issue, values)),
    ...acrossCases(listOf(given), values),
  );
  if (!data || mistakes.length > 0) return refused(mistakes);

  const placed = (...path: Path): { place: string } => ({
    place: placeOf(values.offsetOf(['cases', ...path])),
  });
  const cases = data.cases.map((each, index) => ({
    ...each,
    ...placed(index),
    turns: each.turns.map((turn, turnIndex) => ({ ...turn, ...placed(index, 'turns', turnIndex) })),
  }));
  return { cases, mistakes: [] };
}

function mistakesOf(issue: z.core.$ZodIssue, values: YamlValues): Mistake[] {
  const { path, message } = issue;
  if (issue.code === 'unrecognized_keys') {
    return issue.keys
      .filter((key) => !values.isInDoubt([...path, key]))
      .map((key) => ({
        offset: values.offsetOfKey([...path, key]),
        message: `${visibleJson(key)} ${message}`,
      }));
  }
  if (values.isInDoubt(path)) return [];
  const key = path.findLast((step) => typeof step === 'string');
  const isSentence = issue.code === 'custom' && issue.params?.isSentence === true;
  const subject = key === undefined ? 'The file' : `"${key}"`;
  return [{ offset: values.offsetOf(path), message: isSentence ? message : `${subject} ${message}` }];
}

/** The rules that compare one case or turn with another. */
function acrossCases(cases: unknown[], values: YamlValues): Mistake[] {
  const mistakes: Mistake[] = [];
  const names = new Set<unknown>();
  for (const [index, { name, turns }] of cases.map(fieldsOf).entries()) {
    const report = (path: Path, message: string): void =>
      void mistakes.push({ offset: values.offsetOfKey(['cases', index, ...path]), message });
    if (typeof name === 'string' && names.has(name))
      report(['name'], `An earlier case is also named ${visibleJson(name)}. Give each its own name.`);
    names.add(name);
    if (fieldsOf(listOf(turns)[0]).approve !== undefined)
      report(['turns', 0, 'approve'], 'A first turn has nothing to approve. Start with "send".');
  }
  return mistakes;
}
