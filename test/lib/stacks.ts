import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import * as apigateway from 'aws-cdk-lib/aws-apigateway';
import * as acm from 'aws-cdk-lib/aws-certificatemanager';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import { BUNDLING_STACKS } from 'aws-cdk-lib/cx-api';
import { afterAll, vi } from 'vitest';
import { A2AServer, type A2AServerProps } from '../../lib/index.ts';

// The example stacks go through the validator, which is slow.
vi.stubEnv('CDK_VALIDATION', 'false');

export const ENTRY = fileURLToPath(new URL('../../agents/assistant.ts', import.meta.url));
export const ENV = { account: '111111111111', region: 'us-west-2' };

// CDK removes its own temporary output only when the process exits, which a test worker never does.
const output = mkdtempSync(join(tmpdir(), 'a2a-synth-'));
afterAll(() => rmSync(output, { recursive: true, force: true }));

/** Bundles only the stacks that match these patterns, as the CLI asks. Bundling takes seconds. */
export const newApp = (bundled: string[] = []) =>
  new App({
    outdir: mkdtempSync(join(output, 'app-')),
    context: { [BUNDLING_STACKS]: bundled },
    stackTraces: false,
    treeMetadata: false,
  });

export const newBundledStack = (): Stack => newStack(newApp(['**']));

export function newStack(app = newApp(), id = 'Test'): Stack {
  return new Stack(app, id, { env: ENV });
}

/** A server with no workspace, unless the props ask for one. */
export function addServer(stack: Stack, props: Partial<A2AServerProps> = {}, id = 'Agent'): A2AServer {
  return new A2AServer(stack, id, { entry: ENTRY, workspace: false, ...props });
}

export const certificateIn = (stack, region = 'us-west-2') =>
  acm.Certificate.fromCertificateArn(
    stack,
    'Certificate',
    `arn:aws:acm:${region}:111111111111:certificate/1`,
  );
export const secretNamed = (stack, name: string) => secretsmanager.Secret.fromSecretNameV2(stack, name, name);
export const newRole = (stack, id: string) =>
  new iam.Role(stack, id, { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
export const regionalApi = (stack) =>
  new apigateway.RestApi(stack, 'Shared', {
    endpointTypes: [apigateway.EndpointType.REGIONAL],
    deployOptions: { stageName: 'v1' },
  });

/** A stack's resources with references written as `<LogicalId>` or `<LogicalId.Attribute>`, less their hashes. */
export function read(stack: Stack) {
  const raw = Template.fromStack(stack).toJSON();
  const json = flatten(raw);
  const all = (type: string, prefix = ''): any[] =>
    Object.entries<any>(json.Resources)
      .filter(([id, { Type }]) => Type === `AWS::${type}` && id.startsWith(prefix))
      .map(([id, { Properties, DeletionPolicy }]) => ({ id, DeletionPolicy, ...Properties }));
  const statements = (prefix = 'AgentRole') =>
    all('IAM::Policy', prefix).flatMap((policy) => policy.PolicyDocument.Statement);
  return {
    json,
    all,
    statements,
    variables: (server = 'Agent') => all('Lambda::Function', `${server}Api`)[0].Environment.Variables,
    /** The resources on which a role is allowed an action. */
    allowed: (action: string, role?: string): string[] =>
      statements(role)
        .filter(({ Effect, Action }) => Effect === 'Allow' && [Action].flat().includes(action))
        .flatMap(({ Resource }) => Resource),
  };
}

function flatten(value: any): any {
  if (Array.isArray(value)) return value.map(flatten);
  if (!value || typeof value !== 'object') return value;
  if (value['Fn::Join']) return flatten(value['Fn::Join'][1]).join(value['Fn::Join'][0]);
  const [id, ...attribute] = value['Fn::GetAtt'] ?? [value.Ref];
  if (id === 'AWS::Partition') return 'aws';
  if (id) return `<${[id.replace(/[0-9A-F]{8}$/, ''), ...attribute].join('.')}>`;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, flatten(field)]));
}
