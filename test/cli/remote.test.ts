import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { scratchFolder } from '../support/scratch.ts';
import { cli } from './run-cli.ts';
import { API_KEY, startSampleServer } from './sample-server.ts';

let server: Awaited<ReturnType<typeof startSampleServer>>;
beforeAll(async () => void (server = await startSampleServer()));
afterAll(() => server.close());

const line = (command: string, ...args: string[]) => [
  ...command.split(' '),
  server.url,
  ...args,
  '--api-key',
  API_KEY,
];
const call = (command: string, ...args: string[]) => cli(line(command, ...args));
const json = async (command: string, ...args: string[]) =>
  JSON.parse((await call(command, ...args, '--json')).out);

describe('card', () => {
  it("shows a card, with the server's control characters disarmed", async () => {
    const { code, out } = await cli(['card', server.url.replace('http://', '')]);

    expect(code).toBe(0);
    expect(out).toContain(`${server.url} (JSONRPC 1.0)`);
    expect(out).toContain('echo: Repeats \uFFFD[2Jthings.');
    expect(await json('card')).toMatchObject({ name: 'sample' });
  });
});

describe('send', () => {
  it('prints the answer alone, and how to continue beside it', async () => {
    const first = await call('send', 'plum');
    const [, context] = /--context (\S+)/.exec(first.err)!;

    expect(first).toMatchObject({ code: 0, out: 'You said plum\n' });
    expect((await call('send', 'recall', '--context', context, '--no-stream')).out).toBe('plum\n');
  });

  it('exits 3 on a question, which --task answers, and 1 on a failure', async () => {
    const asked = await call('send', 'book');
    const [, task] = /--task (\S+)/.exec(asked.err)!;

    expect(asked).toMatchObject({ code: 3, out: 'When?\n' });
    expect(await call('send', '--task', task, '--data', '{"at":12}')).toMatchObject({
      code: 0,
      out: 'Booked for {"at":12}.\n',
    });
    expect(await call('send', 'fail')).toMatchObject({
      code: 1,
      out: '',
      err: expect.stringContaining('The task failed: Out of stock.'),
    });
  });

  it('attaches files, and reads a piped message', async () => {
    const folder = scratchFolder({ '予算 1.CSV': 'a,b', 'main.ts': '' });

    const { out } = await cli(line('send', '-', '--file', join(folder, '予算 1.CSV')), '\uFEFFlook\r\n');

    expect(out).toBe('You said look [予算 1.CSV text/csv 3]\n');
  });

  it('saves files inside the folder, and replaces none', async () => {
    const folder = scratchFolder({ 'report.csv': 'mine' });

    await call('send', 'report', '--save', folder);

    expect(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')])).toEqual([
      ['report-2.csv', 'a,b'],
      ['report.csv', 'mine'],
    ]);
  });

  it("adds its type's extension to a saved file that has none", async () => {
    const folder = scratchFolder();

    await call('send', 'table', '--save', folder);

    expect(readdirSync(folder)).toEqual(['table.csv']);
  });

  it('gives bytes as base64 in JSON, and runs a repeated message once', async () => {
    const first = await json('send', 'report', '--message-id', 'once');

    expect(first.artifacts[0].parts[0].raw).toBe('YSxi');
    expect((await json('send', 'report', '--message-id', 'once')).taskId).toBe(first.taskId);
  });

  it('streams before the turn ends, and cancels the task on Ctrl-C', async () => {
    const result = { code: 0, out: '', err: '' };
    const running = cli(line('send', 'wait', '--context', 'interrupted'), '', result);
    await expect.poll(() => result.out).toBe('Thinking. ');

    process.listeners('SIGINT').at(-1)!('SIGINT');

    expect((await running).code).toBe(130);
    expect((await json('tasks list', '--context', 'interrupted')).tasks).toMatchObject([
      { state: 'canceled' },
    ]);
  });

  it('takes the address and key from the environment, unless a flag gives the key', async () => {
    vi.stubEnv('A2A_URL', server.url).stubEnv('A2A_API_KEY', API_KEY);
    onTestFinished(() => void vi.unstubAllEnvs());

    expect(await cli(['send', 'plum'])).toMatchObject({ code: 0, out: 'You said plum\n' });
    expect(await cli(['send', 'plum', '--api-key', 'mistyped'])).toMatchObject({ code: 1, out: '' });
  });

  it('gives up after --timeout', async () => {
    expect(await call('send', 'wait', '--timeout', '1')).toMatchObject({
      code: 1,
      err: expect.stringContaining('gave no result within 1 second'),
    });
  });

  it('says what to do about a missing or mistyped key', async () => {
    expect(await cli(['send', server.url, 'hi'])).toMatchObject({
      code: 1,
      err: expect.stringContaining('--api-key, --token or --iam'),
    });
    expect((await cli(['send', server.url, 'hi', '--api-key', `alice=${API_KEY}`])).err).toContain(
      'without NAME=',
    );
  });
});

