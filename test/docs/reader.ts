import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { format } from 'node:util';
import { App, type Stack } from 'aws-cdk-lib';
import { assert, onTestFinished, vi } from 'vitest';
import { cli } from '../cli/run-cli.ts';
import { type Block, blocksOf, folderInCheckout, read, root, write } from './markdown.ts';

const nodeTests = vi.hoisted(() => [] as (() => unknown)[]);
// Node's runner would need a process of its own, which costs more than all of a page's other work.
vi.mock('node:test', () => ({ test: (_name: string, body: () => unknown) => nodeTests.push(body) }));

const CLI = 'npx --no-install a2a-cdk ';
const SCRIPT = 'npx tsx ';

/**
 * Does what a page of the manual tells its reader to do, in a folder that is the working one until the test ends.
 *
 * - A `ts` block that starts with a comment such as `// agent.ts` is that file.
 * - An `sh` block with a `text` block after it is one command and all that it prints. There, TASK_ID,
 *   CONTEXT_ID and APPROVAL_ID stand for ids.
 */
export class Reader {
  readonly folder = folderInCheckout();
  readonly blocks: Block[];
  readonly #replacements = new Map<string, string>();
  readonly #files = new Set<string>();
  readonly #commands: { line: string; prints: string }[];

  constructor(page: string) {
    this.blocks = blocksOf(page);
    this.#commands = this.blocks.flatMap(({ language, code }, index) => {
      const next = this.blocks[index + 1];
      return language === 'sh' && next?.language === 'text' ? { line: code.trim(), prints: next.code } : [];
    });
    process.chdir(this.folder);
    onTestFinished(() => {
      process.chdir(root);
      vi.unstubAllEnvs().unstubAllGlobals();
      rmSync(this.folder, { recursive: true });
    });
  }

  /** Puts the reader's own value in place of the page's, in the files and commands used from now on. */
  replace(placeholder: string, value: string): void {
    this.#replacements.set(placeholder, value);
  }

  /** Writes the page's files, and imports one. */
  async load(name: string): Promise<any> {
    for (const { file, code } of this.blocks) if (file) write(join(this.folder, file), this.#filledIn(code));
    this.#files.add(name);
    return import(join(this.folder, name));
  }

  /** Runs the tests in one of the page's files, and resolves to their number. */
  async runTests(name: string): Promise<number> {
    await this.load(name);
    const tests = nodeTests.splice(0);
    for (const test of tests) await test();
    return tests.length;
  }

  /**
   * Synthesizes the page's `stack.ts` as the app that `init` writes would, and resolves to the assembly's folder.
   * With `bundle: false` it can be read and not deployed.
   */
  async synthesize({ bundle }: { bundle: boolean }): Promise<string> {
    const { AgentStack }: { AgentStack: typeof Stack } = await this.load('stack.ts');
    const { context } = JSON.parse(read('cli/init/template/cdk.json.txt'));
    const app = new App({
      outdir: join(this.folder, 'cdk.out'),
      context: { ...context, 'aws:cdk:bundling-stacks': bundle ? ['**'] : [] },
      stackTraces: false,
      treeMetadata: false,
    });
    new AgentStack(app, 'MyAgent');
    // The validator is slow, and the construct's own tests run it.
    vi.stubEnv('CDK_VALIDATION', 'false');
    return app.synth().directory;
  }

  /** Runs the next commands whose output the page shows, by default all of them, and expects that output. */
  async runCommands(count = this.#commands.length): Promise<void> {
    for (const { line, prints } of this.#commands.splice(0, count)) {
      const printed = await this.#run(this.#filledIn(line));
      const taskId = /^Task ([\w-]+)/m.exec(printed)?.[1];
      if (taskId) this.replace('TASK_ID', taskId);
      const shown = printed
        .replaceAll(taskId ?? 'TASK_ID', 'TASK_ID')
        .replace(/(?<=--context )\S+/, 'CONTEXT_ID')
        .replace(/(?<="approvals":\[\{"id":")[^"]+/, 'APPROVAL_ID');
      assert.equal(shown, prints, `What the page shows for: ${line}`);
    }
  }

  /** The page's TypeScript blocks, and the commands with an output, that have not been run. */
  notRun(): string[] {
    const code = this.blocks.filter(({ language, file }) => language === 'ts' && !this.#files.has(file!));
    return [...code.map((block) => block.code), ...this.#commands.map(({ line }) => line)];
  }

  #filledIn(text: string): string {
    return [...this.#replacements].reduce((result, pair) => result.replaceAll(...pair), text);
  }

  async #run(line: string): Promise<string> {
    let printed = '';
    if (line.startsWith(SCRIPT)) {
      const log = vi.spyOn(console, 'log').mockImplementation((...all) => (printed += `${format(...all)}\n`));
      await this.load(line.slice(SCRIPT.length)).finally(() => log.mockRestore());
      return printed;
    }
    if (!line.startsWith(CLI)) throw new Error(`A test cannot check the output of: ${line}`);
    const words = [...line.slice(CLI.length).matchAll(/"([^"]*)"|\S+/g)].map(
      ([all, quoted]) => quoted ?? all,
    );
    // A terminal shows both streams as one.
    const stream = { get: () => printed, set: (text: string) => (printed = text) };
    await cli(
      words,
      '',
      Object.defineProperties({ code: 0, out: '', err: '' }, { out: stream, err: stream }),
    );
    return printed;
  }
}
