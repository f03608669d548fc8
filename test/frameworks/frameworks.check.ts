// The tests share one project, and each leaves its framework installed for the next.
import { mkdtempSync, readFileSync, realpathSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { A2AServer } from 'a2a-cdk';
import { afterAll, describe, expect, it, onTestFailed, onTestFinished } from 'vitest';
import { filesAt } from '../../lib/bundling/inputs/list-files.ts';
import { run, withDev, write } from '../../scripts/install-check/commands.mjs';
import { Caller } from '../rig/caller.ts';
import { type RigOptions, startRig } from '../rig/rig.ts';
import { scratchFolder } from '../support/scratch.ts';
import { Project } from './project.ts';
import { expectRefundedOnce, startRefund } from './refund.ts';

const TARBALL = process.env.PACKED_KIT!;
const RECIPES = {
  'ai-sdk': ['ai@7', '@ai-sdk/openai-compatible'],
  strands: ['@strands-agents/sdk', 'openai@6'],
  langgraph: ['@langchain/langgraph', '@langchain/core', '@langchain/openai', 'langchain'],
};

const folder = realpathSync(mkdtempSync(join(tmpdir(), 'a2a-cdk-frameworks-')));
afterAll(() => rmSync(folder, { recursive: true }));
// An old framework must not keep the kit from being installed.
const project = new Project(folder, 'ai@5', 'zod', TARBALL);

/** Runs the real bundle, and kills every instance once the tools have run. Resolves to the bundle's files. */
async function expectOnceOnLambda(stack: RigOptions['stack']): Promise<string[]> {
  const refund = await startRefund();
  const rig = await startRig({ stack, environment: { ...refund.variables, A2A_LEASE_SECONDS: '2' } });
  onTestFinished(() => rig.close());
  onTestFailed(() => console.error(rig.logs.map(({ line }) => line).join('\n')));
  const server = rig.server();
  await expectRefundedOnce(refund, server.caller(), () =>
    Promise.all([server.api.killAll(), server.worker.killAll()]),
  );
  return filesAt(server.api.codeFolder);
}

describe('without a framework that will do', () => {
  const cases = [
    ['ai-sdk', /needs ai [\d.]+ or later, and 5\.[\d.]+ is installed\. Run "npm install ai@\^7/],
    ['strands', /and it is not installed\. Run "npm install @strands-agents\/sdk@\^1/],
    ['langgraph', /Run "npm install @langchain\/langgraph@\^1[\d.]+ @langchain\/core@\^1/],
  ] as const;

  it.each(cases)('Node says what a2a-cdk/%s needs', (adapter, advice) => {
    expect(() => project.node('-e', `import 'a2a-cdk/${adapter}'`)).toThrow(advice);
    expect(() => project.node('-e', `require('a2a-cdk/${adapter}')`)).toThrow(advice);
  });

  it.each(cases.slice(0, 2))('so do synth and dev, of a2a-cdk/%s', (adapter, advice) => {
    expect(() => project.synthesize({ entry: `${adapter}.ts` })).toThrow(advice);
    expect(() => project.cli('dev', `${adapter}.ts`, '--port', '0')).toThrow(advice);
  });
});

it('installs into a project that already has Strands', () => {
  const other = scratchFolder({ 'package.json': '{}' });
  for (const packages of [RECIPES.strands, [TARBALL]])
    run(other, 'npm', 'install', '--package-lock-only', ...packages);
  expect(readFileSync(join(other, 'package-lock.json'), 'utf8')).toContain('"node_modules/a2a-cdk"');
});

describe('each agent has its types, and runs each tool once across a kill -9', () => {
  async function expectOnceFromInstall(entry: string): Promise<string[]> {
    project.checkTypes(entry);
    const files = await expectOnceOnLambda({ assembly: project.synthesize({ entry }) });
    expect(files.filter((file) => file.includes('node_modules'))).toEqual([]);
    const bytes = files.reduce((sum, file) => sum + statSync(file).size, 0);
    console.log(`The bundle of ${entry} has ${Math.round(bytes / 1024)} KB.`);
    return files;
  }

  it.each(Object.entries(RECIPES))('%s', { timeout: 600_000 }, async (adapter, packages) => {
    project.install(...packages);
    await expectOnceFromInstall(`${adapter}.ts`);
  });

  it('aiSdkModel, whose bundle holds nothing of ai', async () => {
    const files = await expectOnceFromInstall('ai-sdk-model.ts');
    const holdsAi = (file: string) => readFileSync(file, 'utf8').includes('AI_NoOutputGeneratedError');
    expect(filesAt(join(folder, 'node_modules/ai/dist')).some(holdsAi)).toBe(true);
    expect(files.filter(holdsAi)).toEqual([]);
  });
});

describe("an adapter shares the agent's framework", () => {
  // This checkout has copies of its own, as any linked a2a-cdk does.
  it('when the kit is linked', () =>
    expectOnceOnLambda(
      (stack) => new A2AServer(stack, 'Agent', { entry: join(folder, 'strands.ts'), workspace: false }),
    ));

  // The project's node_modules lies above the bundle, and stands in for a layer.
  it('when a layer supplies it', async () => {
    const bundling = { externalModules: ['@strands-agents/sdk'] };
    await expectOnceOnLambda({ assembly: project.synthesize({ entry: 'strands.ts', bundling }) });
  });

  it('under dev', async () => {
    const refund = await startRefund();
    await withDev(folder, ['strands.ts'], refund.variables, (url: string) =>
      expectRefundedOnce(refund, new Caller(url)),
    );
  });

  it.each(['mjs', 'cjs'])('in plain Node, from a .%s file', (ending) => {
    write(folder, {
      [`load.${ending}`]: Object.keys(RECIPES)
        .map((adapter) => {
          const load = `${ending === 'cjs' ? 'require' : 'await import'}('a2a-cdk/${adapter}')`;
          return `console.log(Object.keys(${load}).join('\\n'));`;
        })
        .join('\n'),
    });
    expect(project.node(`load.${ending}`).split('\n')).toEqual(
      expect.arrayContaining(['aiSdkModel', 'fromAiSdk', 'fromStrands', 'fromLangGraph']),
    );
  });
});
