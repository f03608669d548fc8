import { Aws, Token } from 'aws-cdk-lib';
import type { PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import { modelBehindProfile } from '../../lambda/models/bedrock/profile-id.ts';

const MODEL_ID = /^[a-z0-9-]+\.[\w.:-]+$/;
const INVOKE = ['bedrock:InvokeModel', 'bedrock:InvokeModelWithResponseStream'];

/** What AWS asks for besides the invocation, by the type in the ARN. */
const READS: Record<string, string> = {
  'inference-profile': 'bedrock:GetInferenceProfile',
  'prompt-router': 'bedrock:GetPromptRouter',
  'provisioned-model': 'bedrock:GetProvisionedModelThroughput',
  'custom-model': 'bedrock:GetCustomModel',
  'imported-model': 'bedrock:GetImportedModel',
};

const foundationModel = (region: string, id: string): string =>
  `arn:${Aws.PARTITION}:bedrock:${region}::foundation-model/${id}`;
const inferenceProfile = (region: string, id: string): string =>
  `arn:${Aws.PARTITION}:bedrock:${region}:${Aws.ACCOUNT_ID}:inference-profile/${id}`;

/** Every invocation is also checked against this, in the region that is called. It opens no model by itself. */
export const DEFAULT_PROJECT = `arn:${Aws.PARTITION}:bedrock:*:${Aws.ACCOUNT_ID}:project/default`;

export function isModel(model: string): boolean {
  return model.startsWith('arn:') || Token.isUnresolved(model) || MODEL_ID.test(model);
}

export function modelStatements(models: string[]): PolicyStatementProps[] {
  if (models.length === 0) return [];
  return [...models.map(arnOf).flatMap(statementsFor), { actions: INVOKE, resources: [DEFAULT_PROJECT] }];
}

function arnOf(model: string): string {
  if (model.startsWith('arn:')) return model;
  if (modelBehindProfile(model)) return inferenceProfile(Aws.REGION, model);
  return Token.isUnresolved(model) ? model : foundationModel(Aws.REGION, model);
}

function statementsFor(arn: string): PolicyStatementProps[] {
  // An ARN that is only known at deployment, or has a wildcard for its type, may be of any type.
  const type = /:(?:application-|default-)?([a-z-]+)\//.exec(arn)?.[1];
  const mayBe = (candidate: string): boolean => (type ?? candidate) === candidate;
  const reads = Object.entries(READS).flatMap(([each, action]) => (mayBe(each) ? [action] : []));
  const statements: PolicyStatementProps[] = [{ actions: [...INVOKE, ...reads], resources: [arn] }];

  // A cross-region profile needs its model in every region that it may route to.
  const routed = modelBehindProfile(arn);
  if (routed) return [...statements, { actions: INVOKE, resources: [foundationModel('*', routed)] }];

  // An application profile or a router does not name its models, so any is allowed, but only through it.
  const through = (key: string, ...resources: string[]): number =>
    statements.push({ actions: INVOKE, resources, conditions: { StringLike: { [key]: arn } } });
  if (mayBe('inference-profile')) through('bedrock:InferenceProfileArn', foundationModel('*', '*'));
  if (mayBe('prompt-router'))
    through('bedrock:PromptRouterArn', foundationModel('*', '*'), inferenceProfile('*', '*'));
  return statements;
}
