import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { assertDevAnswers, bin, ROOT, run, write } from './commands.mjs';

// It imports every entry point that needs no framework, and runs Python, which needs the files that the build copies.
const AGENT = `
import { A2AAgent } from 'a2a-cdk/client';
import { agUi, mcp, type McpOptions } from 'a2a-cdk/endpoints';
import { defineAgent, type Turn } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { pythonRepl } from 'a2a-cdk/tools';

// @ts-expect-error This fails only if the types were found.
export const wrong: Turn['text'] = 1;
// @ts-expect-error The same.
export const wrongToo: McpOptions = { waitSeconds: '1' };

export default defineAgent({
  name: 'calculator',
  description: 'Multiplies.',
  model: scriptedModel([{ tool: 'python_repl', input: { code: '6 * 7' } }, ({ lastText }) => lastText]),
  tools: [pythonRepl(), A2AAgent.connected('other').asTool()],
  endpoints: [mcp(), agUi()],
});`;

const stackNamed = (name) => `
import { A2AServer, type A2AServerProps } from 'a2a-cdk';
import { Stack, type StackProps } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

// @ts-expect-error This fails only if the types were found.
export const wrong: A2AServerProps = { entry: 1 };

export class ${name} extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);
    new A2AServer(this, 'Agent', { entry: 'agent.ts' });
  }
}`;

const SYNTH = ['synth', '--quiet', '--no-lookups', '--no-notices'];

function assertSynthesized(project) {
  const out = join(project, 'cdk.out');
  const template = readdirSync(out).find((name) => name.endsWith('.template.json'));
  const types = Object.values(JSON.parse(readFileSync(join(out, template), 'utf8')).Resources).map(
    ({ Type }) => Type,
  );
  assert.ok(types.includes('AWS::ApiGateway::RestApi') && types.includes('AWS::Lambda::Function'));
}

/** CommonJS, with Jest. */
export async function cdkInitProject(project, spec) {
  run(
    project,
    bin(ROOT, 'cdk'),
    'init',
    'app',
    '--language',
    'typescript',
    '--generate-only',
    '--no-notices',
  );
  run(project, 'npm', 'install', spec);
  const [file] = readdirSync(join(project, 'lib'));
  const [, name] = /export class (\w+)/.exec(readFileSync(join(project, 'lib', file), 'utf8'));
  write(project, {
    'agent.ts': AGENT,
    [`lib/${file}`]: stackNamed(name),
    'test/agent-stack.test.ts': `
      import { App } from 'aws-cdk-lib';
      import { Template } from 'aws-cdk-lib/assertions';
      import { ${name} } from '../lib/${file.replace(/\.ts$/, '')}';

      test('the stack has an API', () => {
        Template.fromStack(new ${name}(new App(), 'Test')).resourceCountIs('AWS::ApiGateway::RestApi', 1);
      });`,
  });
  // Its cdk.json runs tsc first.
  run(project, bin(project, 'cdk'), ...SYNTH);
  assertSynthesized(project);
  run(project, 'npm', 'test');
  await assertDevAnswers(project, 'Six times seven?', /42/);
}

export async function plainProject(project, spec) {
  const { devDependencies, peerDependencies, peerDependenciesMeta } = JSON.parse(
    readFileSync(join(ROOT, 'package.json'), 'utf8'),
  );
  const compilerOptions = {
    module: 'nodenext',
    strict: true,
    // Our declarations may import only what an install has.
    skipLibCheck: false,
    types: ['node'],
    outDir: 'out',
  };
  write(project, {
    'package.json': {
      type: 'module',
      // The oldest CDK that the package claims to work with.
      dependencies: Object.fromEntries(
        Object.entries(peerDependencies)
          .filter(([name]) => !peerDependenciesMeta[name])
          .map(([name, range]) => [name, range.replace('^', '')]),
      ),
      devDependencies: {
        typescript: devDependencies.typescript,
        '@types/node': devDependencies['@types/node'],
      },
    },
    'tsconfig.json': { compilerOptions, include: ['*.ts'] },
    'agent.ts': AGENT,
    'stack.ts': stackNamed('AgentStack'),
    'app.ts': `
      import { App } from 'aws-cdk-lib';
      import { AgentStack } from './stack.js';

      const app = new App({ outdir: 'cdk.out' });
      new AgentStack(app, 'Agent');
      app.synth();`,
    'embed.ts': `
      import { A2AAgent } from 'a2a-cdk/client';
      import { serve } from 'a2a-cdk/runtime';
      import agent from './agent.js';

      const server = await serve(agent, { port: 0 });
      console.log((await new A2AAgent({ endpoint: server.url }).invoke('Six times seven?')).text);
      await server.close();`,
  });
  run(project, 'npm', 'install', spec);
  run(project, bin(project, 'tsc'));
  run(project, process.execPath, 'out/app.js');
  assertSynthesized(project);
  assert.match(run(project, process.execPath, 'out/embed.js'), /42/);
  assert.ok(!existsSync(join(project, 'node_modules', 'dynalite')), 'A test double was installed.');
  await assertDevAnswers(project, 'Six times seven?', /42/);
}

/** Made by the `a2a-cdk init` of another project's install. */
export async function ownInitProject(project, installedIn) {
  run(project, bin(installedIn, 'a2a-cdk'), 'init');
  run(project, 'npm', 'install');
  run(project, 'npm', 'test');
  run(project, 'npm', 'run', 'eval');
  run(project, bin(project, 'cdk'), ...SYNTH);
  assertSynthesized(project);
  await assertDevAnswers(project, 'A-1001', /Order A-1001: shipped/);
}
