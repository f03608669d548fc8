// What a Linux sandbox adds to the contract, in both places.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { describeEach, LINUX_KINDS, MIB, printed } from './conversation.ts';

/** The files whose content the workspace gave out or took in. */
const moved = (requests) =>
  requests.flatMap(({ input: { ranges = [], changes } }) =>
    [...ranges, ...(changes?.written ?? [])].map(({ path }) => path),
  );

describeEach(LINUX_KINDS, (converse) => {
  it('shows a plot to the model and hands it to the caller', async () => {
    const { python, shown, published } = converse();
    const code = 'import pandas as pd\npd.Series({"a": 1, "b": 2}).plot.bar().figure.savefig("plot.png")';
    expect(await python(code, { show: ['plot.png', 'absent.png'], publish: ['/work/plot.png'] })).toMatch(
      /\[Not shown: there is no file \/work\/absent.png.\]\n\[Published plot.png/,
    );
    expect(shown).toMatchObject([{ filename: 'plot.png', mediaType: 'image/png' }]);
    expect(published).toEqual(shown);
    expect(Buffer.from(shown[0].raw).toString('latin1', 1, 4)).toBe('PNG');
  });

  it('keeps what cannot be saved while it lives, and then tells the model what it took', async () => {
    const { python, bash, lose } = converse();
    await python(`import numpy, pandas, sqlite3
db, huge, table = sqlite3.connect(":memory:"), numpy.ones(5_000_000), pandas.DataFrame({"n": range(50_000)})
same, axes = {"table": table}, table.head().plot()`);
    await bash('touch /tmp/scratch');
    expect(await python('print(db.execute("select 1").fetchone(), huge.sum())')).toBe('(1,) 5000000.0');
    await lose();
    expect(await bash('ls /tmp')).toMatch(/^\[This is a new sandbox.*\/tmp.*gone.\]$/);
    const result = await python('print(table.n.sum(), same["table"] is table)');
    expect(result).toMatch(
      /are lost: axes \(Axes\w*\), db \(Connection\), huge \(all variables together may take 32 MiB/,
    );
    expect(printed(result)).toBe('1249975000 True');
    expect(await python('1')).toBe('1');
  });

  it('moves only the one file that changed among 1,000', async () => {
    const { python, bash, requests, workspace, lose } = converse();
    await bash('for n in $(seq 1000); do echo $n > $n.txt; done');
    await python('import pandas; table = pandas.DataFrame({"n": range(100_000)})');
    const movedBy = async (call) => ((requests.length = 0), await call(), moved(requests));

    expect(await movedBy(() => bash('cat *.txt > /dev/null; touch 1.txt; echo 9 > 7.txt'))).toEqual([
      'work/7.txt',
    ]);
    expect(await movedBy(() => python('open("8.txt", "w").write("9")'))).toEqual(['work/8.txt']);
    await workspace.write('shell/9.txt', 'new');
    expect(await movedBy(() => bash('cat 9.txt'))).toEqual(['work/9.txt']);
    // The table stays where it is.
    expect((await movedBy(() => python('other = 1'))).toSorted()).toEqual([
      'state/python/header.json',
      'state/python/variables.pickle',
    ]);
    await lose();
    requests.length = 0;
    expect(printed(await bash('cat *.txt | wc -c'))).toBe('3893');
    expect(requests.length).toBeLessThan(12);
  });

  it('notices a write of the same size at once, and one through memory', async () => {
    const { python, workspace, text } = converse();
    for (const digit of '123') {
      await workspace.write('shell/a', 'x');
      await python(
        `import mmap; file = open("a", "r+b"); view = mmap.mmap(file.fileno(), 0); view[0]; view[:] = b"${digit}"`,
      );
      expect(await text('a')).toBe(digit);
    }
    await python('view[:] = b"4"; view.close()');
    expect(await text('a')).toBe('4');
  });

  it('runs the same Python in the shell, and keeps functions and arrays', async () => {
    const { python, bash } = converse();
    const code = 'import sys, pandas; print(sys.prefix, sys.version, pandas.__file__)';
    expect(await bash(`python3 -c '${code}'`)).toBe(await python(code));
    await bash(
      `list=(1 '2 3'); declare -A map=([k]=v); say() { echo "<$1>"; }; IFS=,; set -eu; trap 'echo bye' EXIT`,
    );
    expect(await bash('say "${list[1]}${map[k]}"; read line; echo "[$line]"\nnope')).toBe(
      '<2 3v>\n[]\nbash: line 2: nope: command not found\n[Exit code 127.]',
    );
    await bash('set -e; EARLY=1; false; EARLY=2');
    expect(await bash('echo $EARLY; exec true')).toMatch(
      /^1\n\[This call's variables and directory were not kept/,
    );
    await bash(
      'shopt -s extglob\ndigits() { case $1 in +([0-9])) echo digits;; esac; }; last() { echo last; }',
    );
    expect(await bash('digits 12; last')).toBe('digits\nlast');
  });

  it.each([
    ['processes', 'for n in $(seq 400); do sleep 600 & done; wait', /more than 256 processes/],
    [
      'processes that leave their session',
      'for n in $(seq 400); do setsid -f sleep 600; done; sleep 600',
      /more than 256 processes/,
    ],
    [
      'memory',
      `for n in 1 2 3 4; do python3 -c 'import time; a = b"x" * (48 << 20); time.sleep(600)' & done; wait`,
      /limit is 128 MiB/,
    ],
    ['output', 'yes', /printed more than 100 MiB/],
    [
      'the disk',
      'for n in $(seq 21); do fallocate -l 50M /tmp/$n; done; sleep 600',
      /filled the disk.*1032 MiB. \/tmp was emptied/,
    ],
    ['the size of a file', 'truncate -s 1T huge', /"\/work\/huge" is too large.*64 MiB/],
    ["one call's changes", 'truncate -s 50M 1 2 3 4', /may write at most 192 MiB/],
    ['the number of files', 'seq 5100 | xargs touch', /at most 5000 files/],
    ['the length of a path', 'mkdir -p $(printf "d/%.0s" $(seq 1500))', /longer than 512 bytes/],
    ['a name that is not text', `touch $'\\xff'`, /b'\/work\/\\xff' is not UTF-8/],
    ['its variables', 'BIG=$(head -c 2000000 /dev/zero | tr "\\0" x)', /more than 1 MiB/],
  ])('stops a call at the limit on %s, and leaves nothing of it', async (_, command, message) => {
    vi.stubEnv('A2A_SANDBOX_MEMORY_MIB', message.source.includes('128') ? '128' : undefined);
    onTestFinished(() => void vi.stubEnv('A2A_SANDBOX_MEMORY_MIB', undefined));
    const { bash } = converse({ quotaBytes: 8 * MIB });
    await bash('echo kept > a');
    expect(await bash(`echo lost > a; ${command}`)).toMatch(message);
    expect(await bash('cat a; ls . /tmp; grep -ls "^sleep" /proc/*/comm; true')).toBe('kept\n.:\na\n\n/tmp:');
  });

  it('ends what a call leaves running, and pauses Python between calls', async () => {
    const { bash, python } = converse();
    expect(await bash('(sleep 0.3; touch late) >/dev/null 2>&1 &')).toMatch(
      /^\[Processes end with their call, and \d still ran.\]$/,
    );
    await python(`import os, threading, time
def write(): 
    while not os.path.exists("go"): time.sleep(0.01)
    open("went", "w").close()
thread = threading.Thread(target=write); thread.start()`);
    expect(await bash('touch go; sleep 0.5; ls')).toBe('go');
    expect(await python('thread.join(); sorted(os.listdir())')).toBe("['go', 'went']");
  });

  it('keeps no link, pipe or socket, and survives closed folders', async () => {
    const { bash, root, text } = converse();
    expect(
      await bash(
        'ln -s /etc link; mkfifo pipe; mkdir shut; echo in > shut/a; ln shut/a b; chmod 0 shut/a shut .',
      ),
    ).toMatch(
      /^\[Only files and folders are kept.*Removed: \/work\/(link, \/work\/pipe|pipe, \/work\/link)\]$/,
    );
    expect([readdirSync(join(root, 'one/shell')), await text('shut/a')]).toEqual([['b', 'shut'], 'in\n']);
  });

  it.each([
    ['import os; os._exit(3)', /Python ended early, with exit code 3/],
    ['import ctypes; ctypes.string_at(0)', /Python was ended by signal 11/],
    ['import os; os.closerange(3, 100)', /Python ended early/],
  ])('goes on after %s', async (code, message) => {
    const { python } = converse();
    await python('word = "kept"');
    expect(await python(`word = "lost"; ${code}`)).toMatch(message);
    expect(printed(await python('print(word)'))).toBe('kept');
  });

  it('outlives code that kills all it can, forks, reads input or cannot be saved', async () => {
    const { python, bash } = converse();
    await python('word = "kept"');
    await bash(
      'kill -9 $(grep -l python /proc/*/comm | cut -d/ -f3 | grep -vx -e 1 -e $PPID); rm -rf /tmp/* /tmp/.sandbox',
    );
    expect(
      printed(
        await python(
          'import os; child = os.fork(); child and os.waitpid(child, 0); print(word) if child else None',
        ),
      ),
    ).toBe('kept');
    expect(await python('input()')).toContain('EOFError');
    expect(await python('class Crash:\n  def __reduce__(self): os._exit(1)\ncrash = Crash()')).toBe(
      '[No output.]',
    );
    expect(await python('del crash; print(word)')).toBe('kept');
  });

  it('saves the other variables again once a value that broke the save is gone', async () => {
    const { python, lose } = converse();
    await python(
      'import os\nword = "kept"\nclass Crash:\n  def __reduce__(self): os._exit(1)\ncrash = Crash()',
    );
    await python('del crash');
    await lose();
    expect(printed(await python('print(word)'))).toBe('kept');
  });

  it('forgets variables whose files were removed, and says so if they cannot be read', async () => {
    const { python, workspace } = converse();
    await python('word = 1');
    await workspace.remove('repl');
    expect(await python('word')).toContain('NameError');
    await python('word = 1');
    await workspace.write('repl/linux/python/variables.pickle', 'torn');
    expect(await python('2')).toMatch(
      /^\[Python was restarted, and its variables could not be restored .*Lost: word\]\n2$/,
    );
  });

  it("does not overwrite a newer release's variables", async () => {
    const { python, bash, workspace } = converse();
    await workspace.write('repl/linux/python/header.json', '{"format":2}');
    await workspace.write('repl/linux/shell.json', '{"format":2}');
    for (const call of [python, bash]) {
      expect(await call('1')).toMatch(/format 2, from a newer a2a-cdk/);
      expect(await call('', { reset: true })).toBe('[No output.]');
    }
  });

  it('keeps a file that comes back where a folder had replaced it', async () => {
    const { bash, text } = converse();
    for (const command of ['echo a > x', 'rm x; mkdir x', 'rmdir x; echo a > x']) await bash(command);
    expect(await text('x')).toBe('a\n');
  });

  it.each(['echo 2 >> d/rows', 'mv d/rows old', 'mv d e'])(
    'does not let Python write to a lost file when `%s` is rolled back',
    async (command) => {
      const { python, bash } = converse();
      await python('import os; os.mkdir("d"); out = open("d/rows", "w"); out.write("1")');
      await bash(`${command}; sleep 600`, { timeoutSeconds: 1 });
      expect(await python('out.write("3")')).toMatch(/Python was restarted.*lost: out [^]*NameError/);
    },
  );

  it("restores a large table of the session's own objects with their class", async () => {
    const { python, lose } = converse();
    await python(
      'import enum, pandas\nclass Color(enum.Enum): RED = 1\ntable = pandas.DataFrame({"color": [Color.RED] * 20_000})',
    );
    await lose();
    expect(printed(await python('print((table.color == Color.RED).sum())'))).toBe('20000');
  });

  it("saves without doubling the memory or running a value's `__del__`", async () => {
    vi.stubEnv('A2A_SANDBOX_MEMORY_MIB', '512');
    onTestFinished(() => void vi.stubEnv('A2A_SANDBOX_MEMORY_MIB', undefined));
    const { python, files } = converse();
    const code = `
import numpy, os
class Owner:
    def __del__(self): os.remove("owned")
open("owned", "w").close(); owner = Owner()
for n in range(16): globals()[f"array{n}"] = numpy.random.rand(2_500_000)`;
    expect([await python(code), await files()]).toEqual(['[No output.]', ['owned']]);
  });

  it('runs what a notebook would, call after call', async () => {
    const { python, bash } = converse();
    const wrap =
      'import io, sys; sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8"); print("東")';
    expect([await python(wrap), await python(wrap), await python('sys.stdout = io.StringIO()')]).toEqual([
      '東',
      '東',
      '[No output.]',
    ]);
    expect(
      await python(
        'import multiprocessing\ndef square(n): return n * n\nwith multiprocessing.Pool(2) as pool: display(pool.map(square, [2, 3]))',
      ),
    ).toBe('[4, 9]');
    expect(
      await python('import pandas; pandas.DataFrame({f"column{n}": [n] for n in range(20)})'),
    ).not.toContain('...');
    await bash(`kill ${await python('import os; os.getpid()')}`);
    expect(printed(await python('square(4)'))).toBe('16');
  });

  it('loses only the values that cannot be read back, whatever their size', async () => {
    const { python, lose } = converse();
    await python(`
import numpy, pandas, pathlib
class Picky(Exception):
    def __init__(self, one, two): super().__init__(one)
class Plain: pass
pathlib.Path("gone.py").write_text("class Thing: pass"); import gone
array, index, mixed = numpy.ones(500_000), pandas.Index(numpy.arange(20_000)), pandas.DataFrame({"n": range(10_000), "p": Plain()})
job, errors = {"error": Picky(1, 2), "body": "x" * 2_000_000}, pandas.Series([Picky(1, 2)] * 10_000)
things = pandas.Series([gone.Thing()] * 10_000); pathlib.Path("gone.py").unlink()`);
    await lose();
    const result = await python(
      'print(array.sum(), index[-1], mixed.n.sum(), isinstance(mixed.p[0], Plain))',
    );
    expect(result).toMatch(/are lost: job \(dict\), errors \(Series\)\. Not restored: gone, things /);
    expect(printed(result)).toBe('500000.0 19999 49995000 True');
  });

  it("undoes a stopped call's moves and modes, also for Python's directory", async () => {
    const { python, bash, files } = converse();
    await python('import os; os.mkdir("d"); os.chdir("d"); open("../plain", "w").close()');
    await bash('mv d e; chmod 444 plain; sleep 600', { timeoutSeconds: 1 });
    await python('open("out", "w").close()');
    expect([await files(), await bash('stat -c %a plain; rm -r d')]).toEqual([['d/out', 'plain'], '644']);
    expect(await python('os.getcwd()')).toBe(
      "[The working directory /work/d is gone. It is now /work.]\n'/work'",
    );
  });

  it("does not take a function's variables for the script's", async () => {
    const { bash } = converse();
    await bash('word=outer');
    expect(await bash('die() { local word=inner; exit 1; }; die')).toContain('were not kept');
    expect(await bash('echo $word')).toBe('outer');
  });

  it('says which packages there are', async () => {
    expect(await converse().python('import absent')).toMatch(/No module named 'absent'\n\[Besides.* pandas/);
  });
});
