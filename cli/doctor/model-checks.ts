import {
  BedrockClient,
  GetFoundationModelAvailabilityCommand,
  GetFoundationModelCommand,
  GetInferenceProfileCommand,
} from '@aws-sdk/client-bedrock';
import { modelBehindProfile } from '../../lambda/models/bedrock/profile-id.ts';
import { CLIENT_SETTINGS, fixFor } from '../aws.ts';
import { messageOf } from '../exit.ts';
import { type Check, fail, type Finding, ok, skip, warn } from './check.ts';
import { judgeAvailability, judgeLifecycle } from './model-status.ts';

interface Question {
  name: string;
  action: string;
  ask(client: BedrockClient, id: string, label: string): Promise<Finding>;
}

const QUESTIONS: Question[] = [
  {
    name: 'model access',
    action: 'bedrock:GetFoundationModelAvailability',
    ask: async (client, modelId, label) =>
      judgeAvailability(label, await client.send(new GetFoundationModelAvailabilityCommand({ modelId }))),
  },
  {
    name: 'model lifecycle',
    action: 'bedrock:GetFoundationModel',
    async ask(client, modelIdentifier, label) {
      const { modelDetails } = await client.send(new GetFoundationModelCommand({ modelIdentifier }));
      return judgeLifecycle(label, modelDetails?.modelLifecycle);
    },
  },
];

/**
 * What Bedrock says of these models, at no charge. While `onlyWarn` holds, no finding is a failure: it is for
 * when real calls decide that.
 */
export function modelChecks(models: string[], onlyWarn: () => boolean, needs?: string[]): Check[] {
  return QUESTIONS.map((question) => ({
    name: question.name,
    needs,
    async run() {
      const finding = worstOf(await Promise.all(models.map((model) => askAbout(model, question))));
      return finding.status === 'fail' && onlyWarn() ? { ...finding, status: 'warn' } : finding;
    },
  }));
}

async function askAbout(model: string, question: Question): Promise<Finding> {
  if (model.includes('*')) return skip(`${model} is a pattern, not one model.`);
  const client = new BedrockClient({
    ...CLIENT_SETTINGS,
    region: /^arn:[^:]*:bedrock:([^:]+):/.exec(model)?.[1],
  });
  const where = await client.config.region();
  let action = 'bedrock:GetInferenceProfile';
  try {
    const id = await foundationModelOf(model, client);
    if (!id) return skip(`${model} names no foundation model.`);
    action = question.action;
    return await question.ask(client, id, `${id} in ${where}`);
  } catch (error) {
    const detail = `${model} in ${where}: ${messageOf(error)}`;
    return /^(ResourceNotFound|Validation)/.test((error as Error).name)
      ? fail(
          detail,
          'Check the id and the region with "aws bedrock list-inference-profiles". The model may have been retired.',
        )
      : warn(`Could not ask about ${detail}`, fixFor(error, action));
  } finally {
    client.destroy();
  }
}

/** Both questions take a foundation model's id, and refuse a profile's. */
async function foundationModelOf(model: string, client: BedrockClient): Promise<string | undefined> {
  if (!model.startsWith('arn:')) return modelBehindProfile(model) ?? model;
  if (!model.includes(':application-inference-profile/'))
    return modelBehindProfile(model) ?? model.split(':foundation-model/')[1];
  const { models } = await client.send(new GetInferenceProfileCommand({ inferenceProfileIdentifier: model }));
  return models?.[0]?.modelArn?.split(':foundation-model/')[1];
}

/** The gravest status, with what is to be said of every model that has a problem. */
function worstOf(findings: Finding[]): Finding {
  const problems = findings.filter(({ status }) => status === 'fail' || status === 'warn');
  const shown = problems.length > 0 ? problems : findings;
  const joined = (field: 'detail' | 'fix'): string =>
    [...new Set(shown.flatMap((each) => each[field] ?? []))].join(' ');
  const has = (status: Finding['status']): boolean => shown.some((each) => each.status === status);
  if (problems.length > 0) return (has('fail') ? fail : warn)(joined('detail'), joined('fix') || undefined);
  return has('ok') ? ok(joined('detail')) : skip(joined('detail') || 'The stack allows no Bedrock model.');
}
