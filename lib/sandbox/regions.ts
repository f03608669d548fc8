import { Annotations, Aws, CfnMapping, CfnRule, Fn, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { LinuxSandboxOptions } from './options.ts';

/** The regions with Lambda MicroVMs, and how their zones' ids start. */
const ZONE_PREFIXES: Readonly<Record<string, string>> = {
  'ap-northeast-1': 'apne1',
  'ap-south-1': 'aps1',
  'ap-southeast-1': 'apse1',
  'ap-southeast-2': 'apse2',
  'eu-central-1': 'euc1',
  'eu-north-1': 'eun1',
  'eu-west-1': 'euw1',
  'us-east-1': 'use1',
  'us-east-2': 'use2',
  'us-west-2': 'usw2',
};
const REGIONS = Object.keys(ZONE_PREFIXES);

const lacksMicrovms = (region: string): string =>
  `linuxSandbox() needs Lambda MicroVMs, which ${region} is not known to have. Deploy to one of ${REGIONS.join(', ')}. If AWS has added the region, set 'linuxSandbox.skipRegionCheck'.`;

export function* regionProblems(scope: Construct, options: LinuxSandboxOptions): Generator<string> {
  const { skipRegionCheck, network = 'none', availabilityZoneIds } = options;
  const { region } = Stack.of(scope);
  if (REGIONS.includes(region)) return;
  if (!skipRegionCheck && !Token.isUnresolved(region)) yield lacksMicrovms(region);
  if (skipRegionCheck && network === 'none' && !availabilityZoneIds)
    yield "'linuxSandbox.skipRegionCheck' needs 'linuxSandbox.availabilityZoneIds', since the region's zones are not known; give ids such as 'sae1-az1'.";
}

/** For a stack with no region of its own. CloudFormation checks a rule before it makes anything. */
export function checkRegionAtDeployment(scope: Construct): void {
  if (!Token.isUnresolved(Stack.of(scope).region)) return;
  new CfnRule(scope, 'RegionRule').addAssertion(
    Fn.conditionContains(REGIONS, Aws.REGION),
    lacksMicrovms('this region'),
  );
  // CloudFormation may refuse the unknown resource type before it comes to the rule, and would not say what to do.
  const likely = process.env.CDK_DEFAULT_REGION;
  if (likely && !REGIONS.includes(likely))
    Annotations.of(scope).addWarningV2('a2a-cdk:regionWithoutMicrovms', lacksMicrovms(likely));
}

/** Some zones refuse MicroVMs, such as use1-az3 and usw2-az4. Any account may have one of those as its zone `a`. */
export function defaultZoneIds(scope: Construct): string[] {
  const prefix =
    ZONE_PREFIXES[Stack.of(scope).region] ??
    new CfnMapping(scope, 'RegionsWithMicrovms', {
      mapping: Object.fromEntries(
        Object.entries(ZONE_PREFIXES).map(([region, zones]) => [region, { zones }]),
      ),
    }).findInMap(Aws.REGION, 'zones');
  return [`${prefix}-az1`, `${prefix}-az2`];
}
