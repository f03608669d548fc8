// One synthesized stack, whose roles are judged against what the rig's Bedrock demands for each call.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Aws, CfnParameter, type Stack } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { CfnGuardrail } from 'aws-cdk-lib/aws-bedrock';
import { Role } from 'aws-cdk-lib/aws-iam';
import { afterAll, describe, expect, it, vi } from 'vitest';
import { TOOL_NEEDS } from '../../../lib/permissions/tool-permissions.ts';
import { deniedUses } from '../../rig/permissions.ts';
import { bedrock } from '../../rig/services/bedrock.ts';
import { synthesize } from '../../rig/synthesize.ts';
import { ACCOUNT, readTemplate, REGION } from '../../rig/template.ts';
import { addServer, newRole, newStack, read } from '../stacks.ts';

// Bundling takes seconds, and has tests of its own.
const bundle = vi.hoisted(() => ({
  folder: `${import.meta.dirname}/../../../agents`,
  tools: [] as unknown[],
}));
vi.mock('../../../lib/bundling/agent-bundle.ts', () => ({
  bundleAgent: () => ({ ...bundle, discard() {} }),
}));

const DEFAULT = 'global.anthropic.claude-sonnet-5-6';
const PREVIOUS = 'global.anthropic.claude-sonnet-4-6';
const IN_US = 'us.anthropic.claude-sonnet-5-5';
const UNLISTED = 'global.anthropic.claude-opus-5-5';
const arn = (path: string, region = REGION, account = ACCOUNT) =>
  `arn:aws:bedrock:${region}:${account}:${path}`;
const atDeployment = (stack: Stack, value: string) =>
  new CfnParameter(stack, `Given${stack.node.children.length}`, { default: value }).valueAsString;

/** Each with the region that it is called in, where that is not the stack's. */
const MODELS: [string, string?][] = [
  ['amazon.nova-micro-v1:0'],
  ['zai.glm-4.7'],
  ['global.anthropic.claude-haiku-5-5'],
  [IN_US],
  ['uk.anthropic.claude-sonnet-5'],
  [arn('foundation-model/amazon.nova-lite-v1:0', 'eu-west-1', ''), 'eu-west-1'],
  [arn('inference-profile/eu.anthropic.claude-sonnet-5', 'eu-west-1'), 'eu-west-1'],
  [arn('application-inference-profile/a1b2c3')],
  [arn('provisioned-model/a1b2c3')],
  [arn('custom-model-deployment/a1b2c3')],
  [arn('imported-model/a1b2c3')],
  [arn('prompt-router/a1b2c3')],
  [arn('default-prompt-router/amazon.nova:1')],
];
const ARNS = MODELS.filter(([model]) => model.startsWith('arn:'));
const SHARED_GUARDRAIL = arn('guardrail/shared1', 'eu-west-1', '222222222222');

const assembly = mkdtempSync(join(tmpdir(), 'a2a-access-'));
afterAll(() => rmSync(assembly, { recursive: true }));
await synthesize((stack) => {
  const guardrail = new CfnGuardrail(stack, 'Made', {
    name: 'made',
    blockedInputMessaging: 'No.',
    blockedOutputsMessaging: 'No.',
  });
  const servers = {
    Plain: {},
    Chosen: { environment: { A2A_DEFAULT_MODEL: IN_US } },
    Released: { models: [PREVIOUS] },
    Supplied: { role: newRole(stack, 'Own') },
    Listed: {
      models: [...MODELS.map(([model]) => model), arn('project/team1')],
      guardrails: ['byid1', arn('guardrail/byarn1'), SHARED_GUARDRAIL],
    },
    Late: {
      models: [
        ...ARNS.map(([model]) => atDeployment(stack, model)),
        `us.anthropic.${atDeployment(stack, 'claude-sonnet-5-5')}`,
      ],
      guardrails: [atDeployment(stack, arn('guardrail/late1')), guardrail.attrGuardrailId],
    },
  };
  for (const [id, props] of Object.entries(servers)) addServer(stack, props, id);
  bundle.tools = [{ ...TOOL_NEEDS['mem0-memory'], workspace: false }];
  addServer(stack, { models: [] }, 'Memory');
  bundle.tools = [];
}, assembly);
const template = readTemplate(assembly, 'http://127.0.0.1');

