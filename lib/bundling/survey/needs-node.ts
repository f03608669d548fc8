import { transform, type TransformOptions } from 'esbuild';

/** Any source that asks where it is, or loads something by a computed name, matches. So does much else. */
export const MAY_LOCATE_ITSELF =
  /\b(__dirname|__filename|import\s*\.\s*meta|module\.(parent|filename|paths?|require))\b|\brequire\b(?!\s*\(\s*(['"])[^'"]*\3\s*\))|\bimport\s*\((?!\s*(['"])[^'"]*\4\s*\))/;

// esbuild replaces only the real thing: not a comment, a string or a local variable of the same name.
const MARKERS = {
  require: '__a2aRequire',
  'module.require': '__a2aRequire',
  'require.main': 'undefined',
  'import.meta': '__a2aPlace',
  'import.meta.main': 'false',
  'import.meta.env': 'undefined',
  __dirname: '__a2aPlace',
  __filename: '__a2aPlace',
  'module.parent': '__a2aPlace',
  'module.filename': '__a2aPlace',
  'module.path': '__a2aPlace',
  'module.paths': '__a2aPlace',
};
const LOCATES_ITSELF =
  /(?<!typeof )__a2aPlace|(?<!typeof )__a2aRequire(?!\("[^"]*"\))|(?<![\w$.'"`])import\((?!"[^"]*"[,)]|\))/;

const ASSIGNED_NAME = /(?<![\w$.])[A-Za-z_$][\w$]*(?=\s*=[^=>]| in )/g;
const NOT_A_NEW_VARIABLE = new Set(
  `break case catch class const continue debugger default delete do else enum export exports extends false finally
  for function if import in instanceof module new null return super switch this throw true try typeof var void while
  with await`.split(/\s+/),
);

/** So that code can go before the source, on its first line. */
export function withoutShebang(source: string): string {
  return source.replace(/^\uFEFF?#!/, '//');
}

/** Whether a package's file works only when Node itself loads it from its folder. */
export async function needsNode(source: string): Promise<boolean> {
  const isStrict = /^\s*(['"]use strict['"]|import[\s{*"']|export[\s{*])/m.test(source);
  if (isStrict && !MAY_LOCATE_ITSELF.test(source)) return false;
  // A bundle is strict code, in which it is an error to assign to a variable that was never declared.
  const assigned = isStrict ? [] : (source.match(ASSIGNED_NAME) ?? []);
  const undeclared = assigned.filter((name) => !NOT_A_NEW_VARIABLE.has(name) && !(name in globalThis));
  const options: TransformOptions = {
    define: { ...Object.fromEntries(undeclared.map((name) => [name, '__a2aGlobal'])), ...MARKERS },
    minifyWhitespace: true,
    minifySyntax: true,
    legalComments: 'none',
  };
  // What fails here is not allowed in strict code, such as a `with` statement.
  const code = await transform(`'use strict';${withoutShebang(source)}`, options).then(
    (result) => result.code,
    () => undefined,
  );
  return (
    code === undefined ||
    LOCATES_ITSELF.test(code) ||
    /__a2aGlobal(=[^=]| in )/.test(code) ||
    (!isStrict && code.includes('arguments.callee'))
  );
}
