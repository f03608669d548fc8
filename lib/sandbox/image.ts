import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import type { Construct } from 'constructs';
import { HOOKS_PORT } from '../../lambda/workspace/linux/microvm/settings.ts';
import { createLogGroup, type LogSettings } from '../lifecycle/log-group.ts';
import { baseImageArn, managedConnectorArn } from './arns.ts';
import { imageSource } from './assets.ts';
import type { SandboxLifecycle } from './lifecycle.ts';
import type { LinuxSandboxOptions } from './options.ts';

interface ImageSettings {
  /** Another name replaces the image. Any other change builds a new version of it. */
  readonly name: string;
  readonly memoryMib: number;
  readonly options: LinuxSandboxOptions;
  readonly logs: LogSettings;
  readonly lifecycle: SandboxLifecycle;
}

const HOOK_TIMEOUT_SECONDS = 120;

/** Lambda builds it from a zip, so no Docker runs here. */
export function createImage(scope: Construct, settings: ImageSettings): lambda.CfnMicrovmImage {
  const { name, memoryMib, options, logs, lifecycle } = settings;
  const source = new Asset(scope, 'Source', { path: imageSource(options) });
  const role = new iam.Role(scope, 'BuildRole', {
    assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com').withSessionTags(),
  });
  const logGroup = createLogGroup(scope, 'BuildLogs', logs, role);
  logGroup.grant(role, 'logs:CreateLogGroup', 'logs:CreateLogStream', 'logs:PutLogEvents');
  // `grantRead` would show a package's install script every asset in the account.
  role.addToPrincipalPolicy(
    new iam.PolicyStatement({
      actions: ['s3:GetObject'],
      resources: [source.bucket.arnForObjects(source.s3ObjectKey)],
    }),
  );

  const image = new lambda.CfnMicrovmImage(scope, 'Image', {
    name,
    description: 'The Linux sandbox of an A2A agent',
    baseImageArn: baseImageArn(scope),
    baseImageVersion: lifecycle.baseVersion(`${source.assetHash} ${memoryMib}`),
    buildRoleArn: role.roleArn,
    codeArtifact: { uri: source.s3ObjectUrl },
    cpuConfigurations: [{ architecture: 'ARM_64' }],
    resources: [{ minimumMemoryInMiB: memoryMib }],
    hooks: {
      port: HOOKS_PORT,
      microvmImageHooks: {
        ready: 'ENABLED',
        readyTimeoutInSeconds: HOOK_TIMEOUT_SECONDS,
        validate: 'ENABLED',
        validateTimeoutInSeconds: HOOK_TIMEOUT_SECONDS,
      },
    },
    logging: { cloudWatch: { logGroup: logGroup.logGroupName } },
    // For dnf and pip. Each VM is started with a connector of its own.
    egressNetworkConnectors: [managedConnectorArn(scope, 'INTERNET_EGRESS')],
    additionalOsCapabilities: [],
    environmentVariables: [],
  });
  image.node.addDependency(role);
  return image;
}
