import { CfnParameter, type Stack } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import { LambdaDeploymentConfig } from 'aws-cdk-lib/aws-codedeploy';
import { Construct } from 'constructs';
import { describe, expect, it } from 'vitest';
import { type A2AServer, type A2AServerProps, AgentAuth } from '../../../lib/index.ts';
import { addFullServer } from '../lifecycle/full-server.ts';
import { deploy, harms, lostResources } from '../lifecycle/update.ts';
import { addServer, newStack, read, regionalApi, secretNamed } from '../stacks.ts';

type Then = (server: A2AServer, stack: Stack) => unknown;

function build(props: (stack: Stack) => Partial<A2AServerProps> = () => ({}), then: Then = () => {}) {
  const stack = newStack();
  then(addServer(stack, { rollout: true, ...props(stack) }), stack);
  // Reading a template also refuses a dependency cycle.
  return { stack, ...read(stack) };
}

const watched = ({ all }: ReturnType<typeof build>) =>
  all('CodeDeploy::DeploymentGroup').map((group) => group.AlarmConfiguration.Alarms.map(({ Name }) => Name));
const warnings = (stack: Stack) =>
  Annotations.fromStack(stack)
    .findWarning('*', Match.anyValue())
    .map(({ entry }) => entry.data);

/** The logical IDs that CloudFormation updates before this one. */
function before(resources: Record<string, any>, id: string, found = new Set<string>()): Set<string> {
  for (const [, other] of JSON.stringify(resources[id]).matchAll(/"(\w+)"/g))
    if (other !== id && resources[other] && !found.has(other)) before(resources, other, found.add(other));
  return found;
}

const plain = build();
const OWN = ['ApiErrorsAlarm', 'A2AWorkerErrorsAlarm', 'A2ALateErrorsAlarm', 'FailedTasksAlarm'].map(
  (id) => `<Agent${id}>`,
);

it('moves both functions through CodeDeploy, and sends them traffic only through their aliases', () => {
  const { all, json, stack } = plain;
  for (const name of ['Api', 'Worker']) {
    const [{ id }] = all('Lambda::Alias', `AgentA2ARollout${name}`);
    expect(json.Resources[id].UpdatePolicy.CodeDeployLambdaAliasUpdate.DeploymentGroupName).toBe(
      `<AgentA2ARollout${name}Group>`,
    );
  }
  for (const group of all('CodeDeploy::DeploymentGroup')) {
    expect(group.DeploymentConfigName).toBe('CodeDeployDefault.LambdaCanary10Percent15Minutes');
    expect(group.AutoRollbackConfiguration.Events).toEqual([
      'DEPLOYMENT_FAILURE',
      'DEPLOYMENT_STOP_ON_REQUEST',
      'DEPLOYMENT_STOP_ON_ALARM',
    ]);
  }
  expect(
    new Set(
      all('ApiGateway::Method').map(
        ({ Integration }) => `${Integration.ResponseTransferMode} ${Integration.Uri}`,
      ),
    ),
  ).toEqual(
    new Set([
      'STREAM arn:aws:apigateway:us-west-2:lambda:path/2021-11-15/functions/<AgentA2ARolloutApi>/response-streaming-invocations',
    ]),
  );
  expect(all('Lambda::EventSourceMapping')).toMatchObject([{ FunctionName: '<AgentA2ARolloutWorker>' }]);
  expect(all('IAM::Role', 'AgentA2ARollout')[0].ManagedPolicyArns).toBeUndefined();
  expect(warnings(stack)).toEqual([]);
});

it('adds nothing that is billed, and nothing at all when it is off', () => {
  const [off, unset] = [false, undefined].map((rollout) => build(() => ({ rollout })).json);
  expect(off).toEqual(unset);
  const added = Object.entries<any>(plain.json.Resources).flatMap(([id, { Type }]) =>
    off.Resources[id] ? [] : Type,
  );
  expect([...new Set<string>(added)].toSorted().join(' ').replaceAll('AWS::', '')).toBe(
    'ApiGateway::Deployment CodeDeploy::Application CodeDeploy::DeploymentGroup IAM::Role Lambda::Alias Lambda::Permission Lambda::Version',
  );
});

