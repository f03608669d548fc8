import { Tags } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as resolver from 'aws-cdk-lib/aws-route53resolver';
import { Construct } from 'constructs';
import { acceptRules } from '../compliance/accepted.ts';
import { defaultZoneIds } from './regions.ts';

/**
 * A VPC that leads nowhere, since Lambda has no setting for "no network". It is not the workspace's, which needs DNS
 * to mount its files. The L2 VPC cannot choose zones by id.
 */
export class ClosedNetwork extends Construct {
  readonly subnetIds: string[];
  readonly securityGroupIds: string[];

  constructor(scope: Construct, id: string, zoneIds: string[] | undefined) {
    super(scope, id);
    const vpc = new ec2.CfnVPC(this, 'Vpc', { cidrBlock: '10.0.0.0/16' });
    Tags.of(vpc).add('Name', this.node.path);
    this.node.defaultChild = vpc;
    acceptRules(this, 'VPC7');
    const vpcId = vpc.ref;

    this.subnetIds = (zoneIds ?? defaultZoneIds(this)).map((availabilityZoneId) => {
      // By the zone's number, so that a subnet in another zone never asks for the range of the one that it replaces.
      const number = Number(availabilityZoneId.at(-1));
      const cidrBlock = `10.0.${number * 16}.0/20`;
      return new ec2.CfnSubnet(this, `Subnet${number}`, { vpcId, availabilityZoneId, cidrBlock }).ref;
    });
    const group = new ec2.CfnSecurityGroup(this, 'Group', {
      vpcId,
      groupDescription: 'Lets nothing in or out of a Linux sandbox',
      // A group with no rule gets one that allows everything.
      securityGroupEgress: [{ ipProtocol: '-1', cidrIp: '127.0.0.1/32', description: 'Matches no traffic' }],
    });
    this.securityGroupIds = [group.attrGroupId];
    this.blockDns(vpcId);
  }

  /** No security group applies to the VPC's resolver, and a query can carry data to whoever owns the name. */
  private blockDns(vpcId: string): void {
    const everyName = new resolver.CfnFirewallDomainList(this, 'EveryName', { domains: ['*'] });
    const rules = new resolver.CfnFirewallRuleGroup(this, 'DnsRules', {
      firewallRules: [
        { firewallDomainListId: everyName.attrId, priority: 1, action: 'BLOCK', blockResponse: 'NXDOMAIN' },
      ],
    });
    new resolver.CfnFirewallRuleGroupAssociation(this, 'DnsFirewall', {
      vpcId,
      firewallRuleGroupId: rules.attrId,
      // The first that is not kept for Firewall Manager.
      priority: 101,
    });
  }
}
