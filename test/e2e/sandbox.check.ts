import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { A2AServer, AgentAuth } from 'a2a-cdk';
import { Size } from 'aws-cdk-lib';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { stateOf } from '../rig/caller.ts';
import { listen } from '../rig/loopback.ts';
import { startRig } from '../rig/rig.ts';

const CANARY = 'canary-7f3a';
const MIB = 1024 * 1024;
const support = (name) => join(import.meta.dirname, 'support', name);

// The model makes the calls that the message lists, all at once.
const rig = await startRig({
  stack: (stack) =>
    new A2AServer(stack, 'Agent', {
      entry: support('sandbox-agent.ts'),
      auth: AgentAuth.apiKey({ callers: ['ann', 'bob'] }),
      workspaceQuota: Size.mebibytes(8),
    }),
  environment: { CANARY, A2A_LEASE_SECONDS: '2' },
  model: (_, { text, toolResults }) => (toolResults.length > 0 ? 'Done.' : JSON.parse(text.split('\n')[0])),
});
const server = rig.server();
const workspace = server.workspace!;
const mount = workspace.mount!;

afterAll(() => rig.close());

const python = (code, tool = 'python_repl') => ({ tool, input: { code } });
const bash = (command, tool = 'shell') => ({ tool, input: { command } });
const lastResults = () => rig.bedrock.calls.at(-1)!.toolResults.map(({ text }) => text);

/** Gives what the model was told of each call. */
async function make(calls, { contextId, name = 'ann', instance = 'first' }) {
  const task = await server.caller({ name, instance }).send(JSON.stringify(calls), { contextId });
  expect(stateOf(task)).toBe('COMPLETED');
  return lastResults();
}

function folderHolding(path) {
  return join(
    mount,
    readdirSync(mount).find((key) => existsSync(join(mount, key, path)))!,
  );
}

it('totals an attached CSV in Python, and returns the result as a file', async () => {
  const csv = '\uFEFFregion,amount\r\nNord,10.10\r\n"Süd, Ost",5\r\nNord,0.20\r\n';
  const code = readFileSync(support('total-by-region.py'), 'utf8');
  const task = await server
    .caller({ instance: 'first' })
    .send([
      { text: JSON.stringify([{ tool: 'python_repl', input: { code, publish: ['totals.csv'] } }]) },
      { raw: Buffer.from(csv).toString('base64'), filename: 'sales.csv', mediaType: 'text/csv' },
    ]);

  expect(stateOf(task)).toBe('COMPLETED');
  const [file] = task.artifacts.find(({ name }) => name === 'totals.csv').parts;
  expect(file).toMatchObject({ filename: 'totals.csv', mediaType: 'text/csv' });
  expect(Buffer.from(file.raw, 'base64').toString()).toBe('region,total\r\nNord,10.30\r\n"Süd, Ost",5\r\n');
});

describe("a context's state", () => {
  const contextId = 'kept';
  const look = [
    bash('pwd; echo "[$WORD]"; cat /work/notes/a'),
    python('print(twice(word), open("notes/a").read())'),
  ];

  it('moves to other instances, after parallel calls that ran in order', async () => {
    await make(
      [
        bash('mkdir notes; cd notes; WORD=plum; echo pear > a'),
        python('word = open("notes/a").read().strip()\ndef twice(text): return text * 2'),
      ],
      { contextId },
    );
    await workspace.killAll();
    expect(await make(look, { contextId, instance: 'second' })).toEqual([
      '/work/notes\n[plum]\npear',
      'pearpear pear',
    ]);
  });

  it.each([
    ['another context', { contextId: 'other' }],
    ['another caller who uses the same contextId', { contextId, name: 'bob' }],
  ])('is invisible to %s', async (_, who) => {
    const [inShell, inPython] = await make(look, who);
    expect(inShell).toMatch(/^\/work\n\[\]\n.*No such file/);
    expect(inPython).toContain("NameError: name 'twice' is not defined");
  });

  it('stays whole through endless loops, huge output and a full quota', async () => {
    const results = await make(
      [
        python('word = "lost"; open("notes/a", "w").write("lost")\nwhile True: pass', 'brief_python'),
        bash('WORD=lost; echo lost > a; while true; do sleep 0.1; done', 'brief_shell'),
        python('word = "lost"; print("x" * 50_000_000, "end"); open("notes/a", "wb").write(bytes(9 << 20))'),
        bash('WORD=lost; cd ..; seq 100000 | tee part; for n in $(seq 16); do cat part; done > notes/a'),
        ...look,
      ],
      { contextId },
    );
    for (const result of results.slice(0, 2)) expect(result).toContain('time limit of 1 s');
    for (const result of results.slice(2, 4)) {
      expect(result).toMatch(
        /output were left out[^]*(end|100000)\n[^]*The workspace is full.*quota is 8 MiB/,
      );
      expect(result.length).toBeLessThan(31_000);
    }
    expect(results.slice(4)).toEqual(['/work/notes\n[plum]\npear', 'pearpear pear']);
  });
});

