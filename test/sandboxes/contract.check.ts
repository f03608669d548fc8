// What python_repl and shell promise, whichever sandbox runs them.
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { TurnStopped } from '../../lambda/core/errors.ts';
import { defineAgent } from '../../lambda/runtime.ts';
import { scriptedModel } from '../../lambda/testing/index.ts';
import { linuxSandbox, shell } from '../../lambda/tools/index.ts';
import { listen } from '../rig/loopback.ts';
import { temporaryRoot } from '../workspace/temporary-root.ts';
import { describeEach, LINUX_KINDS, MIB, printed } from './conversation.ts';
import { DEFINITIONS, USES, USES_GIVE } from './python-definitions.ts';

const UNCHANGED = 'Files and variables are as they were before this call.';

describeEach(['interpreters', ...LINUX_KINDS], (converse, kind) => {
  it('keeps definitions through an error and a restart, and names what it could not keep', async () => {
    const { python, lose } = converse();
    const first = await python(DEFINITIONS);
    expect(first).toMatch(/^Error: [^]*1 \/ 0[^]*ZeroDivisionError/);
    await lose();
    const second = await python(USES);
    expect(second.split('\n').at(-1)).toBe(USES_GIVE);
    expect(first + second).toMatch(/numbers \(generator\), picky \(Picky\), huge \(.*32 MiB.*\), log /);
    expect(await python('print(open("log.txt").read()); rate', { reset: true })).toMatch(
      /^Error: left open\n[^]*NameError/,
    );
  });

  it("keeps the shell's variables and directory through a restart, until a reset", async () => {
    const { bash, lose } = converse();
    expect(await bash(`mkdir 'a b'; cd 'a b'; WORD='pl"um $x 東'; export OTHER=1; false`)).toBe(
      '[Exit code 1.]',
    );
    await lose();
    expect(printed(await bash('pwd; echo "$WORD $OTHER"; unset OTHER'))).toBe('/work/a b\npl"um $x 東 1');
    expect(await bash('echo "[$OTHER]"')).toBe('[]');
    expect(await bash('pwd; echo "[$WORD]"; ls', { reset: true })).toBe('/work\n[]\na b');
  });

  it("works on the workspace's own files, both ways", async () => {
    const { bash, python, workspace, text, files } = converse();
    await workspace.write('shell/old/run.sh', 'echo ran');
    await workspace.write('shell/becomes-folder', '');
    await workspace.write('shell/Größe 1.txt', 'one');
    await bash(
      'mv old new; chmod +x new/run.sh; mkdir empty; rm becomes-folder; mkdir becomes-folder; touch becomes-folder/in',
    );
    expect(await files()).toEqual(['Größe 1.txt', 'becomes-folder/in', 'new/run.sh']);

    await workspace.write('shell/Größe 1.txt', 'two');
    await workspace.remove('shell/becomes-folder');
    await workspace.write('shell/becomes-folder', 'a file again');
    expect(
      await bash('new/run.sh; cat Größe*; echo; cat becomes-folder; echo; test -d empty && echo empty'),
    ).toBe('ran\ntwo\na file again\nempty');
    await python(
      'open("Größe 1.txt", "w").write("six"); import shutil; shutil.rmtree("new"); open("new", "w").write("file")',
    );
    expect([await text('Größe 1.txt'), await text('new')]).toEqual(['six', 'file']);
  });

  it('moves a file larger than a request, in and out', async () => {
    const { python, workspace, published } = converse();
    const content = randomBytes(9 * MIB + 1);
    await workspace.write('shell/in.bin', content);
    await python('open("out.bin", "wb").write(open("in.bin", "rb").read()[::-1])', { publish: ['out.bin'] });
    expect(content.reverse().equals(published[0].raw)).toBe(true);
  });

  it("finds the caller's attachment, and publishes a file", async () => {
    const input = { command: 'tr a-z A-Z < attachments/notes.txt > loud.txt', publish: ['loud.txt'] };
    const agent = defineAgent({
      name: 'a',
      description: 'A.',
      model: scriptedModel([{ tool: 'shell', input }, 'Done.']),
      tools: [shell(kind === 'interpreters' ? {} : { sandbox: linuxSandbox() })],
      strictToolPolicy: true,
      workspaceDir: temporaryRoot(),
    });
    const { artifacts } = await agent.invoke([
      { text: 'Go.' },
      { raw: Buffer.from('hello'), filename: 'notes.txt' },
    ]);
    const [file] = artifacts.flatMap(({ parts }) => parts).filter(({ raw }) => raw);
    expect(Buffer.from(file.raw!).toString()).toBe('HELLO');
  });

  it('runs a repeated call once, also after a restart', async () => {
    const { bash, lose, text } = converse();
    const append = () => bash('echo $RANDOM >> log; cat log', { callId: 'same' });
    const first = await append();
    expect(await append()).toBe(first);
    await lose();
    expect([await append(), await text('log')]).toEqual([first, `${first}\n`]);
  });

  it('runs parallel calls in their order', async () => {
    const { bash, python } = converse();
    const results = await Promise.all([
      bash('sleep 0.2; echo 1 > log'),
      python('print(2, file=open("log", "a"))'),
      bash('cat log'),
    ]);
    expect(results[2]).toBe('1\n2');
  });

  it.each([
    // The limit includes the interpreter's start, which can take over a second on a busy machine.
    ['time', 'while True: pass', { timeoutSeconds: 5 }, /time limit of 5 s/],
    ['the quota', 'open("big", "wb").write(bytes(9 << 20))', {}, /workspace is full.*quota is 8 MiB/],
    ['a name that the workspace refuses', 'open("a\\nb", "w").close()', {}, /control character/],
  ])('stops Python at %s, and undoes the call', async (_, code, options, message) => {
    const { python, files } = converse({ quotaBytes: 8 * MIB });
    await python('word = ["kept"]; open("a", "w").write("kept"); open("b", "w").close()');
    const result = await python(
      `import os; print("began"); word[0] = "lost"; open("a", "w").write("lost"); os.remove("b")\n${code}`,
      options,
    );
    expect(result).toMatch(/^Error: began\n/);
    expect(result).toMatch(message);
    expect(result).toContain(UNCHANGED);
    expect(await files()).toEqual(['a', 'b']);
    expect(printed(await python('import os; print(word[0], open("a").read(), *sorted(os.listdir()))'))).toBe(
      'kept kept a b',
    );
  });

  it('stops the shell at its time limit, and undoes the call', async () => {
    const { bash } = converse();
    await bash('WORD=kept; echo kept > a');
    const result = await bash('WORD=lost; echo lost > a; mkdir d; cd d; while true; do sleep 0.1; done', {
      timeoutSeconds: 1,
    });
    expect(result).toContain(`time limit of 1 s. ${UNCHANGED}`);
    expect(await bash('echo $WORD; cat a; ls')).toBe('kept\nkept\na');
  });

  it('says when memory runs out, and goes on working', async () => {
    vi.stubEnv('A2A_SANDBOX_MEMORY_MIB', '128');
    onTestFinished(() => void vi.stubEnv('A2A_SANDBOX_MEMORY_MIB', undefined));
    const { python } = converse();
    await python('word = "kept"');
    expect(
      await python('def hog():\n  held = []\n  for _ in range(60): held.append(b"x" * (64 << 20))\nhog()'),
    ).toMatch(/^Error: [^]*(MemoryError|ran out of memory)/);
    expect(printed(await python('print(word)'))).toBe('kept');
  });

  it('keeps both ends of a long output', async () => {
    const result = await converse().python('print("start", "x" * 50_000_000, "end")');
    expect(result).toMatch(/^start x+\n\[\d+ bytes of output were left out\]\nx+ end$/);
    expect(result.length).toBeLessThan(31_000);
  });

  it('is stopped by a cancel, and changes nothing', async () => {
    const { bash, requests, files } = converse();
    await bash('WORD=kept');
    requests.length = 0;
    const cancel = new AbortController();
    const running = bash('WORD=lost; touch late; sleep 600', { signal: cancel.signal, timeoutSeconds: 600 });
    await expect
      .poll(() => requests.some((request) => request.operation === 'run' || request.input.amendment))
      .toBe(true);
    cancel.abort(new TurnStopped('canceled'));
    expect(await running).toMatch(/^Error: .*canceled/);
    expect([await bash('echo $WORD; ls'), await files()]).toEqual(['kept', []]);
  });

  it("keeps code from other contexts, other tools' state, and the server's files, variables and network", async () => {
    vi.stubEnv('CANARY', 'canary-7f3a');
    const { root, bash, python, workspace } = converse();
    await converse({ root, key: 'other' }).bash('echo canary-7f3a > secret; WORD=canary-7f3a');
    await workspace.write('browser/cookies', 'canary-7f3a');
    await workspace.write('shell/own', '');
    const canary = join(root, 'canary');
    writeFileSync(canary, 'canary-7f3a');
    symlinkSync(canary, join(root, 'one/shell/planted'));
    let connections = 0;
    const listener = await listen((_, response) => response.end(String(++connections)));
    onTestFinished(() => listener.close());

    const paths = [
      canary,
      join(root, 'other/shell/secret'),
      '../browser/cookies',
      '../../other/shell/secret',
      'planted',
      import.meta.filename,
    ];
    const inShell = await bash(`cat '${paths.join("' '")}'; env; echo $WORD; echo changed > '${canary}'`);
    const inPython = await python(`
import _socket, glob, os
for path in ${JSON.stringify(paths)} + glob.glob("/proc/*/environ"):
    try: print(open(path).read())
    except OSError as error: print(type(error).__name__)
print(os.environ)
try: _socket.SocketType().connect(("127.0.0.1", ${new URL(listener.url).port}))
except OSError: print("no network")`);
    expect(inShell.match(/cat: .*No such file/g)).toHaveLength(paths.length);
    expect(inPython.match(/FileNotFoundError/g)).toHaveLength(paths.length);
    expect(inPython).toContain('no network');
    expect(inShell + inPython).not.toMatch(/canary-7f3a|AWS_/);
    expect([connections, readFileSync(canary, 'utf8')]).toEqual([0, 'canary-7f3a']);
  });

  it('never lets a link lead our own reads or writes outside', async () => {
    const { root, bash, workspace, published } = converse();
    const outside = temporaryRoot();
    writeFileSync(join(outside, 'secret'), 'canary');
    await workspace.write('shell/folder/a', 'a');
    await bash(
      `rm -r folder; ln -s '${outside}' folder; ln -s '${outside}/secret' file; ln -s /etc/ld.so.cache system; true`,
      {
        publish: ['file', 'folder/secret', 'system'],
      },
    );
    await workspace.write('shell/folder/new', 'ours');
    await workspace.write('shell/file', 'ours');
    expect(await bash('cat folder/new file')).toBe('oursours');
    expect(published).toEqual([]);
    expect([existsSync(join(outside, 'new')), readFileSync(join(outside, 'secret'), 'utf8')]).toEqual([
      false,
      'canary',
    ]);
    expect(readFileSync(join(root, 'one/shell/folder/new'), 'utf8')).toBe('ours');
  });

  it('keeps nothing after an erasure', async () => {
    const { root, bash, python, workspace } = converse();
    await bash('WORD=private; echo private | tee file > /tmp/file');
    await python('word = "private"');
    await workspace.erase();
    expect(existsSync(join(root, 'one'))).toBe(false);
    expect((await bash('echo $WORD; cat file /tmp/file')) + (await python('word'))).not.toContain('private');
  });
});
