// Resources that exist outside the stack. Each name gives the same one in every stack.
import type { Stack } from 'aws-cdk-lib';
import { Certificate } from 'aws-cdk-lib/aws-certificatemanager';
import { SecurityGroup, Vpc } from 'aws-cdk-lib/aws-ec2';
import { FileSystem } from 'aws-cdk-lib/aws-efs';
import { Key } from 'aws-cdk-lib/aws-kms';
import { HostedZone } from 'aws-cdk-lib/aws-route53';

export const arn = (service: string, rest: string) => `arn:aws:${service}:us-west-2:111111111111:${rest}`;

const once =
  <Resource>(make: (stack: Stack, name: string) => Resource) =>
  (stack: Stack, name: string) =>
    (stack.node.tryFindChild(name) as Resource | undefined) ?? make(stack, name);

export const key = once((stack, name) => Key.fromKeyArn(stack, name, arn('kms', `key/${name}`)));
export const certificate = once((stack, name) =>
  Certificate.fromCertificateArn(stack, name, arn('acm', `certificate/${name}`)),
);
export const zone = once((stack, name) =>
  HostedZone.fromHostedZoneAttributes(stack, name, { hostedZoneId: name, zoneName: 'example.com' }),
);
export const group = once((stack, name) => SecurityGroup.fromSecurityGroupId(stack, name, name));
export const fileSystem = once((stack, name) =>
  FileSystem.fromFileSystemAttributes(stack, name, {
    fileSystemId: name,
    securityGroup: group(stack, `sg-${name}`),
  }),
);
export const vpc = once((stack, name) =>
  Vpc.fromVpcAttributes(stack, name, {
    vpcId: name,
    availabilityZones: ['us-west-2a', 'us-west-2b'],
    isolatedSubnetIds: [`${name}-isolated-a`, `${name}-isolated-b`],
    privateSubnetIds: [`${name}-private-a`, `${name}-private-b`],
  }),
);
export const domain = (stack: Stack) => ({
  domainName: 'agent.example.com',
  certificate: certificate(stack, 'first'),
  hostedZone: zone(stack, 'Z1'),
});