function denied(server: string, path: string[], { region = REGION, body = {} } = {}) {
  const role = template.all('AWS::Lambda::Function').find((each) => each.path === `${server}/Api`)!
    .properties.Role;
  const url = new URL(path.map(encodeURIComponent).join('/'), 'http://127.0.0.1');
  const needed = bedrock('').permissions({
    url,
    region,
    headers: {},
    body: Buffer.from(JSON.stringify(body)),
  } as any);
  return deniedUses(
    template,
    needed.map((permission) => ({ ...permission, role })),
  );
}
const converse = (server: string, model: string, region?: string) =>
  denied(server, ['model', model, 'converse-stream'], { region });

describe('models', () => {
  it.each(MODELS)('allows %s', async (model, region) => {
    expect(await converse('Listed', model, region)).toEqual([]);
    expect(await denied('Listed', ['model', model, 'invoke'], { region })).toEqual([]);
  });

  it.each([...ARNS, [IN_US]])('allows %s when it is only known at deployment', async (model, region) => {
    expect(await converse('Late', model, region)).toEqual([]);
  });

  it.each(['Listed', 'Late'])('opens no other model beside a profile or a router (%s)', async (server) => {
    for (const model of [
      UNLISTED,
      'amazon.nova-pro-v1:0',
      'us.amazon.nova-pro-v1:0',
      arn('prompt-router/other'),
    ])
      expect((await converse(server, model))[0]).toContain(model);
  });

  it('allows a project whose ARN is listed, and no other', async () => {
    const inProject = (projectIdentifier: string) =>
      denied('Listed', ['model', IN_US, 'converse-stream'], { body: { projectIdentifier } });
    expect(await inProject('team1')).toEqual([]);
    expect(await inProject('team2')).toEqual([expect.stringContaining('project/team2')]);
  });

  it('allows embeddings in any region with no model listed, and nothing that streams', async () => {
    const titan = ['model', 'amazon.titan-embed-text-v2:0', 'invoke'];
    expect(await denied('Memory', titan, { region: 'eu-west-1' })).toEqual([]);
    expect(await converse('Memory', DEFAULT)).toContain(
      `Memory/Role may not bedrock:InvokeModelWithResponseStream on ${arn('project/default')}`,
    );
  });
});

describe('guardrails', () => {
  const apply = (server: string, id: string, region?: string) =>
    denied(server, ['guardrail', id, 'version', '1', 'apply'], { region });

  it.each<[string, string, string?]>([
    ['Listed', 'byid1'],
    ['Listed', arn('guardrail/byid1')],
    ['Listed', 'byarn1'],
    ['Listed', SHARED_GUARDRAIL, 'eu-west-1'],
    ['Late', 'late1'],
    ['Late', 'made.GuardrailId'],
  ])('lets %s apply %s through its profile', async (server, id, region) => {
    expect(await apply(server, id, region)).toEqual([]);
  });

  it('allows no other guardrail, and without one no profile', async () => {
    const body = { guardrailConfig: { guardrailIdentifier: 'other1' } };
    expect(await denied('Listed', ['model', IN_US, 'converse-stream'], { body })).toEqual([
      `Listed/Role may not bedrock:ApplyGuardrail on ${arn('guardrail/other1')}`,
    ]);
    expect(await apply('Plain', 'byid1')).toHaveLength(4);
  });
});

