import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Duration, NestedStack, Size, type Stack, Stage } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { SecurityGroup, Vpc } from 'aws-cdk-lib/aws-ec2';
import { Role } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { GUEST_MAIN } from '../../../lambda/workspace/linux/guest-files.ts';
import { A2AServer } from '../../../lib/index.ts';
import { imageSource } from '../../../lib/sandbox/assets.ts';
import { group, vpc } from '../lifecycle/imports.ts';
import { deploy, harms, lostResources } from '../lifecycle/update.ts';
import { addServer, ENTRY, newBundledStack, newRole, newStack, read } from '../stacks.ts';
import { addSandbox, managed, readSandbox, stackIn, synthesized } from './sandboxes.ts';

const ANALYST = join(import.meta.dirname, 'analyst-agent.ts');
const IMAGE = '<AgentLinuxSandboxImage.ImageArn>';
const CLOSED = '<AgentLinuxSandboxClosedConnector.Arn>';
const POLICY = 'AgentLinuxSandboxAgentPolicy';
const DRAIN = 'AgentLinuxSandboxLifecycleDrain';

afterEach(() => {
  vi.stubEnv('CDK_VALIDATION', 'false');
  vi.stubEnv('CDK_DEFAULT_REGION', undefined);
});

describe('with the agent bundled', () => {
  it('builds a sandbox for an agent that uses one, with no prop, that passes the validator', () => {
    vi.stubEnv('CDK_VALIDATION', undefined);
    const stack = newBundledStack();
    new A2AServer(stack, 'Agent', { entry: ANALYST });
    const { all, settings } = readSandbox(stack);
    expect(settings().network).toBe('none');
    Annotations.fromStack(stack).hasNoWarning('*', Match.anyValue());

    const { outdir } = Stage.of(stack)!;
    const [hash] = /\w{64}/.exec(all('Lambda::MicrovmImage')[0].CodeArtifact.Uri)!;
    expect(readdirSync(join(outdir, `asset.${hash}`)).toSorted()).toEqual([
      'Dockerfile',
      'kit',
      'requirements.txt',
    ]);
    const [code] = /\w{64}/.exec(all('Lambda::Function', 'AgentLinuxSandbox')[0].Code.S3Key)!;
    expect(readdirSync(join(outdir, `asset.${code}`))).toEqual(['index.mjs']);
  });

  it('gives any other agent none of it', () => {
    const stack = newBundledStack();
    addServer(stack, { workspace: true });
    expect(JSON.stringify(read(stack).json)).not.toMatch(/microvm|LinuxSandbox|LINUX_SANDBOX/i);
  });

  it('refuses the prop for an agent that would ignore it', () => {
    expect(() => addSandbox(newBundledStack(), {}, { entry: ENTRY })).toThrow(
      "'linuxSandbox' is set, but the agent does not use linuxSandbox()",
    );
  });

  it('needs the workspace', () => {
    expect(() => addServer(newBundledStack(), { entry: ANALYST })).toThrow(
      "'workspace' is false, but the tool linuxSandbox() keeps its state there",
    );
  });
});

