// `doctor --stack` on stacks that the construct synthesized.
import { A2AServer } from 'a2a-cdk';
import { Duration, Stage, type Stack } from 'aws-cdk-lib';
import { AlarmRule, CompositeAlarm } from 'aws-cdk-lib/aws-cloudwatch';
import { EventBus, Rule } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Schedule, ScheduleExpression } from 'aws-cdk-lib/aws-scheduler';
import { Construct } from 'constructs';
import { afterAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { stackChecks } from '../../cli/doctor/stack/stack-checks.ts';
import { key } from '../lib/lifecycle/imports.ts';
import { addServer, ENTRY, newStack } from '../lib/stacks.ts';
import { listen } from '../rig/loopback.ts';
import { readTemplate, type Template } from '../rig/template.ts';
import { type Account, startAccountMock } from './account-mock.ts';
import type { Resources } from './resources-mock.ts';
import { cli } from './run-cli.ts';
import { API_KEY, startSampleServer } from './sample-server.ts';

let account: Account;
const [aws, sample] = await Promise.all([startAccountMock(() => account), startSampleServer()]);
afterAll(() => Promise.all([aws.close(), sample.close()]));
beforeEach(() => void vi.stubEnv('AWS_ENDPOINT_URL', aws.url));

function synthesized(define: (stack: Stack) => unknown): Template {
  const stack = newStack();
  define(stack);
  return readTemplate(Stage.of(stack)!.synth().directory, aws.url);
}

const full = synthesized((stack) => {
  const eventBus = new EventBus(stack, 'Bus');
  // Its path ends as the other's does, whose logical IDs come from a former path.
  addServer(new Construct(stack, 'Shop') as Stack);
  const server = new A2AServer(stack, 'Agent', {
    entry: ENTRY,
    rollout: true,
    eventBus,
    accessLogs: true,
    encryptionKey: new Key(stack, 'Key'),
    migration: { formerPath: 'Old' },
  });
  const alarmRule = AlarmRule.anyOf(server.alarms.stuckWorker);
  server.rollout!.addAlarm(new CompositeAlarm(stack, 'Either', { alarmRule }));
  const target = server.asTarget({ caller: 'shop', text: 'Go.' });
  const eventPattern = { source: ['shop'] };
  for (const id of ['Orders', 'Returns']) new Rule(stack, id, { eventBus, eventPattern, targets: [target] });
  for (const id of ['Hourly', 'Nightly'])
    new Schedule(stack, id, { schedule: ScheduleExpression.rate(Duration.days(1)), target });
});

function deploy(resources: Resources, denied: string[] = []): Record<string, string> {
  const { template } = resources;
  const outputs = Object.fromEntries(
    Object.entries<any>(template.json.Outputs).map(([id, { Value }]) => [id, template.resolve(Value)]),
  );
  account = {
    stacks: { Test: outputs },
    secrets: {},
    parameters: {},
    models: {},
    concurrency: 1000,
    expired: false,
    denied,
    resources,
  };
  return outputs;
}

/** Each check's status, detail and fix in one line. */
async function said(state: Partial<Resources> = {}, { id = 'Agent', denied = [] as string[] } = {}) {
  const url = deploy({ template: full, ...state }, denied)[`${id}Url`];
  const findings: Record<string, string> = {};
  for (const check of (await stackChecks('Test', url, { endpoint: sample.url })).slice(1)) {
    const { status, detail, fix = '' } = await check.run();
    findings[check.name] = `${status}: ${detail} ${fix}`;
  }
  return findings;
}
const statuses = (findings: Record<string, string>) =>
  Object.values(findings).map((line) => line.split(':')[0]);

it('passes a healthy stack through the command, throttled or not', async () => {
  deploy({ template: full, throttles: 2 }).AgentUrl = sample.url;
  const { code, out } = await cli(['doctor', '--stack', 'Test', '--server', 'Agent', '--api-key', API_KEY]);
  expect(out).toMatch(/^skip +operators +The agent has no access.operators/m);
  expect(out).toMatch(/^ok +rollout +None has run yet/m);
  expect(out).toMatch(/^ok +rollout alarms +None of the 6 alarms/m);
  expect(out).toMatch(/^ok +dead letters/m);
  expect(out).toMatch(/^ok +event bus/m);
  expect(out).toMatch(/^ok +rules +Enabled: orders\w+, returns\w+\./m);
  expect(out).toMatch(/^ok +schedules +Enabled: hourly\w+, nightly\w+\./m);
  expect(out).toMatch(/^ok +log key/m);
  expect(code).toBe(0);
});

it('tells a server that uses nothing new from its neighbour', async () => {
  expect(statuses(await said({}, { id: 'ShopAgent' }))).toEqual([
    'skip',
    'skip',
    'ok',
    'skip',
    'skip',
    'skip',
    'skip',
  ]);
});

it('names what is waiting, disabled, deleted or firing', async () => {
  expect(
    await said({
      deadLetters: 3,
      disabled: ['Returns', 'Nightly'],
      firing: ['Either', 'ApiErrors', 'DeadLetters'],
      keyState: 'PendingDeletion',
    }),
  ).toMatchObject({
    'rollout alarms': expect.stringMatching(/^warn: Firing.*: oldapierrors\w+, either\w+\. .*rollout.force/),
    'dead letters': expect.stringMatching(/^warn: About 3 are waiting/),
    rules: expect.stringMatching(/^warn: Disabled.*: returns\w+\./),
    schedules: expect.stringMatching(/^warn: Disabled.*: nightly\w+\./),
    'log key': expect.stringMatching(/^fail: .* is PendingDeletion/),
  });
  expect(await said({ deleted: ['Bus', 'Either', 'AccessLogs'] })).toMatchObject({
    'rollout alarms': expect.stringMatching(/^fail: .*not found: either/),
    'event bus': expect.stringMatching(/^fail: .*event-bus\/bus\w+ does not exist/),
    'log key': expect.stringMatching(/^fail: The log group oldgatewayaccesslogs\w+ does not/),
  });
  expect((await said({ alarmsIgnored: true }))['rollout alarms']).toMatch(/^warn: .*ignores its alarms/);
});

it('warns of a forced rollout, and of logs without the key as release 0.1.0 left them', async () => {
  const template = synthesized((stack) =>
    addServer(stack, { workspace: true, rollout: { force: true }, encryptionKey: key(stack, 'imported') }),
  );
  expect(await said({ template })).toMatchObject({
    rollout: expect.stringMatching(/^warn: 'rollout.force' is set/),
    'log key': expect.stringMatching(/^warn: .*: agentlogs\w+, agentworkspacelogs\w+\. .*encryptLogs/),
  });
});

it('skips what it may not read, and names the permission', async () => {
  const findings = await said({}, { denied: ['codedeploy', 'sqs', 'events'] });
  expect(new Set(statuses(findings))).toEqual(new Set(['skip']));
  expect(findings.rollout).toContain('allow codedeploy:GetDeploymentGroup');
  expect(findings['event bus']).toContain('allow events:DescribeEventBus');
  expect(findings['dead letters']).toContain('allow sqs:GetQueueAttributes');
});

describe('a rollout', () => {
  const shift = (status: string, more = {}) => ({
    group: 'WorkerGroup',
    deploymentId: 'd-1',
    status,
    creator: 'CloudFormation',
    ...more,
  });
  const stopped = shift('Stopped', {
    errorInformation: { code: 'ALARM_ACTIVE', message: 'Activated alarms: <errors>' },
  });
  const rollback = (status: string) =>
    shift(status, {
      deploymentId: 'd-2',
      creator: 'codeDeployRollback',
      rollbackInfo: { rollbackTriggeringDeploymentId: 'd-1' },
    });

  it.each([
    ['UPDATE_COMPLETE', [shift('Succeeded')], /^ok: None is in progress/],
    ['UPDATE_IN_PROGRESS', [shift('InProgress')], /^warn: The rollout d-1 is in progress/],
    ['UPDATE_IN_PROGRESS', [stopped, rollback('InProgress')], /^warn: The rollback d-2 is in progress/],
    [
      'UPDATE_ROLLBACK_COMPLETE',
      [stopped, rollback('Succeeded')],
      /^warn: .*rolled back. d-1 stopped: Activated alarms/,
    ],
    ['UPDATE_ROLLBACK_COMPLETE', [stopped, rollback('Failed')], /^fail: The rollback d-2 failed/],
    ['UPDATE_ROLLBACK_FAILED', [stopped], /^fail: The stack could not roll back/],
    ['UPDATE_FAILED', [shift('Failed')], /^fail: The rollout d-1 failed/],
    // The fix was forced, and a later deployment removed `force`.
    ['UPDATE_COMPLETE', [stopped, rollback('Succeeded')], /^ok/],
  ])('is judged in a stack that is %s: %#', async (stackStatus, deployments, expected) => {
    expect((await said({ stackStatus, deployments })).rollout).toMatch(expected);
  });
});

it.each([
  ['an operator', 401, 200, 'ok'],
  ['any other caller', 401, 403, 'ok'],
  ['a server without them', 401, 404, 'skip'],
  ['routes that are open to all', 200, 200, 'fail'],
  ['routes that fail', 401, 500, 'fail'],
])("judges the operators' routes for %s", async (_, anonymous, known, expected) => {
  const asked = new Set<string>();
  const agent = await listen((request, response) => {
    asked.add(`${request.method} ${request.url}`);
    const status = request.headers.authorization ? known : anonymous;
    response
      .writeHead(status)
      .end(JSON.stringify(status === 200 ? { callers: [] } : { error: { message: 'No.' } }));
  });
  const [check] = await stackChecks('Test', '', {
    endpoint: `${agent.url}/prod/`,
    auth: { type: 'bearer', token: 'sesame' },
  });
  const { status } = await check.run().finally(() => agent.close());
  expect([status, ...asked]).toEqual([expected, 'GET /prod/admin/callers?pageSize=1']);
});
