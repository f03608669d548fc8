/** Each needs a part of the sandbox that loads only on use: CPython, SQLite, or a library behind a command. */
export const SAMPLES = [
  { language: 'python', source: 'import json; print(json.dumps([6 * 7]))', output: /\[42\]/ },
  { language: 'shell', source: `sqlite3 :memory: 'select 6 * 7'; sqlite3 -version`, output: /42\n3\.\d+/ },
  { language: 'shell', source: `printf 'a: %03d\\n' 142 | yq -o json | jq '.a - 100'`, output: /\b42\b/ },
  { language: 'shell', source: `echo '<b>x</b>' | html-to-markdown`, output: /\*\*x\*\*/ },
  {
    language: 'shell',
    source: 'echo old > a; tar cjf t a; echo new > b; rm a; tar xjf t; diff -u a b',
    output: /-old\n\+new/,
  },
];
