import { hash } from 'node:crypto';
import { globSync, readFileSync } from 'node:fs';
import { Duration, NestedStack, Stack, Stage } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { DomainName } from 'aws-cdk-lib/aws-apigateway';
import { SubnetType } from 'aws-cdk-lib/aws-ec2';
import { Construct } from 'constructs';
import { describe, expect, it } from 'vitest';
import { type A2AServerProps, AgentAuth, AgentStorage, AgentWorkspace } from '../../../lib/index.ts';
import { addServer, newStack, read } from '../stacks.ts';
import { SUBJECTS } from './changes.ts';
import { addFullServer, addFullServerOf020 } from './full-server.ts';
import { domain, key, vpc } from './imports.ts';
import { deploy, harms, lostResources } from './update.ts';

const text = (path: string) => readFileSync(path, 'utf8');
const source = globSync(['lib/**/*.ts', 'lambda/**/jwt-options.ts']).map(text).join('\n');
const COMMENT = String.raw`(/\*\*(?:(?!\*/)[^])*\*/\s*)?`;

/** An interface's own props, each with its doc comment. */
function propsOf(type: string): Map<string, string> {
  const [body] = new RegExp(`^export interface ${type}\\b[^]*?^}`, 'm').exec(source)!;
  const props = body.matchAll(new RegExp(`${COMMENT}readonly (\\w+)\\??:`, 'g'));
  return new Map([...props].map(([, comment = '', name]) => [name, comment]));
}