describe('chat', () => {
  it('keeps the context, answers questions, attaches files and starts afresh', async () => {
    const file = join(scratchFolder({ 'a b.txt': 'x' }), 'a b.txt');
    const script = [
      `/file '${file}'`,
      'plum',
      '',
      'recall',
      'book',
      'noon',
      '/new',
      'recall',
      '/exit',
      'unsent',
    ];

    const { code, out } = await cli(line('chat'), script.join('\r\n'));

    expect(out).toBe('You said plum [a b.txt text/plain 1]\nplum\nWhen?\nBooked for noon.\nNothing.\n');
    expect(code).toBe(0);
  });
});

describe('tasks', () => {
  it('lists, reads, follows and cancels', async () => {
    const start = async (text: string) =>
      (await call('send', text, '--background', '--context', 'jobs')).out.trim();
    const [slow, waiting] = [await start('slow'), await start('wait')];

    expect(await call('tasks watch', slow)).toMatchObject({ code: 0, out: 'Thinking. Done.\n' });
    expect((await call('tasks get', slow)).out).toMatch(
      /: completed since .*\nContext jobs\nThinking. Done.\n$/,
    );
    expect(await call('tasks cancel', waiting)).toMatchObject({
      code: 0,
      out: `Task ${waiting}: canceled\n`,
    });

    const watched = await call('tasks watch', waiting, '--json');
    expect(watched.code).toBe(1);
    expect(JSON.parse(watched.out.trim().split('\n').at(-1)!)).toMatchObject({
      type: 'result',
      result: { state: 'canceled' },
    });
    expect((await call('tasks list', '--context', 'jobs', '--state', 'TASK_STATE_COMPLETED')).out).toMatch(
      new RegExp(`^TASK .*\n${slow} +completed .* jobs\n$`),
    );
    expect((await call('tasks list', '--context', 'jobs', '--limit', '1')).err).toContain('1 of 2');
    expect((await call('tasks cancel', slow)).code).toBe(1);
    expect(await call('tasks get', 'unknown')).toMatchObject({
      code: 1,
      err: expect.stringContaining('its own caller'),
    });
  });
});

describe('a wrong command line', () => {
  it.each([
    [['sned'], /Did you mean send/],
    [['send', 'hello', 'there'], /in quotes.*must be a URL/],
    [['doctor', '--api-key', 'k'], /give its URL or --stack/],
    [['doctor', '--token-url', 'https://id.example/token'], /give its URL or --stack/],
    [['send', 'a', 'b', 'c'], /too many arguments/],
    [['send', ' '], /nothing to send/],
    [['send', 'hi', '--file', '/no/such.pdf'], /no file at \/no\/such.pdf/],
    [['send', '--data', '{a:1}'], /not JSON/],
    [['send', '--data', '{"id":9007199254740993}'], /data\.id is a number whose digits would change/],
    [['send', 'hi', '--context', ''], /empty/],
    [['send', 'hi', '--api-key', 'a', '--iam'], /cannot be used with/],
    [['card', 'http://127.0.0.1:9/', '--stack', 'Agent'], /not both/],
    [['tasks', 'get', 'http://127.0.0.1:9/'], /Give the task's id/],
    [['tasks', 'list', '--state', 'done'], /Give one of submitted/],
    [['dev', '--port', '70000'], /from 0 to 65535/],
    [['dev', '--host', 'agent.invalid'], /add --api-key/],
    [['dev', '--api-key', 'c2VjcmV0=='], /^error: --api-key takes NAME=KEY(?!.*c2VjcmV0)/],
    [['dev', '--api-key', 'a=k', '--api-key', 'b=k'], /same key/],
    [['dev', '--claims', 'a={}'], /needs --api-key a=KEY/],
    [['dev', '--api-key', 'a=k', '--claims', 'a={role:manager}'], /takes a JSON object, in quotes/],
    [['approvals', 'approve', 'http://127.0.0.1:9/'], /Give the approval's id/],
    [['approvals', 'list', '--on-behalf-of', 'customer-17'], /unknown option/],
    [['dev', '--connect-key', 'orders=k'], /needs --connect orders=URL/],
    [['dev', '--public-url', 'https://example.com/?a'], /no credentials, query/],
    [['dev', 'missing.ts'], /no file at/],
  ])('%j exits 2 and says why', async (args, reason) => {
    expect(await cli(args)).toEqual({ code: 2, out: '', err: expect.stringMatching(reason) });
  });

  it('is not what --help is', async () => {
    expect(await cli(['tasks', 'get', '--help'])).toMatchObject({
      code: 0,
      out: expect.stringContaining('--stack'),
    });
  });
});
