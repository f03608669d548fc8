import { Aspects, CfnElement, CfnOutput, Stack } from 'aws-cdk-lib';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import type { AgentAuth } from '../auth/agent-auth.ts';
import { sharedState } from '../core/shared-state.ts';
import { outputPrefix, uniqueOutputPrefix } from './output-prefix.ts';
import { secretId } from '../permissions/secret-access.ts';

interface Printed {
  url: string;
  cardUrl: string;
  auth: AgentAuth;
  apiKey: secretsmanager.ISecret | undefined;
  models: string[];
}

/** Not worth a change of every name: a stack from 0.1.0, which had no such output, may use its name. */
const MODELS = 'BedrockModels';

/** The outputs of servers that have not yet looked for a clash. Those give way, so that the first keeps its names. */
const unsettled = sharedState('unsettledOutputs', new WeakSet<CfnOutput>());

/** The names are the construct's path in its stack and a fixed ending, which is how `--stack` finds them. */
export function addOutputs(server: Construct, printed: Printed): void {
  const stack = Stack.of(server);
  const path = server.node.scopes
    .slice(stack.node.scopes.length)
    .map(({ node }) => node.id)
    .join('/');
  const add = (prefix: string, ending: string, value: string, description?: string): CfnOutput =>
    new CfnOutput(server, ending, { key: prefix + ending, value, description });
  const outputs = valuesOf(printed, stack.region).map((each) => add(outputPrefix(path), ...each));
  for (const output of outputs) unsettled.add(output);

  // Only at synth is it known what else the stack prints.
  Aspects.of(server).add({
    visit(node) {
      if (node !== server) return;
      const taken = new Set(
        outputsOf(stack)
          .filter((each) => !unsettled.has(each))
          .map(nameOf),
      );
      const own = outputsOf(server).filter((each) => outputs.includes(each) && unsettled.delete(each));
      const clashes = own.filter((each) => taken.has(nameOf(each))).map(({ node }) => node.id);
      if (clashes.every((ending) => ending === MODELS)) {
        if (clashes.length > 0) server.node.tryRemoveChild(MODELS);
        return;
      }
      for (const { node, value, description } of own) {
        server.node.tryRemoveChild(node.id);
        add(uniqueOutputPrefix(path), node.id, value as string, description);
      }
    },
  });
}

function valuesOf(
  { url, cardUrl, auth, apiKey, models }: Printed,
  region: string,
): [string, string, string][] {
  const values: [ending: string, value: string, description: string][] = [
    ['Url', url, 'The address of the agent'],
    ['CardUrl', cardUrl, 'The address of its public card'],
    ['Auth', [...new Set(auth._schemes.map(({ type }) => type))].join(','), 'How callers authenticate'],
    [MODELS, models.join(',') || 'none', 'The models that doctor checks'],
  ];
  if (!apiKey) return values;
  const command = `aws secretsmanager get-secret-value --region ${region} --secret-id ${secretId(apiKey)} --query SecretString --output text`;
  return [
    ...values,
    ['ApiKeySecret', secretId(apiKey), "The secret that holds the first caller's API key"],
    ['ApiKeyCommand', command, 'Prints that key'],
  ];
}

function outputsOf(scope: Construct): CfnOutput[] {
  return scope.node
    .findAll()
    .filter(isOutput)
    .filter((each) => each.stack === Stack.of(scope));
}

/** CDK has no `isCfnOutput`, and `instanceof` misses an output made by another copy of CDK. */
function isOutput(construct: Construct): construct is CfnOutput {
  return CfnElement.isCfnElement(construct) && 'importValue' in construct;
}

function nameOf(output: CfnOutput): string {
  // CDK has no public way to read an output's `key`.
  return (output as unknown as { _key?: string })._key ?? (output.stack.resolve(output.logicalId) as string);
}
