import { describe, expect, it } from 'vitest';
import { defineAgent } from '../../lambda/agent/define-agent.ts';
import { scriptedModel } from '../../lambda/testing/scripted-model.ts';
import { pythonRepl } from '../../lambda/tools/python-repl.ts';
import { shell } from '../../lambda/tools/shell.ts';
import { DEFINITIONS, USES, USES_GIVE } from '../sandboxes/python-definitions.ts';
import { temporaryRoot } from '../workspace/temporary-root.ts';

/** Has an agent with no server make these calls in turn, and gives what the model was told of each. */
async function converse(...calls) {
  const model = scriptedModel([
    ...calls.map((input) => ({ tool: 'code' in input ? 'python_repl' : 'shell', input })),
    'Done.',
  ]);
  const tools = [pythonRepl(), shell()];
  const agent = defineAgent({
    name: 'a',
    description: 'A.',
    model,
    tools,
    strictToolPolicy: true,
    workspaceDir: temporaryRoot(),
  });
  const { artifacts } = await agent.invoke('Go.');
  const files = artifacts.flatMap(({ parts }) => parts).filter(({ raw }) => raw);
  return { results: model.requests.slice(1).map(({ lastText }) => lastText), files };
}

describe('python_repl under agent.invoke', () => {
  it('keeps definitions through an error, names what it could not keep, and resets', async () => {
    const { results } = await converse(
      { code: DEFINITIONS },
      { code: USES },
      { code: 'print(open("log.txt").read()); rate', reset: true },
    );
    expect(results[0]).toContain('1 / 0');
    expect(results[0]).toContain('ZeroDivisionError');
    expect(results[0]).toMatch(
      /Not kept for the next call: numbers \(generator\), picky \(Picky\), huge \(.*32 MiB.*\), log /,
    );
    expect(results[1].split('\n')).toEqual([
      expect.stringContaining('Not restored: helper (SyntaxError'),
      USES_GIVE,
    ]);
    expect(results[2]).toMatch(/^left open\n[^]*NameError: name 'rate'/);
  });

  it('reads, extends and moves files past the 8 MiB that the interpreter moves at once', async () => {
    const code = `
import os, pathlib
os.makedirs('/work/old'); pathlib.Path('old/big.bin').write_bytes(bytes(range(256)) * 40_000)
with open('old/big.bin', 'ab') as file: file.write(b'end')
os.rename('old', 'new')
data = open('/work/new/big.bin', 'rb').read()
data == bytes(range(256)) * 40_000 + b'end', [str(path) for path in pathlib.Path('/work').rglob('*.bin')]`;
    const { results, files } = await converse({ code, publish: ['new/big.bin'] });
    expect(results[0]).toContain("(True, ['/work/new/big.bin'])");
    expect(files.map(({ raw, mediaType }) => [raw!.length, mediaType])).toEqual([
      [10_240_003, 'application/octet-stream'],
    ]);
  });
});

describe('code as a model writes it', () => {
  it('reads what it has flushed, and learns what to do without a package or a program', async () => {
    const code = `
import tempfile
with open('a', 'w') as file: file.write('東'); file.flush(); print(open('a').read())
with open('a', 'a') as one, open('a', 'a') as two: two.write('1'); one.write('2')
with tempfile.NamedTemporaryFile('w') as file: file.write('3'); file.flush(); print(open(file.name).read())
import pandas`;
    const { results } = await converse({ code }, { command: 'cat a; echo; yes | head -2; python3 x.py' });
    expect(results[0]).toMatch(/^東\n3\n.*No module named 'pandas'\n.*use the standard library/s);
    expect(results[1]).toMatch(/^東12\ny\ny\nbash: python3: command not found\n.*ls \/bin/);
  });
});

describe('publishing', () => {
  it("sends only files of the working folder, and only a successful call's", async () => {
    const { results, files } = await converse(
      {
        command: 'mkdir out; cd out; echo x > Totals.XLSX',
        publish: ['Totals.XLSX', 'absent.csv', '../../repl/state.pickle', '.'],
      },
      { command: 'false', publish: ['Totals.XLSX'] },
    );
    expect(results[0].split('\n')).toEqual([
      expect.stringContaining('Published Totals.XLSX'),
      '[Not published: there is no file /work/out/absent.csv.]',
      '[Not published: ../../repl/state.pickle is outside /work.]',
      '[Not published: "shell/out" is a folder, not a file.]',
    ]);
    expect(results[1]).toBe('[Exit code 1.]\n[Nothing was published.]');
    expect(files).toMatchObject([
      {
        filename: 'Totals.XLSX',
        mediaType: 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet',
      },
    ]);
  });
});

it.each([0, 601, NaN])('refuses a time limit of %d', (timeoutSeconds) => {
  expect(() => shell({ timeoutSeconds })).toThrow('from 1 to 600');
});
