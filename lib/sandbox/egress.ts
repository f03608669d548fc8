import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { MicrovmSettings } from '../../lambda/workspace/linux/microvm/settings.ts';
import { acceptRules } from '../compliance/accepted.ts';
import { CONNECTOR_POLICY, CONNECTOR_POLICY_RULE } from '../compliance/reasons.ts';
import { managedConnectorArn } from './arns.ts';
import { ClosedNetwork } from './closed-network.ts';
import type { LinuxSandboxOptions } from './options.ts';

/** Where a VM's traffic goes. */
export interface Egress {
  readonly kind: MicrovmSettings['network'];
  readonly connectorArn: string;
  /** The subnets and security groups, which cannot be deleted while a VM uses them. */
  readonly held: string[];
}

type Placement = Record<'subnetIds' | 'securityGroupIds', string[]>;

export function createEgress(scope: Construct, options: LinuxSandboxOptions): Egress {
  const { network = 'none' } = options;
  if (network === 'internet')
    return { kind: network, connectorArn: managedConnectorArn(scope, 'INTERNET_EGRESS'), held: [] };
  if (network === 'none') {
    const closed = new ClosedNetwork(scope, 'Network', options.availabilityZoneIds);
    return throughVpc(scope, network, closed, closed);
  }
  return throughVpc(scope, 'vpc', {
    subnetIds: network.vpc.selectSubnets(network.subnets).subnetIds,
    securityGroupIds: network.securityGroups.map(({ securityGroupId }) => securityGroupId),
  });
}

function throughVpc(
  scope: Construct,
  kind: 'none' | 'vpc',
  { subnetIds, securityGroupIds }: Placement,
  firewalled?: Construct,
): Egress {
  const role = new iam.Role(scope, 'ConnectorRole', {
    assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
    managedPolicies: [iam.ManagedPolicy.fromAwsManagedPolicyName(CONNECTOR_POLICY)],
  });
  acceptRules(role, CONNECTOR_POLICY_RULE);
  // Each kind has its own, so that an earlier release of the agent never gets a wider network behind the same ARN.
  const connector = new lambda.CfnNetworkConnector(
    scope,
    kind === 'none' ? 'ClosedConnector' : 'VpcConnector',
    {
      operatorRole: role.roleArn,
      configuration: {
        vpcEgressConfiguration: {
          subnetIds,
          securityGroupIds,
          networkProtocol: lambda.NetworkConnectorProtocol.IPV4,
          associatedComputeResourceTypes: [lambda.NetworkConnectorComputeType.MICRO_VM],
        },
      },
    },
  );
  if (firewalled) connector.node.addDependency(firewalled);
  return { kind, connectorArn: connector.attrArn, held: [...subnetIds, ...securityGroupIds] };
}
