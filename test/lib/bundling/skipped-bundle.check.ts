import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type App, CfnOutput, NestedStack, Stage } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { FileSystem } from 'aws-cdk-lib/aws-efs';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { bundleAgent } from '../../../lib/bundling/agent-bundle.ts';
import { buildWorkspaceAsset } from '../../../lib/bundling/workspace-asset.ts';
import { AgentStorage, AgentWorkspace } from '../../../lib/index.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { addServer, newApp, newRole, newStack, read } from '../stacks.ts';

vi.mock('../../../lib/bundling/agent-bundle.ts', { spy: true });
vi.mock('../../../lib/bundling/workspace-asset.ts', { spy: true });
beforeEach(() => void vi.clearAllMocks());

const agentFile = (source: string) => join(scratchFolder({ 'agent.ts': source }), 'agent.ts');
const assetsOf = (app: App, stack: string) =>
  JSON.parse(readFileSync(join(app.synth().directory, `${stack}.assets.json`), 'utf8')).files;

describe('a stack that is not being synthesized', () => {
  it('bundles nothing, so an agent that cannot be bundled does not stop the command', () => {
    const app = newApp(['Other']);
    const stack = newStack(app);
    addServer(stack, { entry: agentFile('export default {'), workspace: true });
    new AgentWorkspace(new NestedStack(stack, 'Nested'), 'Workspace');

    expect(app.synth().getStackByName('Test').messages).toEqual([]);
    expect(bundleAgent).not.toHaveBeenCalled();
    expect(buildWorkspaceAsset).not.toHaveBeenCalled();
  });

  it('still has its props checked', () => {
    expect(() => addServer(newStack(newApp([])), { entry: 'missing.ts', memorySize: 1 })).toThrow(
      /'entry' is 'missing.ts'[^]*'memorySize' is 1/,
    );
  });

  it('cannot be deployed, since the code of every function is a file that is not there', () => {
    const app = newApp([]);
    const stack = newStack(app);
    addServer(stack, { workspace: true });

    const keys = read(stack)
      .all('Lambda::Function')
      .map(({ Code }) => Code.S3Key);
    expect(keys).toEqual([keys[0], keys[0], keys[0]]);
    const { source } = assetsOf(app, 'Test')[keys[0].replace('.zip', '')];
    // A missing folder would be published as an empty archive.
    expect(source).toEqual({ packaging: 'file', path: expect.stringContaining('synthesize-it-again') });
    expect(existsSync(join(app.outdir, source.path))).toBe(false);
  });

  it('is bundled after all inside a stack that is, as a stage of a pipeline', () => {
    const stage = new Stage(newStack(newApp(['Pipeline']), 'Pipeline'), 'Beta');
    const stack = newStack(stage);
    new AgentWorkspace(stack, 'Workspace', { sandbox: false });
    expect(stack.bundlingRequired).toBe(false);
    expect(buildWorkspaceAsset).toHaveBeenCalledOnce();
  });
});

it('gives the stacks on either side of a skipped one the same templates and assets', () => {
  const entry = agentFile(`
    import { defineAgent } from 'a2a-cdk/runtime';
    import { browser } from 'a2a-cdk/tools';
    export default defineAgent({ name: 'test', description: 'A test.', tools: [browser()] });`);
  const bundling = { externalModules: ['playwright-core'] };

  function synthesize(...bundled: string[]) {
    const app = newApp(bundled);
    const [platform, middle, front] = ['Platform', 'Middle', 'Front'].map((id) => newStack(app, id));
    const vpc = new Vpc(platform, 'Vpc', { maxAzs: 1 });
    const encryptionKey = new Key(platform, 'Key');
    const { table, bucket } = new AgentStorage(platform, 'Storage', { encryptionKey });
    const fileSystem = new FileSystem(platform, 'Files', { vpc });
    const secrets = { TOKEN: new Secret(platform, 'Token') };
    const orders = addServer(middle, {
      entry,
      bundling,
      workspace: true,
      vpc,
      fileSystem,
      table,
      bucket,
      secrets,
    });

    addServer(front, { entry: 'test/e2e/support/who-calls-agent.ts' }).connect('orders', orders);
    orders.workspace!.grantInvoke(newRole(front, 'Container'));
    new CfnOutput(front, 'Alias', { value: orders.api.addAlias('live').functionArn });
    return {
      mayBrowse: read(middle).allowed('bedrock-agentcore:StartBrowserSession').length > 0,
      others: [platform, front].map((stack) => [
        app.synth().getStackByName(stack.stackName).template,
        assetsOf(app, stack.stackName),
      ]),
    };
  }
  const [whole, partial] = [synthesize('**'), synthesize('Platform', 'Front')];
  expect([whole.mayBrowse, partial.mayBrowse]).toEqual([true, false]);
  expect(partial.others).toEqual(whole.others);
});
