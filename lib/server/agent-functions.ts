import type { Duration } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { UnbundledCode } from '../bundling/skipped-bundle.ts';
import { acceptRules } from '../compliance/accepted.ts';
import type { A2AServerProps } from './server-props.ts';
import { allowVpcAccess } from '../permissions/vpc-access.ts';

interface FunctionSettings extends A2AServerProps {
  readonly bundleFolder: string | undefined;
  readonly role: iam.IRole;
  readonly logGroup: logs.ILogGroup;
  readonly timeout: Duration;
  readonly versionDescription: string | undefined;
}

/** The api and the worker: one bundle and one role, since either can run any turn. */
export function createAgentFunctions(
  scope: Construct,
  settings: FunctionSettings,
): { api: lambda.Function; worker: lambda.Function } {
  const { role, logGroup, timeout, layers, memorySize = 1024, environment, bundling } = settings;
  logGroup.grantWrite(role);
  const sourceMaps = `${environment?.NODE_OPTIONS ?? ''} --enable-source-maps`.trim();
  const shared = {
    code: settings.bundleFolder ? lambda.Code.fromAsset(settings.bundleFolder) : new UnbundledCode(),
    runtime: lambda.Runtime.NODEJS_24_X,
    architecture: lambda.Architecture.ARM_64,
    // A long turn is a chain of wake-ups, which Lambda would cut at 16. The runtime bounds the chain itself.
    recursiveLoop: lambda.RecursiveLoop.ALLOW,
    environment: { ...environment, ...(bundling?.sourceMap && { NODE_OPTIONS: sourceMaps }) },
    role,
    logGroup,
    timeout,
    layers,
    memorySize,
    currentVersionOptions: { description: settings.versionDescription },
    ...placement(scope, settings),
  };
  const describe = (job: string): string => `${job} for ${scope.node.path}`.slice(0, 256);
  const functions = {
    api: new lambda.Function(scope, 'Api', {
      ...shared,
      description: describe('Answers A2A requests'),
      handler: 'index.api',
      reservedConcurrentExecutions: settings.apiConcurrency,
    }),
    worker: new lambda.Function(scope, 'Worker', {
      ...shared,
      description: describe('Runs background turns and push deliveries'),
      handler: 'index.worker',
    }),
  };
  for (const each of Object.values(functions)) acceptRules(each, 'L1');
  return functions;
}

function placement(scope: Construct, { vpc, agentSubnets, role }: FunctionSettings): lambda.FunctionOptions {
  if (!vpc || !agentSubnets) return {};
  allowVpcAccess(role);
  return {
    vpc,
    vpcSubnets: agentSubnets,
    securityGroups: [new ec2.SecurityGroup(scope, 'AgentGroup', { vpc })],
  };
}
