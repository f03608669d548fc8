import { Duration } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import {
  DEFAULT_MEMORY_MIB,
  MEMORY_VARIABLE,
  type MicrovmSettings,
  SETTINGS_VARIABLE,
  type StartParameters,
} from '../../lambda/workspace/linux/microvm/settings.ts';
import { lastingName } from '../lifecycle/former-path.ts';
import type { LogSettings } from '../lifecycle/log-group.ts';
import { managedConnectorArn } from './arns.ts';
import { createEgress } from './egress.ts';
import { createImage } from './image.ts';
import { SandboxLifecycle } from './lifecycle.ts';
import type { LinuxSandboxOptions } from './options.ts';
import { packageNames } from './packages.ts';
import { checkRegionAtDeployment } from './regions.ts';

const LONGEST_NAME = 64;

/** What an agent needs to start a MicroVM for each context. The VMs themselves are no part of the stack. */
export class LinuxSandbox extends Construct {
  /** For the api and worker functions. */
  readonly variables: Record<string, string>;
  /**
   * For their published versions. A new base changes `variables` behind the same template, and only a new
   * description then makes CloudFormation publish another version.
   */
  readonly versionDescription: string;
  private readonly start: StartParameters;
  private readonly drain: Construct;

  constructor(scope: Construct, id: string, options: LinuxSandboxOptions, logs: LogSettings) {
    super(scope, id);
    const { idleTimeout = Duration.minutes(5), keepSuspended = Duration.hours(1), packages = [] } = options;
    if (!options.skipRegionCheck) checkRegionAtDeployment(this);
    const name = lastingName(this, LONGEST_NAME);
    const memoryMib = options.memory?.toMebibytes() ?? DEFAULT_MEMORY_MIB;

    const lifecycle = new SandboxLifecycle(this, 'Lifecycle', name, logs);
    const image = createImage(this, { name, memoryMib, options, logs, lifecycle });
    const egress = createEgress(this, options);
    lifecycle.pruneVersions(image);
    this.drain = lifecycle.drain(image, egress);

    this.start = {
      imageIdentifier: image.attrImageArn,
      imageVersion: image.attrLatestActiveImageVersion,
      ingressNetworkConnectors: [managedConnectorArn(this, 'HTTP_INGRESS')],
      egressNetworkConnectors: [egress.connectorArn],
      executionRoleArn: options.role?.roleArn,
      idlePolicy: {
        maxIdleDurationSeconds: idleTimeout.toSeconds(),
        suspendedDurationSeconds: keepSuspended.toSeconds(),
        autoResumeEnabled: true,
      },
    };
    const settings: MicrovmSettings = {
      start: this.start,
      network: egress.kind,
      packages: packageNames(packages),
    };
    this.variables = { [SETTINGS_VARIABLE]: JSON.stringify(settings), [MEMORY_VARIABLE]: String(memoryMib) };
    this.versionDescription = `Linux sandbox image ${this.start.imageVersion}`;
  }

  /** Lets these functions start VMs of any version of the image, with this network and role and no other. */
  allow(role: iam.IRole, functions: Construct[]): void {
    const { imageIdentifier, ingressNetworkConnectors, egressNetworkConnectors, executionRoleArn } =
      this.start;
    const statements = [
      {
        actions: [
          'lambda:RunMicrovm',
          'lambda:GetMicrovm',
          'lambda:CreateMicrovmAuthToken',
          'lambda:TerminateMicrovm',
        ],
        resources: [imageIdentifier],
      },
      {
        actions: ['lambda:PassNetworkConnector'],
        resources: [...ingressNetworkConnectors, ...egressNetworkConnectors],
      },
      // RunMicrovm does not set iam:PassedToService, so a condition on it would deny every start.
      ...(executionRoleArn ? [{ actions: ['iam:PassRole'], resources: [executionRoleArn] }] : []),
    ];
    const policy = new iam.Policy(this, 'AgentPolicy', {
      // Stacks that share an imported role must not share a policy's name.
      policyName: lastingName(this, LONGEST_NAME),
      statements: statements.map((statement) => new iam.PolicyStatement(statement)),
    });
    role.attachInlinePolicy(policy);
    // An invocation can outlive its function, so the permission must be gone too before the last VMs are ended.
    policy.node.addDependency(this.drain);
    for (const each of functions) each.node.addDependency(this.drain, policy);
  }
}
