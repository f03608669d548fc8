import { GetAccountSettingsCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { GetParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import { ModelError } from '../../lambda/core/contracts/model.ts';
import { bedrock } from '../../lambda/models/bedrock/bedrock-model.ts';
import { DEFAULT_MODEL_ID, DEFAULT_MODEL_VARIABLE } from '../../lambda/models/bedrock/default-model.ts';
import { CLIENT_SETTINGS, fixFor } from '../aws.ts';
import { messageOf } from '../exit.ts';
import { type Check, fail, type Finding, ok, skip, warn } from './check.ts';
import { modelChecks } from './model-checks.ts';

/** What CDK's default synthesizer asks for. */
const MIN_BOOTSTRAP_VERSION = 6;
/** Lambda keeps this many unreserved, so a smaller quota leaves nothing to reserve. */
const COMFORTABLE_CONCURRENCY = 100;
const MODEL_TIMEOUT_MS = 60_000;

/** What must be true of an account for a deploy to succeed and the agent to answer. */
export function accountChecks(options: { model?: string | false; qualifier: string }): Check[] {
  const { qualifier } = options;
  const model = options.model || process.env[DEFAULT_MODEL_VARIABLE] || DEFAULT_MODEL_ID;
  const needs = ['region', 'credentials'];
  let region: string | undefined;
  let account = '';
  let answered = false;

  async function checkRegion(): Promise<Finding> {
    const fix = 'Choose one, such as us-west-2, with AWS_REGION or "aws configure".';
    const found = await new STSClient().config.region().catch(() => undefined);
    if (!found) return fail('No region is set.', fix);
    if (!/^[a-z]{2,}(-[a-z]+)+-\d+$/.test(found)) return fail(`${found} is not the name of a region.`, fix);
    return ok((region = found));
  }

  async function checkCredentials(): Promise<Finding> {
    // Any region can say who we are.
    const sts = new STSClient({ ...CLIENT_SETTINGS, region: region ?? 'us-east-1' });
    try {
      const { Account = '', Arn = '' } = await sts.send(new GetCallerIdentityCommand());
      account = Account;
      return ok(Arn);
    } catch (error) {
      return fail(messageOf(error), fixFor(error, 'sts:GetCallerIdentity'));
    }
  }

  async function checkBootstrap(): Promise<Finding> {
    const fix = `Run "npx cdk bootstrap aws://${account}/${region}".`;
    try {
      const command = new GetParameterCommand({ Name: `/cdk-bootstrap/${qualifier}/version` });
      const version = Number((await new SSMClient(CLIENT_SETTINGS).send(command)).Parameter?.Value);
      return version >= MIN_BOOTSTRAP_VERSION
        ? ok(`Version ${version}.`)
        : fail(`Version ${version} is older than ${MIN_BOOTSTRAP_VERSION}.`, fix);
    } catch (error) {
      return (error as Error).name === 'ParameterNotFound'
        ? fail(`This account is not bootstrapped in ${region}.`, fix)
        : unreadable(error, 'ssm:GetParameter');
    }
  }

  async function callModel(): Promise<Finding> {
    if (options.model === false) return skip('Not asked for.');
    const finding = await checkModel(model);
    answered = finding.status === 'ok';
    return finding;
  }

  return [
    { name: 'region', run: checkRegion },
    { name: 'credentials', run: checkCredentials },
    { name: 'bootstrap', needs, run: checkBootstrap },
    { name: 'model', needs, run: callModel },
    // After the call, since an administrator's call subscribes the account.
    ...modelChecks([model], () => answered, needs),
    { name: 'concurrency', needs, run: checkConcurrency },
  ];
}

/** Only a real call shows that the use-case form, the subscription and any organization policy are in order. */
async function checkModel(modelId: string): Promise<Finding> {
  const events = bedrock({ modelId, maxTokens: 16 }).stream({
    messages: [{ role: 'user', content: [{ type: 'text', text: 'Say ok.' }] }],
    tools: [],
    signal: AbortSignal.timeout(MODEL_TIMEOUT_MS),
  });
  try {
    for await (const event of events) if (event.type === 'reply') return ok(`${modelId} answered.`);
    return fail(`${modelId} ended its stream with no answer.`, 'Try again.');
  } catch (error) {
    if (!(error instanceof ModelError)) throw error;
    return fail(messageOf(error.cause ?? error), error.fix ?? error.message);
  }
}

async function checkConcurrency(): Promise<Finding> {
  try {
    const { AccountLimit } = await new LambdaClient(CLIENT_SETTINGS).send(new GetAccountSettingsCommand());
    const { ConcurrentExecutions: quota = 0, UnreservedConcurrentExecutions: free = quota } =
      AccountLimit ?? {};
    const detail = `${free} of ${quota} concurrent Lambda executions are unreserved.`;
    const fix = `Each open stream and each running turn takes one. Raise Lambda's "Concurrent executions" in Service Quotas.`;
    if (free === 0) return fail(detail, fix);
    return free < COMFORTABLE_CONCURRENCY ? warn(detail, fix) : ok(detail);
  } catch (error) {
    return unreadable(error, 'lambda:GetAccountSettings');
  }
}

/** A deploy goes through CDK's own roles, so it can succeed where the user may not look. */
function unreadable(error: unknown, action: string): Finding {
  return ((error as Error).name.includes('AccessDenied') ? skip : fail)(
    messageOf(error),
    fixFor(error, action),
  );
}
