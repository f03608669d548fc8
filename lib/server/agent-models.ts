import { Annotations, Aws, Stack, Token } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import {
  DEFAULT_MODEL_ID,
  DEFAULT_MODEL_VARIABLE,
  PREVIOUS_DEFAULT_MODEL_ID,
} from '../../lambda/models/bedrock/default-model.ts';
import { acceptWildcards } from '../compliance/accepted.ts';
import { isModel, modelStatements } from '../permissions/model-access.ts';
import type { A2AServerProps } from './server-props.ts';

interface AgentModels {
  /** The model of an agent that names none, where that is not the package's default. */
  defaultModel: string | undefined;
  /** The models that the agent is expected to call, for `doctor --stack`. */
  inUse: string[];
}

const chosenDefault = ({ environment }: A2AServerProps): string | undefined =>
  environment?.[DEFAULT_MODEL_VARIABLE] || undefined;

export function* modelProblems(props: A2AServerProps): Generator<string> {
  const fix = 'give a Bedrock model id, inference profile id or ARN.';
  for (const model of props.models ?? []) if (!isModel(model)) yield `'models' holds '${model}'; ${fix}`;
  const chosen = chosenDefault(props);
  if (chosen && !isModel(chosen)) yield `'environment' sets ${DEFAULT_MODEL_VARIABLE} to '${chosen}'; ${fix}`;
  if (props.secrets?.[DEFAULT_MODEL_VARIABLE])
    yield `'secrets' sets ${DEFAULT_MODEL_VARIABLE}; set it in 'environment', so that the role can allow that model.`;
}

/** Allows the agent its models. The default moves on from the previous one only where the role is known to allow it. */
export function allowModels(server: Construct, role: iam.IRole, props: A2AServerProps): AgentModels {
  const { models } = props;
  const chosen = chosenDefault(props);
  // An agent may name the previous default, or set options that only that one takes.
  const allowed = models ?? [
    ...new Set([chosen ?? DEFAULT_MODEL_ID, DEFAULT_MODEL_ID, PREVIOUS_DEFAULT_MODEL_ID]),
  ];
  const statements = modelStatements(allowed);
  for (const statement of statements) role.addToPrincipalPolicy(new iam.PolicyStatement(statement));
  acceptWildcards(role, statements, 'models', allowed);
  // An immutable or precreated role reports success too, but gains no policy.
  const granted = role.node.findAll().some((child) => iam.CfnPolicy.isCfnPolicy(child));
  const isListed = (id: string): boolean =>
    allowed.some((model) => names(model, id, Stack.of(server).region));

  if (chosen && !isListed(chosen) && ![chosen, ...allowed].some((model) => Token.isUnresolved(model))) {
    Annotations.of(server).addWarningV2(
      'a2a-cdk:defaultModelNotListed',
      `${DEFAULT_MODEL_VARIABLE} is '${chosen}', which 'models' does not list, so the role may not call it.`,
    );
  }
  const allowsDefault = models ? isListed(DEFAULT_MODEL_ID) : granted;
  const defaultModel = chosen ?? (allowsDefault ? undefined : PREVIOUS_DEFAULT_MODEL_ID);
  return { defaultModel, inUse: models ?? [defaultModel ?? DEFAULT_MODEL_ID] };
}

/** Whether an entry of `models` is this id, or its ARN in the stack's region. */
function names(model: string, id: string, region: string): boolean {
  return (
    model === id || (model.endsWith(`/${id}`) && [region, Aws.REGION, '*'].includes(model.split(':')[3]!))
  );
}