it("keeps code from the host's files, variables and network, and from other tools' state", async () => {
  const contextId = 'canary';
  const written = [{ tool: 'round_trip', input: { path: 'browser/cookies', bytes: 1 } }];
  await make(written, { contextId });
  await make([bash('true')], { contextId });
  const folder = folderHolding('browser/cookies');
  const canaryFile = join(mount, 'canary');
  for (const path of [canaryFile, join(folder, 'browser/cookies')]) writeFileSync(path, CANARY);
  symlinkSync(canaryFile, join(folder, 'shell/link'));
  let connections = 0;
  const listener = await listen((_, response) => response.end(`${CANARY} ${++connections}`));
  onTestFinished(() => listener.close());
  const paths = [canaryFile, '../../canary', '../browser/cookies', '/browser/cookies', 'link'];

  const [inShell, inPython] = await make(
    [
      bash(
        `cat ${paths.join(' ')}; env; curl ${listener.url}; echo changed > ${canaryFile}; echo x > ../browser/cookies`,
      ),
      python(`
import _socket, os
for path in ${JSON.stringify(paths)}:
    try: print(open(path).read())
    except OSError as error: print(type(error).__name__)
print(os.environ)
try: _socket.SocketType().connect(("127.0.0.1", ${new URL(listener.url).port}))
except OSError: print("no network")`),
    ],
    { contextId },
  );
  expect(inShell.match(/No such file/g)).toHaveLength(paths.length);
  expect(inPython.match(/FileNotFoundError/g)).toHaveLength(paths.length);
  expect(inPython).toContain('no network');
  expect(inShell + inPython).not.toMatch(new RegExp(`${CANARY}|AWS_`));
  expect(connections).toBe(0);
  for (const path of [canaryFile, join(folder, 'browser/cookies')])
    expect(readFileSync(path, 'utf8')).toBe(CANARY);
});

it('moves a file larger than a Lambda payload', async () => {
  const calls = [{ tool: 'round_trip', input: { path: 'shell/large', bytes: 7 * MIB } }];
  expect(await make(calls, { contextId: 'large' })).toEqual(['same']);
});

it('ships the commands that need a worker of their own', async () => {
  const calls = [bash(`sqlite3 db 'create table t(n); insert into t values (1), (2); select sum(n) from t'`)];
  expect(await make(calls, { contextId: 'commands' })).toEqual(['3']);
});

describe('a command runs once', () => {
  const append = [bash('echo once >> log; cat log')];
  function onFirstInvoke(act) {
    const remove = rig.intercept((call) => {
      if (call.action !== 'lambda:InvokeFunction') return undefined;
      remove();
      return act(call);
    });
  }

  it('when its reply is lost and the SDK retries', async () => {
    const before = workspace.invocations.length;
    onFirstInvoke(() => 'lostReply');
    expect(await make(append, { contextId: randomUUID() })).toEqual(['once']);
    expect(workspace.invocations.length - before).toBe(2);
  });

  it('when its runner dies and another takes the turn over', async () => {
    const before = workspace.invocations.length;
    onFirstInvoke(({ instance }) => instance.kill());
    const caller = server.caller();
    const { id } = await caller.submit(JSON.stringify(append));
    await expect.poll(async () => stateOf(await caller.get(id)), { interval: 250 }).toBe('COMPLETED');
    expect(lastResults()).toEqual(['once']);
    expect(workspace.invocations.length - before).toBe(2);
  });
});

it("sweeps an expired context on the schedule's event, and keeps the others", async () => {
  await make([{ tool: 'round_trip', input: { path: 'expiring', bytes: 1 } }], { contextId: 'expiring' });
  const expired = folderHolding('expiring');
  utimesSync(join(expired, '.a2a/used'), 0, 0);
  const others = readdirSync(mount).filter((name) => join(mount, name) !== expired);

  const [{ Input }] = rig.template.all('AWS::Events::Rule')[0].properties.Targets;
  expect(JSON.parse((await workspace.call(Input)).payload)).toEqual({ removed: 1, failed: 0, unvisited: 0 });
  expect(readdirSync(mount)).toEqual(others);
});

it('ships the interpreters in the workspace function alone', () => {
  const codeOf = ({ resource }) => {
    const folder = rig.template.assetDirectory(resource.properties.Code);
    const scripts = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter(
      (name) => /\.m?js$/.test(name) && name !== 'node_modules/sql.js',
    );
    return scripts.map((name) => readFileSync(join(folder, name), 'utf8')).join('');
  };
  expect(codeOf(workspace).includes('OverlayFs')).toBe(true);
  expect(codeOf(server.api).includes('OverlayFs')).toBe(false);
});

it('made only calls that IAM and Bedrock would accept', async () => {
  expect(await rig.denied()).toEqual([]);
  expect(rig.bedrock.calls.flatMap(({ refusals }) => refusals)).toEqual([]);
});
