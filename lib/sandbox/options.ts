import type { Duration, Size } from 'aws-cdk-lib';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';

/** The MicroVMs of an agent that uses `linuxSandbox()`. Files outlast a change here, and running programs do not. */
export interface LinuxSandboxOptions {
  /** More Python packages, as pip names them: `scipy` or `polars==1.30.0`. @default pandas, numpy, matplotlib and openpyxl */
  readonly packages?: string[];
  /** More Amazon Linux 2023 packages, as dnf names them. @default the usual command-line tools */
  readonly systemPackages?: string[];
  /** Of each VM: 0.5, 1, 2, 4 or 8 GiB. Each 2 GiB comes with one vCPU. @default Size.gibibytes(2) */
  readonly memory?: Size;
  /** What model-written code can reach, and so where it can send a context's files. @default 'none' */
  readonly network?: 'none' | 'internet' | LinuxSandboxVpc;
  /**
   * The code of every context can use this role, and print its credentials. It must let `lambda.amazonaws.com` call
   * sts:AssumeRole and sts:TagSession.
   * @default no credentials
   */
  readonly role?: iam.IRole;
  /** A VM is billed until it has had no call for this long, and is then suspended. @default Duration.minutes(5) */
  readonly idleTimeout?: Duration;
  /** A suspended VM then ends. Until it does, it counts against the region's memory quota. @default Duration.hours(1) */
  readonly keepSuspended?: Duration;
  /** The zones of the VPC that closes the network, such as `use1-az4`. Not all take MicroVMs. @default az1 and az2 */
  readonly availabilityZoneIds?: string[];
  /** For a region that got Lambda MicroVMs after this release. @default false */
  readonly skipRegionCheck?: boolean;
}

/** Your own network for the sandbox's traffic. Nothing in it is changed. */
export interface LinuxSandboxVpc {
  /** Its resolver answers the code's DNS queries, public names included. */
  readonly vpc: ec2.IVpc;
  /** From 1 to 16, in zones that take MicroVMs. @default the VPC's private subnets, else its isolated ones */
  readonly subnets?: ec2.SubnetSelection;
  /** From 1 to 5. Their outbound rules decide what the code can reach. */
  readonly securityGroups: ec2.ISecurityGroup[];
}