describe('by default', () => {
  const { all, allowed, custom, json, needs, settings, statements, variables } = synthesized();

  it('tells both functions how to start a VM', () => {
    expect(settings()).toEqual({
      start: {
        imageIdentifier: IMAGE,
        imageVersion: '<AgentLinuxSandboxImage.LatestActiveImageVersion>',
        ingressNetworkConnectors: [managed('HTTP_INGRESS')],
        egressNetworkConnectors: [CLOSED],
        idlePolicy: { maxIdleDurationSeconds: 300, suspendedDurationSeconds: 3600, autoResumeEnabled: true },
      },
      network: 'none',
      packages: [],
    });
    expect(variables().A2A_SANDBOX_MEMORY_MIB).toBe('2048');
    expect(all('Lambda::Function', 'AgentWorker')[0].Environment.Variables).toEqual(variables());
  });

  it('lets the agent start only that image, with no internet and no role', () => {
    for (const action of ['RunMicrovm', 'GetMicrovm', 'CreateMicrovmAuthToken', 'TerminateMicrovm'])
      expect(allowed(`lambda:${action}`, POLICY)).toEqual([IMAGE]);
    expect(allowed('lambda:PassNetworkConnector', 'Agent')).toEqual([managed('HTTP_INGRESS'), CLOSED]);
    expect(all('IAM::Policy', POLICY)).toMatchObject([{ Roles: ['<AgentRole>'] }]);
    expect(allowed('iam:PassRole', '')).toEqual([]);
  });

  it('puts VMs in a VPC of their own, with no route, no open port and no DNS', () => {
    const network = Object.entries<any>(json.Resources).filter(([id]) =>
      id.startsWith('AgentLinuxSandboxNetwork'),
    );
    expect(network.map(([, { Type }]) => Type.split('::')[2])).toEqual([
      'VPC',
      'Subnet',
      'Subnet',
      'SecurityGroup',
      'FirewallDomainList',
      'FirewallRuleGroup',
      'FirewallRuleGroupAssociation',
    ]);
    const [closed] = all('EC2::SecurityGroup', 'AgentLinuxSandbox');
    expect(closed.SecurityGroupEgress).toMatchObject([{ CidrIp: '127.0.0.1/32' }]);
    expect(closed.SecurityGroupIngress).toBeUndefined();
    expect(all('Route53Resolver::FirewallDomainList')).toMatchObject([{ Domains: ['*'] }]);
    expect(all('Route53Resolver::FirewallRuleGroup')).toMatchObject([
      { FirewallRules: [{ Action: 'BLOCK' }] },
    ]);
    expect(all('Route53Resolver::FirewallRuleGroupAssociation')).toMatchObject([
      { VpcId: '<AgentLinuxSandboxNetworkVpc>' },
    ]);
    expect(all('Lambda::NetworkConnector')[0].Configuration.VpcEgressConfiguration).toMatchObject({
      SubnetIds: ['<AgentLinuxSandboxNetworkSubnet1>', '<AgentLinuxSandboxNetworkSubnet2>'],
      SecurityGroupIds: ['<AgentLinuxSandboxNetworkGroup.GroupId>'],
    });
    expect(needs('AgentLinuxSandboxClosedConnector')).toContain('AgentLinuxSandboxNetworkDnsFirewall');
  });

  it('lets the build read its own zip and write its own log, before it starts', () => {
    const [image] = all('Lambda::MicrovmImage');
    expect(statements('AgentLinuxSandboxBuildRole').map(({ Resource }) => Resource)).toEqual([
      [expect.stringMatching(/:log-group:<AgentLinuxSandboxBuildLogs>$/), '<AgentLinuxSandboxBuildLogs.Arn>'],
      image.CodeArtifact.Uri.replace('s3://', 'arn:aws:s3:::'),
    ]);
    expect(needs('AgentLinuxSandboxImage')).toContain('AgentLinuxSandboxBuildRoleDefaultPolicy');
  });

  it('looks the base up at deployment, again when a parameter that AWS keeps has changed', () => {
    expect(all('Lambda::MicrovmImage')[0].BaseImageVersion).toBe(
      '<AgentLinuxSandboxLifecycleBaseVersion.Version>',
    );
    const [, parameter] = custom('MicrovmBaseVersion').Triggers;
    expect(json.Parameters[parameter.slice(1, -1)]).toEqual({
      Type: 'AWS::SSM::Parameter::Value<String>',
      Default: expect.stringMatching(/^\/aws\/service\//),
    });
    expect(synthesized().json).toEqual(json);
  });

  it('deletes the agent and its permissions, then the VMs, then what they held', () => {
    for (const starter of ['AgentApi', 'AgentWorker', POLICY]) expect(needs(starter)).toContain(DRAIN);
    expect(needs(DRAIN)).toEqual(
      expect.arrayContaining(
        ['Image', 'ClosedConnector', 'NetworkDnsFirewall', 'LifecycleRoleDefaultPolicy'].map(
          (name) => `AgentLinuxSandbox${name}`,
        ),
      ),
    );
    expect(allowed('lambda:TerminateMicrovm', 'AgentLinuxSandboxLifecycle')).toEqual([
      `arn:aws:lambda:us-west-2:111111111111:microvm-image:${all('Lambda::MicrovmImage')[0].Name}`,
    ]);
  });
});

describe('options', () => {
  it('reach the image and the functions', () => {
    const { all, allowed, custom, settings, variables } = synthesized((stack) => ({
      packages: ['scipy>=1'],
      memory: Size.mebibytes(512),
      role: newRole(stack, 'Analyst'),
      idleTimeout: Duration.minutes(1),
      keepSuspended: Duration.seconds(0),
    }));
    expect(all('Lambda::MicrovmImage')[0].Resources).toEqual([{ MinimumMemoryInMiB: 512 }]);
    expect(variables().A2A_SANDBOX_MEMORY_MIB).toBe('512');
    expect(settings()).toMatchObject({
      packages: ['scipy'],
      start: {
        executionRoleArn: '<Analyst.Arn>',
        idlePolicy: { maxIdleDurationSeconds: 60, suspendedDurationSeconds: 0 },
      },
    });
    expect(allowed('iam:PassRole', POLICY)).toEqual(['<Analyst.Arn>']);
    expect(custom('MicrovmBaseVersion').Triggers).not.toEqual(
      synthesized().custom('MicrovmBaseVersion').Triggers,
    );
  });

  it('grant the internet with no network of ours', () => {
    const { all, allowed, settings } = synthesized(() => ({ network: 'internet' }));
    expect(settings()).toMatchObject({
      network: 'internet',
      start: { egressNetworkConnectors: [managed('INTERNET_EGRESS')] },
    });
    expect(allowed('lambda:PassNetworkConnector', 'Agent')).toContain(managed('INTERNET_EGRESS'));
    expect([...all('EC2::VPC', 'AgentLinuxSandbox'), ...all('Lambda::NetworkConnector')]).toEqual([]);
  });

  it("grant the user's VPC, and change nothing in it", () => {
    const { all, allowed, custom, settings } = synthesized((stack) => ({
      network: { vpc: vpc(stack, 'vpc-1'), securityGroups: [group(stack, 'sg-1')] },
    }));
    const { SubnetIds, SecurityGroupIds } =
      all('Lambda::NetworkConnector')[0].Configuration.VpcEgressConfiguration;
    const connector = '<AgentLinuxSandboxVpcConnector.Arn>';
    expect(SecurityGroupIds).toEqual(['sg-1']);
    expect(settings()).toMatchObject({ network: 'vpc', start: { egressNetworkConnectors: [connector] } });
    expect(allowed('lambda:PassNetworkConnector', 'Agent')).toEqual([managed('HTTP_INGRESS'), connector]);
    expect(all('Route53Resolver::FirewallRuleGroupAssociation')).toEqual([]);
    expect(custom('MicrovmDrain').Network).toEqual([connector, ...SubnetIds, 'sg-1']);
  });
});

describe("the image's source", () => {
  const folder = imageSource({ packages: ['polars[excel]>=1.30', 'numpy'], systemPackages: ['gcc-c++'] });
  const lines = (name: string) => readFileSync(join(folder, name), 'utf8').trimEnd().split('\n');

  it("keeps the user's names from any shell", () => {
    expect(lines('requirements.txt')).toEqual([
      'pandas',
      'numpy',
      'matplotlib',
      'openpyxl',
      'polars[excel]>=1.30',
    ]);
    const named = lines('Dockerfile').filter((line) => /gcc|polars/.test(line));
    expect(named.map((line) => JSON.parse(line.replace('RUN ', '')).at(-1))).toEqual(['gcc-c++']);
  });

  it('holds the program that it starts, and only Python files', () => {
    const files = readdirSync(join(folder, 'kit'), { recursive: true, withFileTypes: true }).filter((each) =>
      each.isFile(),
    );
    expect(files.filter(({ name }) => !name.endsWith('.py'))).toEqual([]);
    expect(files.map(({ parentPath, name }) => join(parentPath, name))).toContain(
      join(folder, 'kit', GUEST_MAIN),
    );
    expect(JSON.parse(lines('Dockerfile').at(-1)!.replace('CMD ', '')).slice(1).join(' ')).toBe(
      '-I /kit/linux/guest/main.py --listen 0.0.0.0 --user 1000',
    );
  });
});

describe('regions', () => {
  const zones = ({ all }: ReturnType<typeof synthesized>) =>
    all('EC2::Subnet', 'AgentLinuxSandbox').map(({ AvailabilityZoneId }) => AvailabilityZoneId);

  it('chooses zones by id', () => {
    expect(zones(synthesized(undefined, stackIn('us-east-1')))).toEqual(['use1-az1', 'use1-az2']);
  });

  it('has a rule check a region that is known only at deployment', () => {
    vi.stubEnv('CDK_VALIDATION', undefined);
    const stack = stackIn();
    addSandbox(stack);
    const { Rules, Mappings } = Template.fromStack(stack).toJSON();
    const [{ Assert, AssertDescription }] = Object.values<any>(Rules)[0].Assertions;
    const regions = Object.keys(Object.values<any>(Mappings)[0]);
    expect(Assert).toEqual({ 'Fn::Contains': [regions, { Ref: 'AWS::Region' }] });
    expect(AssertDescription).toContain('skipRegionCheck');
    Annotations.fromStack(stack).hasNoWarning('*', Match.anyValue());
  });

  it('warns when the command line would deploy such a stack to a region with no MicroVMs', () => {
    vi.stubEnv('CDK_DEFAULT_REGION', 'sa-east-1');
    const stack = stackIn();
    addSandbox(stack);
    expect(Annotations.fromStack(stack).findWarning('*', Match.stringLikeRegexp('sa-east-1'))).toHaveLength(
      1,
    );
  });

  it.each(['sa-east-1', undefined])('lets the user vouch for the region %s', (region) => {
    const template = synthesized(
      () => ({ skipRegionCheck: true, availabilityZoneIds: ['sae1-az3'] }),
      stackIn(region),
    );
    expect(zones(template)).toEqual(['sae1-az3']);
    expect(Object.keys(template.json.Rules)).toEqual(['CheckBootstrapVersion']);
  });
});

describe('on a deployed stack', () => {
  const before = deploy((stack) => addSandbox(stack));

  it('is added with no resource replaced', () => {
    expect(
      lostResources(
        deploy((stack) => addServer(stack, { workspace: true })),
        before,
      ),
    ).toEqual([]);
  });

  it('keeps its image through other packages, another size and another serverId', () => {
    const after = deploy((stack) =>
      addSandbox(stack, { packages: ['scipy'], memory: Size.gibibytes(8) }, { serverId: 'other' }),
    );
    expect(lostResources(before, after).filter((id) => id.includes('LinuxSandbox'))).toEqual([]);
  });

  it('keeps everything through a move with its former path', () => {
    const props = { workspace: true, linuxSandbox: {}, migration: { formerPath: 'Agent' } };
    const after = deploy((stack) => addServer(stack, props, 'Support'));
    expect([...lostResources(before, after), ...harms(before, after)]).toEqual([]);
  });

  it('publishes new function versions for a rollout when only the base has changed', () => {
    const stack = newStack();
    addSandbox(stack, {}, { rollout: true });
    const description = {
      Description: expect.stringContaining('<AgentLinuxSandboxImage.LatestActiveImageVersion>'),
    };
    expect(read(stack).all('Lambda::Version')).toMatchObject([description, description]);
    Annotations.fromStack(stack).hasNoWarning('*', Match.stringLikeRegexp('frozenVariables'));
  });
});

it.each<[string, (stack: Stack) => Stack | void]>([
  ['a role of the user', (stack) => void addSandbox(stack, {}, { role: newRole(stack, 'Own') })],
  [
    'an imported role',
    (stack) => void addSandbox(stack, {}, { role: Role.fromRoleName(stack, 'Own', 'own') }),
  ],
  ['a key', (stack) => void addSandbox(stack, {}, { encryptionKey: new Key(stack, 'Key') })],
  ['a nested stack', (stack) => addSandbox(new NestedStack(stack, 'Inner')).node.scope as Stack],
  [
    "another stack's VPC and role",
    (stack) => {
      const other = newStack(stack.node.root as never, 'Other');
      const shared = new Vpc(other, 'Vpc');
      const securityGroups = [new SecurityGroup(other, 'Group', { vpc: shared })];
      addSandbox(stack, { network: { vpc: shared, securityGroups }, role: newRole(other, 'Analyst') });
    },
  ],
  [
    'a long path',
    (stack) => void addServer(stack, { workspace: true, linuxSandbox: {} }, `Agent${' é.x'.repeat(30)}`),
  ],
])('has no cycle, and a valid name, with %s', (_, define) => {
  const stack = newStack();
  const [image] = read(define(stack) ?? stack).all('Lambda::MicrovmImage');
  expect(image.Name).toMatch(/^[\w-]{1,64}$/);
});

it('leaves a role that the stack may not change as it is', () => {
  const stack = newStack();
  addSandbox(stack, {}, { role: Role.fromRoleName(stack, 'Own', 'own', { mutable: false }) });
  const { json, needs } = readSandbox(stack);
  expect(JSON.stringify(json)).not.toContain(POLICY);
  expect(needs('AgentApi')).toContain(DRAIN);
});
