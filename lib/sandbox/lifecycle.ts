import { CustomResource, Duration } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as ssm from 'aws-cdk-lib/aws-ssm';
import { Construct } from 'constructs';
import {
  BASE_VERSION,
  type ResourceProperties,
} from '../../lambda/hosts/lambda/sandbox-lifecycle/resources.ts';
import { isBundlingRequired, UnbundledCode } from '../bundling/skipped-bundle.ts';
import { acceptRules, acceptWildcards } from '../compliance/accepted.ts';
import { createLogGroup, type LogSettings } from '../lifecycle/log-group.ts';
import { baseImageArn, imageArn } from './arns.ts';
import { lifecycleCode } from './assets.ts';
import type { Egress } from './egress.ts';

/**
 * CloudFormation reads this public parameter at every deployment, and it changes with each release of Amazon Linux.
 * So the base is looked up again every few weeks, from a template that stays the same.
 */
const LATEST_AMAZON_LINUX = '/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-arm64';

/** The custom resources that do for an image what CloudFormation does not, and their one function. */
export class SandboxLifecycle extends Construct {
  private readonly handler: lambda.Function;

  constructor(scope: Construct, id: string, imageName: string, logs: LogSettings) {
    super(scope, id);
    const role = new iam.Role(this, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    const logGroup = createLogGroup(this, 'Logs', logs, role);
    logGroup.grantWrite(role);
    const statements = [
      { actions: ['lambda:ListMicrovms', 'lambda:ListManagedMicrovmImageVersions'], resources: ['*'] },
      {
        actions: [
          'lambda:TerminateMicrovm',
          'lambda:ListMicrovmImageVersions',
          'lambda:DeleteMicrovmImageVersion',
        ],
        // By name, since the image waits for this function.
        resources: [imageArn(this, imageName)],
      },
    ];
    for (const statement of statements) role.addToPrincipalPolicy(new iam.PolicyStatement(statement));
    acceptWildcards(role, statements, 'microvms');
    this.handler = new lambda.Function(this, 'Function', {
      description: `Deploys and deletes the image of ${scope.node.path}`.slice(0, 256),
      code: isBundlingRequired(this) ? lambda.Code.fromAsset(lifecycleCode()) : new UnbundledCode(),
      handler: 'index.handler',
      runtime: lambda.Runtime.NODEJS_24_X,
      architecture: lambda.Architecture.ARM_64,
      memorySize: 256,
      timeout: Duration.minutes(15),
      role,
      logGroup,
    });
    acceptRules(this.handler, 'L1');
  }

  /** The newest version of the base. It is also looked up whenever `build` changes, as an old one cannot be built on. */
  baseVersion(build: string): string {
    return this.add('BaseVersion', 'Custom::MicrovmBaseVersion', {
      BaseImageArn: baseImageArn(this),
      Triggers: [build, ssm.StringParameter.valueForStringParameter(this, LATEST_AMAZON_LINUX)],
    }).getAttString(BASE_VERSION);
  }

  /** Each version is billed for its storage, and an image takes only 50. */
  pruneVersions(image: lambda.CfnMicrovmImage): void {
    this.add('Pruning', 'Custom::MicrovmVersionPruning', {
      ImageArn: image.attrImageArn,
      ImageVersion: image.attrLatestActiveImageVersion,
    });
  }

  /** Ends every VM before the image or the network goes. What starts VMs must depend on it, so as to go first. */
  drain(image: lambda.CfnMicrovmImage, { connectorArn, held }: Egress): Construct {
    return this.add('Drain', 'Custom::MicrovmDrain', {
      ImageArn: image.attrImageArn,
      Network: [connectorArn, ...held],
    });
  }

  private add<Type extends keyof ResourceProperties>(
    id: string,
    resourceType: Type,
    properties: ResourceProperties[Type],
  ): CustomResource {
    return new CustomResource(this, id, {
      serviceToken: this.handler.functionArn,
      // The default is an hour, which a function that cannot start would make CloudFormation wait.
      serviceTimeout: Duration.minutes(20),
      resourceType,
      properties,
    });
  }
}
