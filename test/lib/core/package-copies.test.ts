// An app can hold two copies of this package or of CDK, as when a library of constructs brings its own.
import { createRequire } from 'node:module';
import { CfnOutput, Duration } from 'aws-cdk-lib';
import { Method } from 'aws-cdk-lib/aws-apigateway';
import { Policy } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { describe, expect, it, vi } from 'vitest';
import { A2AServer, AgentAuth } from '../../../lib/index.ts';
import { addServer, ENTRY, newStack, read, regionalApi, secretNamed } from '../stacks.ts';

vi.resetModules();
const other = await import('../../../lib/index.ts');

describe('with another copy of this package', () => {
  const addOtherServer = (stack, id: string, props = {}) =>
    new other.A2AServer(stack, id, { entry: ENTRY, workspace: false, ...props });

  it('connects to its servers, made or imported, with no credential', () => {
    const stack = newStack();
    const support = addServer(stack);
    const orders = addOtherServer(stack, 'Orders');
    const attributes = { url: 'https://example.com/', apiKeySecret: secretNamed(stack, 'key') };
    support.connect('orders', orders);
    support.connect('imported', other.A2AServer.fromAttributes(stack, 'Imported', attributes));

    const { variables } = read(stack);
    const ownKey = JSON.parse(variables('Orders').A2A_AUTH)[0].callers[support.serverId];
    expect(orders).not.toBeInstanceOf(A2AServer);
    expect(JSON.parse(variables().A2A_CONNECTIONS)).toMatchObject({
      orders: { auth: { type: 'apiKey', secretArn: ownKey } },
      imported: { auth: { type: 'apiKey', secretArn: 'key' } },
    });
  });

  it("knows the former key and retention of its storage's bucket", () => {
    const stack = newStack();
    const migration = {
      formerEncryptionKeys: [new Key(stack, 'Former')],
      formerRetention: Duration.days(90),
    };
    const { table, bucket } = new other.AgentStorage(stack, 'Storage', { migration });
    addServer(stack, { table, bucket });

    const { allowed, variables } = read(stack);
    expect(allowed('kms:Decrypt')).toEqual(['<Former.Arn>']);
    expect(variables().A2A_FILE_RETENTION_DAYS).toBe('90');
  });

  it("leaves the plain output names to the first server, when the two copies' clash", () => {
    const stack = newStack();
    addServer(stack, {}, 'Gift');
    addOtherServer(stack, 'GiftCard');
    const { GiftUrl, GiftCardUrl } = read(stack).json.Outputs;
    expect(GiftCardUrl.Value).toBe(`${GiftUrl.Value}.well-known/agent-card.json`);
  });

  it('keeps the logical IDs when each has moved a construct, one inside the other', () => {
    const [before, after] = [newStack(), newStack()];
    new other.AgentStorage(addServer(before, {}, 'Agent'), 'Archive');
    const moved = addServer(after, { migration: { formerPath: 'Agent' } }, 'Support');
    new other.AgentStorage(moved, 'Attic', { migration: { formerPath: 'Agent/Archive' } });
    const tables = (stack) =>
      read(stack)
        .all('DynamoDB::Table')
        .map(({ id }) => id);
    expect(tables(after)).toEqual(tables(before));
  });
});

describe('with another copy of CDK', () => {
  const require = createRequire(import.meta.url);
  const otherModules = {};

  /** CDK loads its modules as they are used, so all that `use` does comes from the other copy. */
  function withOtherCdk<Result>(use: (load: (name: string) => any) => Result): Result {
    const takeModules = () => {
      const taken = Object.entries(require.cache).filter(([path]) => path.includes('aws-cdk-lib'));
      for (const [path] of taken) delete require.cache[path];
      return Object.fromEntries(taken);
    };
    const ownModules = takeModules();
    Object.assign(require.cache, otherModules);
    try {
      return use(require);
    } finally {
      Object.assign(otherModules, takeModules());
      Object.assign(require.cache, ownModules);
    }
  }

  it('gives way to its output', () => {
    const stack = newStack();
    addServer(stack);
    const output = withOtherCdk(
      (load) => new (load('aws-cdk-lib').CfnOutput)(stack, 'AgentUrl', { value: 'mine' }),
    );
    expect(output).not.toBeInstanceOf(CfnOutput);
    expect(read(stack).json.Outputs.AgentUrl).toEqual({ Value: 'mine' });
  });

  it('sees that its role takes the grant of the default model', () => {
    const stack = newStack();
    const role = withOtherCdk((load) => {
      const iam = load('aws-cdk-lib/aws-iam');
      const made = new iam.Role(stack, 'Own', {
        assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
      });
      made.addToPolicy(new iam.PolicyStatement({ actions: ['sts:GetCallerIdentity'], resources: ['*'] }));
      return made;
    });
    addServer(stack, { role });
    expect(role.node.findChild('DefaultPolicy')).not.toBeInstanceOf(Policy);
    expect(read(stack).variables()).not.toHaveProperty('A2A_DEFAULT_MODEL');
  });

  it("refuses its IAM route beneath an agent's path", () => {
    const stack = newStack();
    const restApi = regionalApi(stack);
    addServer(stack, { restApi, auth: AgentAuth.iam() });
    const method = withOtherCdk((load) => {
      const { Resource } = load('aws-cdk-lib/aws-apigateway');
      const admin = new Resource(restApi.root, 'admin', { parent: restApi.root, pathPart: 'admin' });
      return admin.addMethod('GET', undefined, { authorizationType: 'AWS_IAM' });
    });
    expect(method).not.toBeInstanceOf(Method);
    expect(() => read(stack)).toThrow(/could also call \/admin/);
  });
});