/** The section of the runbook to which a doc comment's warning leads. */
function runbookFor(comment: string): string | undefined {
  const anchor = /On a deployed stack, [^]+docs\/operations\.md#([\w-]+)/.exec(comment)?.[1];
  return text('docs/operations.md')
    .split(/^#+ /m)
    .find((section) => section.split('\n')[0].toLowerCase().replaceAll(' ', '-') === anchor);
}

const server = (props: (stack: Stack) => Partial<A2AServerProps>) =>
  deploy((stack) => addServer(stack, props(stack)));

describe.each(SUBJECTS)('changing $types.0', ({ types, add, first, harmless, harmful }) => {
  const deployWith = (changes: typeof harmless) =>
    deploy((stack) => {
      const props = Object.entries({ ...first, ...changes }).map(([name, value]) => [name, value(stack)]);
      add(stack, Object.fromEntries(props));
    });
  const before = deployWith({});
  const comments = new Map(types.flatMap((type) => [...propsOf(type)]).toReversed());

  it.each(Object.keys(harmful))('says at %s what it harms, and the runbook has the safe way', (name) => {
    const [value, ...expected] = harmful[name];
    expect(harms(before, deployWith({ [name]: value }))).toEqual(expect.arrayContaining(expected));
    expect(runbookFor(comments.get(name)!)).toMatch(new RegExp(`[\`.]${name}\\b`));
  });

  if (Object.keys(harmless).length === 0) return;
  it('does no harm in its other props', () => {
    expect(harms(before, deployWith(harmless))).toEqual([]);
    expect(Object.keys(harmless).filter((name) => runbookFor(comments.get(name)!))).toEqual([]);
  });
});

it('changes every prop in the public API', () => {
  // These are changed whole, as `bundling`, `cors`, `throttle` and `flows`, or only reach a function's variables.
  const plainSettings = /^Agent(Bundling|Cors|Throttle)Options$|CredentialOptions$/;
  const types = text('api/constructs.api.md').match(/(?<=interface )\w+(Props|Options)\b/g)!;
  const isChanged = (type: string, name: string) =>
    SUBJECTS.some((each) => each.types.includes(type) && name in { ...each.harmless, ...each.harmful });
  const unchanged = types
    .filter((type) => !plainSettings.test(type))
    .flatMap((type) =>
      [...propsOf(type).keys()].filter((name) => !isChanged(type, name)).map((name) => `${type}.${name}`),
    );
  expect(types).toContain('A2AServerProps');
  expect(unchanged).toEqual([]);
});

describe('a server with everything', () => {
  const before = deploy(addFullServer);
  const moved = (props: Partial<A2AServerProps>) =>
    deploy((stack) => addFullServer(stack, new Construct(stack, 'Shop'), 'Support', props));

  // Each file holds what `deploy` gave in that release.
  it.each([
    ['0.1.0', addFullServer],
    ['0.2.0', addFullServerOf020],
  ])('upgrades from %s with no resource replaced or removed', (version, add) => {
    const released = JSON.parse(text(`${import.meta.dirname}/deployed-${version}.json`));
    const now = deploy(add);
    expect([...lostResources(released, now), ...harms(released, now)]).toEqual([]);
  });

  it('cannot be moved on its serverId alone', () => {
    expect(harms(before, moved({ serverId: 'Test-Agent-C85D8DAB' }))).toEqual(
      expect.arrayContaining([
        'clashes on ApiGateway::DomainName',
        'loses DynamoDB::Table',
        'loses KMS::Key',
      ]),
    );
  });

  it('keeps every resource when it is moved with its former path', () => {
    const after = moved({ migration: { formerPath: 'Agent' } });
    expect([...lostResources(before, after), ...harms(before, after)]).toEqual([]);
    expect(Object.keys(after.resources)).toHaveLength(Object.keys(before.resources).length);
  });
});

describe('renaming', () => {
  const migration = { formerPath: 'Agent' };

  it.each(['A2AServer', 'AgentStorage', 'AgentWorkspace'])('is warned of at %s', (name) => {
    const [, comment] = new RegExp(`${COMMENT}export class ${name} `).exec(source)!;
    expect(runbookFor(comment)).toContain('formerPath');
  });

  it('keeps the storage and the workspace that stand alone, and the network that they made', () => {
    const parts = (suffix: string, keep?: boolean) =>
      deploy((stack) => [
        new AgentStorage(stack, `Data${suffix}`, { migration: keep ? { formerPath: 'Data' } : {} }),
        new AgentWorkspace(stack, `Files${suffix}`, { migration: keep ? { formerPath: 'Files' } : {} }),
      ]);
    const before = parts('');
    expect(harms(before, parts('2'))).toEqual(
      expect.arrayContaining(['loses S3::Bucket', 'loses EFS::FileSystem']),
    );
    expect(lostResources(before, parts('2', true))).toEqual([]);
  });

  it("lets a server's stores move out of it, to be shared", () => {
    const shared = server((stack) => {
      const { table, bucket } = new AgentStorage(stack, 'Shared', {
        migration: { formerPath: 'Agent/Storage' },
      });
      return { table, bucket };
    });
    expect(
      harms(
        server(() => ({})),
        shared,
      ),
    ).toEqual([]);
  });

  it("keeps a domain's mapping when the server becomes the stack's default child", () => {
    const at = (id: string, props = {}) =>
      deploy((stack) => addServer(stack, { domain: domain(stack), ...props }, id));
    expect(lostResources(at('Agent'), at('Default', { migration }))).toEqual([]);
  });

  it('keeps the default server id in a stage, a named stack and a nested one', () => {
    const idsAt = (id: string, props = {}) => {
      const stage = new Stage(newStack().node.root, 'Live');
      const stacks = [new Stack(stage, 'Shop'), new Stack(stage, 'Named', { stackName: 'shop-live' })];
      return [...stacks, new NestedStack(stacks[0], 'Inner')].map(
        (stack) => addServer(stack, props, id).serverId,
      );
    };
    expect(idsAt('Support', { migration })).toEqual(idsAt('Agent'));
  });

  it('still deploys the API again when its routes change', () => {
    const [first, second] = [AgentAuth.apiKey(), AgentAuth.iam()].map((auth) =>
      Object.keys(deploy((stack) => addServer(stack, { auth, migration }, 'Support')).resources).find((id) =>
        /ApiDeployment(?!Stage)/.test(id),
      ),
    );
    expect(new Set([first, second, undefined]).size).toBe(3);
  });

  it('leaves alone a logical ID that the user chose', () => {
    const { resources } = deploy((stack) => {
      const { storage } = addServer(stack, { migration }, 'Support');
      (storage.table.node.defaultChild as any).overrideLogicalId('Tasks');
      const pathHash = hash('md5', 'Support/Storage/Bucket/Resource').slice(0, 8).toUpperCase();
      stack.renameLogicalId(`SupportStorageBucket${pathHash}`, 'Sessions');
    });
    expect(resources).toMatchObject({ Tasks: { Type: 'DynamoDB::Table' }, Sessions: { Type: 'S3::Bucket' } });
  });

  it('refuses a former path that is in use again', () => {
    const stack = newStack();
    addServer(stack, { migration }, 'Support');
    addServer(stack);
    expect(() => read(stack)).toThrow(/'migration.formerPath' gives Test\/Agent\/.* the same logical ID/);
  });
});

describe("the runbook's safe way", () => {
  const withFiles = (props: Parameters<typeof server>[0]) =>
    server((stack) => ({ workspace: true, ...props(stack) }));
  const plain = withFiles(() => ({}));
  const keyed = (now: string | undefined, ...former: string[]) =>
    withFiles((stack) => ({
      encryptionKey: now ? key(stack, now) : undefined,
      migration: {
        formerEncryptionKeys: former.map((name) => (name === 'aws-managed' ? name : key(stack, name))),
      },
    }));

  it('adds, changes and removes a key', () => {
    const [added, changed] = [keyed('a', 'aws-managed'), keyed('b', 'aws-managed', 'a')];
    const removed = keyed(undefined, 'aws-managed', 'a', 'b');
    expect([harms(plain, added), harms(added, changed), harms(changed, removed)]).toEqual([[], [], []]);
  });

  it('changes the key that the file system was made with', () => {
    expect(
      harms(
        withFiles((stack) => ({ encryptionKey: key(stack, 'a') })),
        keyed('b', 'a'),
      ),
    ).toEqual([]);
  });

  it('tells a server that shares a bucket of its former keys and retention', () => {
    const stack = newStack();
    const [old, retention] = [key(stack, 'old'), Duration.days(7)];
    const { table, bucket } = new AgentStorage(stack, 'Shared', {
      encryptionKey: key(stack, 'new'),
      retention,
      migration: { formerEncryptionKeys: [old], formerRetention: Duration.days(30) },
    });
    addServer(stack, { table, bucket, retention });
    const { all, variables } = read(stack);
    expect(JSON.stringify(all('IAM::Policy', 'AgentRole'))).toContain(old.keyArn);
    expect(variables().A2A_FILE_RETENTION_DAYS).toBe('30');
  });

  it("warns of a former path that starts with the stack's id", () => {
    const stack = newStack();
    addServer(stack, { migration: { formerPath: 'Test/Old' } });
    expect(Annotations.fromStack(stack).findWarning('*', Match.stringLikeRegexp('formerPath'))).toHaveLength(
      1,
    );
  });

  it('lowers the retention of new tasks only', () => {
    const props = { retention: Duration.days(7), migration: { formerRetention: Duration.days(30) } };
    const stack = newStack();
    addServer(stack, props);
    expect(read(stack).variables()).toMatchObject({ A2A_RETENTION_DAYS: '7', A2A_FILE_RETENTION_DAYS: '30' });
    expect(
      harms(
        plain,
        withFiles(() => props),
      ),
    ).toEqual([]);
  });

  it('moves the workspace to another network in two deployments, and warns of the first', () => {
    const network = (stack: Stack) => ({
      workspace: true,
      vpc: vpc(stack, 'vpc-2'),
      vpcSubnets: { subnetType: SubnetType.PRIVATE_WITH_EGRESS },
    });
    let stack!: Stack;
    const offline = server((own) => ({ ...network((stack = own)), migration: { workspaceOffline: true } }));
    const online = server(network);
    expect([harms(plain, offline), harms(offline, online), harms(plain, online)]).toEqual([
      ['changes workspaces'],
      [],
      ['clashes on EFS::MountTarget'],
    ]);
    const { all } = read(stack);
    expect(all('EFS::MountTarget')).toEqual([]);
    expect(all('Lambda::Function', 'AgentWorkspace')).toMatchObject([{ ReservedConcurrentExecutions: 0 }]);
    Annotations.fromStack(stack).hasWarning('*', Match.stringLikeRegexp('remove it and deploy again'));
  });

  it('serves a new domain beside the old one', () => {
    const both = deploy((stack) => {
      const { restApi } = addServer(stack, { domain: domain(stack), publicUrl: 'https://new.example.com/' });
      new DomainName(stack, 'New', { ...domain(stack), domainName: 'new.example.com', mapping: restApi });
    });
    expect(
      harms(
        server((stack) => ({ domain: domain(stack) })),
        both,
      ),
    ).toEqual(['changes address']);
  });
});