describe('the default model', () => {
  it.each([
    ['Plain', [DEFAULT, PREVIOUS]],
    ['Supplied', [DEFAULT, PREVIOUS]],
    ['Chosen', [DEFAULT, PREVIOUS, IN_US]],
    ['Released', [PREVIOUS]],
  ])('%s may call %j and no other', async (server, allowed) => {
    for (const model of [DEFAULT, PREVIOUS, IN_US, UNLISTED])
      expect([model, (await converse(server, model)).length === 0]).toEqual([model, allowed.includes(model)]);
  });

  const profileIn = (region: string) => arn(`inference-profile/${DEFAULT}`, region);
  const imported = (stack, options = {}) =>
    Role.fromRoleArn(stack, 'Role', 'arn:aws:iam::111111111111:role/agent', options);
  const NOVA = 'amazon.nova-pro-v1:0';
  const cases: [string, (stack: Stack) => object, string | undefined, string?][] = [
    ['no list', () => ({}), undefined, DEFAULT],
    ['a list that has it', () => ({ models: [PREVIOUS, DEFAULT] }), undefined, `${PREVIOUS},${DEFAULT}`],
    ['its ARN', () => ({ models: [profileIn(REGION)] }), undefined],
    ['its ARN in AWS::Region', () => ({ models: [profileIn(Aws.REGION)] }), undefined],
    ['its ARN in another region', () => ({ models: [PREVIOUS, profileIn('eu-west-1')] }), PREVIOUS],
    ['a list without it', () => ({ models: [PREVIOUS, NOVA] }), PREVIOUS, `${PREVIOUS},${NOVA}`],
    ['an empty list', () => ({ models: [] }), PREVIOUS, 'none'],
    [
      'a list known at deployment',
      (stack) => ({ models: [atDeployment(stack, profileIn(REGION))] }),
      PREVIOUS,
    ],
    ['an imported role', (stack) => ({ role: imported(stack) }), undefined, DEFAULT],
    [
      'a role that it cannot change',
      (stack) => ({ role: imported(stack, { mutable: false }) }),
      PREVIOUS,
      PREVIOUS,
    ],
    [
      'such a role and a list that has it',
      (stack) => ({ role: newRole(stack, 'Role').withoutPolicyUpdates(), models: [DEFAULT] }),
      undefined,
    ],
    ['the variable', () => ({ environment: { A2A_DEFAULT_MODEL: IN_US } }), IN_US, IN_US],
    [
      'the variable and a list',
      () => ({ environment: { A2A_DEFAULT_MODEL: IN_US }, models: [IN_US] }),
      IN_US,
    ],
    [
      'an empty variable and a list',
      () => ({ environment: { A2A_DEFAULT_MODEL: '' }, models: [PREVIOUS] }),
      PREVIOUS,
    ],
  ];
  it.each(cases.map(([name, props, variable, output]) => ({ name, props, variable, output })))(
    'with $name, sets A2A_DEFAULT_MODEL to $variable',
    ({ props, variable, output = expect.any(String) }) => {
      const stack = newStack();
      addServer(stack, props(stack));
      const { all, json } = read(stack);
      const values = all('Lambda::Function').map(
        ({ Environment }) => Environment.Variables.A2A_DEFAULT_MODEL,
      );
      expect(values).toEqual([variable, variable]);
      expect(json.Outputs.AgentBedrockModels.Value).toEqual(output);
      Annotations.fromStack(stack).hasNoWarning('*', Match.stringLikeRegexp('A2A_DEFAULT_MODEL'));
    },
  );

  it('warns of a variable that the list leaves out, and grants no more than the list', () => {
    const stack = newStack();
    addServer(stack, { environment: { A2A_DEFAULT_MODEL: IN_US }, models: [NOVA] });
    Annotations.fromStack(stack).hasWarning(
      '*',
      Match.stringLikeRegexp(`'${IN_US}', which 'models' does not list`),
    );
    expect(read(stack).allowed('bedrock:InvokeModel').join()).not.toContain('anthropic');
  });
});
