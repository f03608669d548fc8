import { RemovalPolicy, type Stack } from 'aws-cdk-lib';
import { Port } from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import type { Construct } from 'constructs';
import { A2AServer, type A2AServerProps, CardSigningKey } from '../../../lib/index.ts';
import { addServer, ENTRY } from '../stacks.ts';
import { arn, domain, group, key, vpc } from './imports.ts';

/** A server with every resource that 0.1.0 could make, beside a default one that it calls. */
export function addFullServer(
  stack: Stack,
  scope: Construct = stack,
  id = 'Agent',
  more: Partial<A2AServerProps> = {},
) {
  const server = new A2AServer(scope, id, {
    entry: ENTRY,
    domain: domain(stack),
    encryptionKey: key(stack, 'first-key'),
    signingKeys: [CardSigningKey.generate('1')],
    vpc: vpc(stack, 'vpc-1'),
    agentSubnets: {},
    webAclArn: arn('wafv2', 'regional/webacl/a/1'),
    removalPolicy: RemovalPolicy.DESTROY,
    accessLogs: true,
    dashboard: true,
    ...more,
  });
  server.connections.allowTo(group(stack, 'sg-database'), Port.tcp(5432));
  server.connect('orders', addServer(stack, { workspace: true }, 'Orders'));
  return server;
}

/** The same, with the resources that 0.2.0 added. */
export function addFullServerOf020(stack: Stack) {
  const more = { linuxSandbox: {}, rollout: true, eventBus: new EventBus(stack, 'Bus') };
  return addFullServer(stack, stack, 'Agent', more);
}