describe('its alarms', () => {
  it('are those that tell of new code, and clear by themselves', () => {
    const expected = [...OWN, '<AgentA2AGatewayErrorsAlarm>'];
    expect(watched(plain)).toEqual([expected, expected]);
    expect(plain.all('CloudWatch::Alarm', 'AgentA2AGateway')[0].Dimensions).toContainEqual({
      Name: 'Stage',
      Value: 'prod',
    });
  });

  it("leave out a shared API's errors unless asked, and take the user's own", () => {
    const built = build(
      (stack) => ({
        restApi: regionalApi(stack),
        basePath: 'agent',
        rollout: {
          alarms: [Alarm.fromAlarmName(stack, 'Orders', 'orders')],
          deploymentConfig: LambdaDeploymentConfig.LINEAR_10PERCENT_EVERY_3MINUTES,
        },
      }),
      (server, stack) => {
        const restApi = server.restApi;
        addServer(
          stack,
          { restApi, basePath: 'other', rollout: true, auth: AgentAuth.iam() },
          'Other',
        ).connect('agent', server);
        server.rollout!.addAlarm(server.alarms.gatewayErrors);
        server.rollout!.addAlarm(server.alarms.apiErrors);
      },
    );
    expect(watched(built)[0]).toEqual([...OWN, 'orders', '<AgentA2AGatewayErrorsAlarm>']);
    expect(watched(built)[2]).toHaveLength(4);
    expect(built.all('CodeDeploy::DeploymentGroup')[0].DeploymentConfigName).toMatch(
      /Linear10PercentEvery3Minutes/,
    );
    expect(built.all('Lambda::Permission', 'AgentA2ARollout')[0].SourceArn).toMatch(
      /:<Shared>\/v1\/\*\/agent\*$/,
    );
  });

  it('can be passed by with force, which warns and keeps every resource', () => {
    const forced = build(() => ({ rollout: { force: true } }));
    expect(Object.keys(forced.json.Resources)).toEqual(Object.keys(plain.json.Resources));
    expect(JSON.stringify(forced.json)).not.toContain('CodeDeployLambdaAliasUpdate');
    expect(warnings(forced.stack)).toEqual([expect.stringContaining('Remove it after this deployment')]);
  });
});

describe('a new version', () => {
  const versions = ({ all }: ReturnType<typeof build>) => all('Lambda::Version', 'Agent').map(({ id }) => id);

  it.each<[string, Parameters<typeof build>]>([
    ['addEnvironment', [undefined, (server) => server.addEnvironment('MODE', 'new')]],
    ['connect', [undefined, (server, stack) => server.connect('other', addServer(stack, {}, 'Other'))]],
    [
      'a new caller',
      [undefined, (server, stack) => addServer(stack, { rollout: true }, 'Other').connect('agent', server)],
    ],
    ['secrets', [(stack) => ({ secrets: { TOKEN: secretNamed(stack, 'token') } })]],
  ])('of both functions follows %s', (_, change) => {
    expect(new Set([...versions(plain), ...versions(build(...change))]).size).toBe(4);
  });

  // Lambda refuses to publish a function that has not changed.
  it('does not follow what leaves the code and its settings alone', () => {
    const same = build(
      () => ({ apiConcurrency: 5, workerConcurrency: 5, dashboard: true, rollout: { force: true } }),
      (server, stack) => secretNamed(stack, 'token').grantRead(server),
    );
    expect(versions(same)).toEqual(versions(plain));
  });

  it('cannot follow a value that changes outside the template, which is warned of', () => {
    const { stack } = build(undefined, (server, own) => {
      server.addEnvironment('POOL', `pool-${new CfnParameter(own, 'Pool').valueAsString}`);
      server.addEnvironment('HOST', '{{resolve:ssm:/host}}');
    });
    expect(warnings(stack)).toEqual([expect.stringMatching(/reaches (POOL, HOST|HOST, POOL) only when/)]);
  });
});

describe('on a deployed stack', () => {
  const full = (props: Partial<A2AServerProps>) =>
    deploy((stack) => addFullServer(stack, stack, 'Agent', props));

  it('is turned on and off with no harm, and replaces only the permissions of the daily rule', () => {
    const [off, on] = [full({}), full({ rollout: true })];
    expect([...harms(off, on), ...harms(on, off)]).toEqual([]);
    expect(lostResources(off, on).filter((id) => !id.startsWith('AgentA2AKeepActiveAllow'))).toEqual([]);
  });

  it('lets the gateway invoke the alias before any route leads there', () => {
    const { Resources } = Template.fromStack(plain.stack).toJSON();
    const [{ id: permission }] = plain.all('Lambda::Permission', 'AgentA2ARollout');
    const [{ id: deployment }] = plain.all('ApiGateway::Deployment');
    expect(before(Resources, deployment)).toContain(permission);
  });

  it('keeps its aliases and groups through a rename', () => {
    const first = full({ rollout: true });
    const moved = deploy((stack) =>
      addFullServer(stack, new Construct(stack, 'Shop'), 'Support', {
        rollout: true,
        migration: { formerPath: 'Agent' },
      }),
    );
    expect(lostResources(first, moved)).toEqual([]);
  });
});

it.each<[(stack: Stack) => unknown, RegExp]>([
  [() => 'canary', /'rollout' is "canary"; give true/],
  [() => ({ alarm: [] }), /'rollout.alarm' is no option/],
  [() => ({ deploymentConfig: 'Canary10Percent5Minutes' }), /'rollout.deploymentConfig' is no configuration/],
  [() => ({ alarms: ['orders'] }), /'rollout.alarms' is not a list of alarms/],
  [() => ({ force: 'false' }), /'rollout.force' is "false"/],
  [
    (stack) => ({
      alarms: [Alarm.fromAlarmArn(stack, 'Far', 'arn:aws:cloudwatch:eu-west-1:111111111111:alarm:far')],
    }),
    /Test\/Far: .*account and region/,
  ],
  [
    (stack) => ({ alarms: 'a b c d e f'.split(' ').map((name) => Alarm.fromAlarmName(stack, name, name)) }),
    /Test\/f: .*at most 10 alarms/,
  ],
])('refuses a wrong rollout: %#', (rollout, message) => {
  expect(() => build((stack) => ({ rollout: rollout(stack) as never }))).toThrow(message);
});
