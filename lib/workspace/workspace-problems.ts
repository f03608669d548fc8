import { type Size, SizeRoundingBehavior } from 'aws-cdk-lib';
import type { AgentWorkspaceProps } from './workspace-props.ts';

export function networkProblems({ vpc, fileSystem, vpcSubnets }: AgentWorkspaceProps): string[] {
  if (vpc) return [];
  return Object.entries({ fileSystem, vpcSubnets })
    .filter(([, value]) => value)
    .map(([name]) => `'${name}' is given without 'vpc'; pass the VPC that it belongs to.`);
}

export function quotaProblems(prop: string, quota?: Size): string[] {
  if (!quota || quota.isUnresolved()) return [];
  const mebibytes = quota.toMebibytes({ rounding: SizeRoundingBehavior.NONE });
  return Number.isInteger(mebibytes) && mebibytes >= 1
    ? []
    : [`'${prop}' is ${mebibytes} MiB; give whole MiB, at least 1.`];
}
