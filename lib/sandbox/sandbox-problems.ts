import { type Duration, type Size, SizeRoundingBehavior, Token } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import type { OptionNames } from '../../lambda/core/known-options.ts';
import { unknownNames } from '../core/unknown-names.ts';
import type { LinuxSandboxOptions, LinuxSandboxVpc } from './options.ts';
import { packageProblems } from './packages.ts';
import { regionProblems } from './regions.ts';

const OPTIONS: OptionNames<LinuxSandboxOptions> = {
  packages: true,
  systemPackages: true,
  memory: true,
  network: true,
  role: true,
  idleTimeout: true,
  keepSuspended: true,
  availabilityZoneIds: true,
  skipRegionCheck: true,
};
const VPC_OPTIONS: OptionNames<LinuxSandboxVpc> = { vpc: true, subnets: true, securityGroups: true };

const MEMORY_SIZES_MIB = [512, 1024, 2048, 4096, 8192];
const LONGEST_LIFE_SECONDS = 28_800;
const MOST_SUBNETS = 16;
const MOST_SECURITY_GROUPS = 5;

export function sandboxProblems(
  scope: Construct,
  options: LinuxSandboxOptions,
  agentRole: iam.IRole | undefined,
): string[] {
  if (typeof options !== 'object')
    return ["'linuxSandbox' takes options. To turn the sandbox on, use linuxSandbox() in the agent."];
  return [
    ...unknownNames('linuxSandbox.', options, OPTIONS),
    ...packageProblems(options),
    ...memoryProblems(options.memory),
    ...timeProblems('idleTimeout', options.idleTimeout, 60),
    ...timeProblems('keepSuspended', options.keepSuspended, 0),
    ...networkProblems(options),
    ...zoneProblems(options),
    ...roleProblems(options.role, agentRole),
    ...regionProblems(scope, options),
  ];
}

function* memoryProblems(memory: Size | undefined): Generator<string> {
  if (memory === undefined) return;
  const prop = "'linuxSandbox.memory'";
  if (!memory.toMebibytes) return yield `${prop} is no Size; give one such as Size.gibibytes(4).`;
  if (memory.isUnresolved()) return yield `${prop} is only known at deployment; give a fixed size.`;
  const mebibytes = memory.toMebibytes({ rounding: SizeRoundingBehavior.NONE });
  if (!MEMORY_SIZES_MIB.includes(mebibytes))
    yield `${prop} is ${mebibytes} MiB; give one of the sizes that a MicroVM has: ${MEMORY_SIZES_MIB.join(', ')} MiB.`;
}

function* timeProblems(option: string, time: Duration | undefined, leastSeconds: number): Generator<string> {
  if (time === undefined) return;
  const prop = `'linuxSandbox.${option}'`;
  if (!time.toSeconds) return yield `${prop} is no Duration; give one such as Duration.minutes(10).`;
  if (time.isUnresolved()) return yield `${prop} is only known at deployment; give a fixed time.`;
  const seconds = time.toSeconds({ integral: false });
  if (!Number.isInteger(seconds) || seconds < leastSeconds || seconds > LONGEST_LIFE_SECONDS)
    yield `${prop} is ${time.toHumanString()}; give whole seconds, from ${leastSeconds} seconds to the 8 hours that a MicroVM can live.`;
}

function* networkProblems({ network = 'none' }: LinuxSandboxOptions): Generator<string> {
  if (network === 'none' || network === 'internet') return;
  if (!network?.vpc?.selectSubnets)
    return yield "'linuxSandbox.network' is none of 'none', 'internet' and { vpc, securityGroups }; give one of those.";
  yield* unknownNames('linuxSandbox.network.', network, VPC_OPTIONS);
  const groups = network.securityGroups?.length ?? 0;
  if (groups < 1 || groups > MOST_SECURITY_GROUPS)
    yield `'linuxSandbox.network.securityGroups' holds ${groups}; give 1 to ${MOST_SECURITY_GROUPS}, whose outbound rules say what the code may reach.`;
  const { subnetIds, isPendingLookup } = network.vpc.selectSubnets(network.subnets);
  if (!isPendingLookup && (subnetIds.length < 1 || subnetIds.length > MOST_SUBNETS))
    yield `'linuxSandbox.network.subnets' selects ${subnetIds.length}; select 1 to ${MOST_SUBNETS}.`;
}

function* zoneProblems({
  availabilityZoneIds: ids,
  network = 'none',
}: LinuxSandboxOptions): Generator<string> {
  if (ids === undefined) return;
  const prop = "'linuxSandbox.availabilityZoneIds'";
  if (network !== 'none') return yield `${prop} is for the network 'none'; remove one of them.`;
  const isId = (id: string): boolean => !Token.isUnresolved(id) && /^[a-z]+\d-az[1-9]$/.test(id);
  if (!Array.isArray(ids) || ids.length === 0 || !ids.every(isId))
    yield `${prop} is ${JSON.stringify(ids)}; list zones by id, such as 'use1-az4', and not by name.`;
  else if (new Set(ids.map((id) => id.at(-1))).size < ids.length)
    yield `${prop} lists a zone twice; remove one.`;
}

function* roleProblems(role: iam.IRole | undefined, agentRole: iam.IRole | undefined): Generator<string> {
  if (role === undefined) return;
  if (!role.roleArn) yield "'linuxSandbox.role' is no role; give one such as Role.fromRoleArn(...).";
  else if (role.roleArn === agentRole?.roleArn)
    yield "'linuxSandbox.role' is the agent's own 'role', with which code could read every context; give it another.";
}
