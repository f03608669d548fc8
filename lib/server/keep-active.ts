import { Duration } from 'aws-cdk-lib';
import * as events from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';

/** Invokes both functions daily. Lambda takes the network interface of one that idles in a VPC, and its next call fails. */
export function keepActive(
  scope: Construct,
  { api, worker }: Record<'api' | 'worker', lambda.IFunction>,
  basePath: string,
): void {
  const target = (handler: lambda.IFunction, event: object): targets.LambdaFunction =>
    new targets.LambdaFunction(handler, { event: events.RuleTargetInput.fromObject(event) });
  new events.Rule(scope, 'A2AKeepActive', {
    schedule: events.Schedule.rate(Duration.days(1)),
    targets: [target(api, cardRequest(basePath)), target(worker, { Records: [] })],
  });
}

/** As API Gateway would send it. The card needs no credential, and for a client that has it nothing is signed. */
function cardRequest(basePath: string): object {
  const folder = `${basePath && `/${basePath}`}/.well-known`;
  return {
    httpMethod: 'GET',
    resource: `${folder}/{proxy+}`,
    pathParameters: { proxy: 'agent-card.json' },
    multiValueHeaders: { 'If-None-Match': ['*'] },
    requestContext: { domainName: 'keep-active.invalid', path: `${folder}/agent-card.json` },
  };
}
