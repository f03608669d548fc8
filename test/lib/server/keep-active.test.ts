// The rule's own events, given to the real bundle.
import { join } from 'node:path';
import { A2AServer, CardSigningKey } from 'a2a-cdk';
import { afterAll, expect, it } from 'vitest';
import { startRig } from '../../rig/rig.ts';
import { vpc } from '../lifecycle/imports.ts';

const rig = await startRig({
  stack: (stack) =>
    new A2AServer(stack, 'Agent', {
      entry: join(import.meta.dirname, '../../e2e/support/who-calls-agent.ts'),
      workspace: false,
      vpc: vpc(stack, 'vpc-1'),
      agentSubnets: {},
      basePath: 'agents/support',
      signingKeys: [CardSigningKey.generate('1')],
    }),
  environment: { POWERTOOLS_LOG_LEVEL: 'INFO' },
});
afterAll(() => rig.close());

it('invokes both functions daily, which succeed, log nothing and touch no store', async () => {
  const [{ arn, properties: rule }] = rig.template.all('AWS::Events::Rule');
  const { api, worker } = rig.server();
  expect(rule.ScheduleExpression).toBe('rate(1 day)');

  const replies = await Promise.all(
    [api, worker].map((each) => each.call(rule.Targets.find(({ Arn }) => Arn === each.resource.arn).Input)),
  );
  expect(replies).toEqual([
    { failed: false, payload: expect.stringContaining('"statusCode":304') },
    { failed: false, payload: '{"batchItemFailures":[]}' },
  ]);
  expect(rig.logs.map(({ line }) => line)).toEqual([]);
  expect(rig.calls.map(({ action }) => action)).toEqual([
    // The api function reads its key, and the one before it, as it starts.
    'secretsmanager:GetSecretValue',
    'secretsmanager:GetSecretValue',
    'kms:GetPublicKey',
  ]);
  const invokable = rig.template
    .all('AWS::Lambda::Permission')
    .filter(({ properties }) => properties.SourceArn === arn);
  expect(invokable.map(({ properties }) => properties.FunctionName)).toEqual([
    api.resource.arn,
    worker.resource.arn,
  ]);
});
