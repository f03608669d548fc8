import { CfnParameter, Duration, Lazy, Size, type Stack } from 'aws-cdk-lib';
import { expect, it } from 'vitest';
import { packageNames, packageProblems } from '../../../lib/sandbox/packages.ts';
import { group, vpc } from '../lifecycle/imports.ts';
import { newRole, newStack } from '../stacks.ts';
import { addSandbox, stackIn } from './sandboxes.ts';

it.each([
  'scipy',
  'scikit-learn==1.7.*',
  'ruamel.yaml ~= 0.18',
  'polars[excel, fsspec]>=1.30,<2',
  'torch==2.8.0+cpu',
])('takes the requirement %s', (requirement) => {
  expect(packageProblems({ packages: [requirement] })).toEqual([]);
});

it.each([
  '',
  '--index-url=https://packages.example.com',
  '-r other.txt',
  'scipy --no-binary :all:',
  'scipy\n--pre',
  'scipy\n',
  'scipy \\',
  'scipy[a --pre]',
  'scipy==${VERSION}',
  'scipy @ https://packages.example.com/scipy.whl',
  './scipy',
  'scipy seaborn',
])('refuses %j as a package of either kind', (name) => {
  expect(packageProblems({ packages: [name], systemPackages: [name] })).toEqual([
    expect.stringContaining(`'linuxSandbox.packages' holds ${JSON.stringify(name)}; give one name`),
    expect.stringContaining(`'linuxSandbox.systemPackages' holds ${JSON.stringify(name)}; give one dnf name`),
  ]);
});

it('names the packages without their versions, as many as fit', () => {
  expect(packageNames(['polars[excel]>=1', 'polars<2', 'scipy'])).toEqual(['polars', 'scipy']);
  const names = packageNames(Array.from({ length: 90 }, (_, index) => `package${index + 10}`));
  expect(names).toHaveLength(27);
  expect(names.join(', ').length).toBeLessThanOrEqual(300);
});

const own = (stack: Stack) => ({ vpc: vpc(stack, 'vpc-1'), securityGroups: [group(stack, 'sg-1')] });
const late = (stack: Stack) => new CfnParameter(stack, 'Late', { type: 'Number' }).valueAsNumber;

it.each<[string, (stack: Stack) => unknown]>([
  ["'linuxSandbox' takes options", () => true],
  ["'linuxSandbox.netwrok' is no option; use packages,", () => ({ netwrok: 'none' })],
  ["'linuxSandbox.packages' is no list", () => ({ packages: 'scipy' })],
  [
    'holds a value that is only known at deployment',
    () => ({ packages: [Lazy.string({ produce: () => 'a' })] }),
  ],
  [
    'holds a value that is only known at deployment',
    () => ({ packages: Lazy.list({ produce: () => ['a'] }) }),
  ],
  ["'linuxSandbox.memory' is 3072 MiB; give one of", () => ({ memory: Size.gibibytes(3) })],
  ["'linuxSandbox.memory' is no Size", () => ({ memory: 2048 })],
  ["'linuxSandbox.memory' is only known at deployment", (stack) => ({ memory: Size.mebibytes(late(stack)) })],
  ["'linuxSandbox.idleTimeout' is 59 seconds", () => ({ idleTimeout: Duration.seconds(59) })],
  ["'linuxSandbox.idleTimeout' is no Duration", () => ({ idleTimeout: 300 })],
  ["'linuxSandbox.keepSuspended' is 9 hours", () => ({ keepSuspended: Duration.hours(9) })],
  ["'linuxSandbox.network' is none of", () => ({ network: 'public' })],
  ["'linuxSandbox.network' is none of", () => ({ network: false })],
  ["'linuxSandbox.network' is none of", (stack) => ({ network: own(stack).vpc })],
  [
    "'linuxSandbox.network.vpcSubnets' is no option",
    (stack) => ({ network: { ...own(stack), vpcSubnets: {} } }),
  ],
  ["'linuxSandbox.network.securityGroups' holds 0", (stack) => ({ network: { vpc: own(stack).vpc } })],
  [
    "'linuxSandbox.network.subnets' selects 0",
    (stack) => ({ network: { ...own(stack), subnets: { subnets: [] } } }),
  ],
  ['list zones by id', () => ({ availabilityZoneIds: ['us-west-2a'] })],
  ['lists a zone twice', () => ({ availabilityZoneIds: ['usw2-az1', 'usw2-az1'] })],
  ["is for the network 'none'", () => ({ network: 'internet', availabilityZoneIds: ['usw2-az1'] })],
  ["'linuxSandbox.role' is no role", () => ({ role: 'analyst' })],
])('says "%s"', (problem, options) => {
  const stack = newStack();
  expect(() => addSandbox(stack, options(stack) as never)).toThrow(problem);
});

it("keeps the agent's own role from the code", () => {
  const stack = newStack();
  const role = newRole(stack, 'Own');
  expect(() => addSandbox(stack, { role }, { role })).toThrow(
    "'linuxSandbox.role' is the agent's own 'role'",
  );
});

it("keeps the sandbox's variables to itself", () => {
  expect(() => addSandbox(newStack(), {}, { environment: { A2A_SANDBOX_MEMORY_MIB: '1' } })).toThrow(
    "which comes from 'linuxSandbox.memory'",
  );
});

it('refuses a region with no MicroVMs, and says how to go on', () => {
  expect(() => addSandbox(stackIn('sa-east-1'))).toThrow(
    /which sa-east-1 is not known to have\. Deploy to one of .*us-west-2.*'linuxSandbox.skipRegionCheck'/,
  );
  expect(() => addSandbox(stackIn('sa-east-1'), { skipRegionCheck: true })).toThrow(
    "needs 'linuxSandbox.availabilityZoneIds'",
  );
});
