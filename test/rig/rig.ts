import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Stack } from 'aws-cdk-lib';
import { type AwsCall, type AwsEndpoint, startAwsEndpoint } from './aws-endpoint.ts';
import { type BedrockMock, type Script, startBedrockMock } from './bedrock/bedrock-mock.ts';
import { type EventSource, startEventSource } from './event-source.ts';
import { type Gateway, startGateway } from './gateway/gateway.ts';
import { LambdaFunction, type FunctionSetting } from './lambda-function.ts';
import type { Instance } from './lambda-instance.ts';
import { addMicrovmsOf, type Microvms } from './microvms/microvms.ts';
import { deniedUses, platformUses, unusedGrants, usesOf } from './permissions.ts';
import { findServer, type RigServer } from './server.ts';
import type { Service } from './service.ts';
import { bedrock } from './services/bedrock.ts';
import { startDynamoDb } from './services/dynamodb.ts';
import { type EventBridge, eventBridge } from './services/event-bridge.ts';
import { kms } from './services/kms.ts';
import { lambda } from './services/lambda.ts';
import { startS3AndSqs } from './services/s3-and-sqs.ts';
import { type Secrets, secretsManager } from './services/secrets-manager.ts';
import { xray } from './services/xray.ts';
import { SECRET_ACCESS_KEY } from './signature.ts';
import { synthesize } from './synthesize.ts';
import { readTemplate, REGION, type Template } from './template.ts';
import { withoutTls } from './without-tls.mjs';

export interface RigOptions {
  /** Adds constructs to an empty stack, or names a cloud assembly that is already synthesized. */
  stack: ((stack: Stack) => unknown) | { assembly: string; name?: string };
  /** What the model says. `rig.bedrock.script` replaces it later. @default it repeats the user's text */
  model?: Script;
  /** Added to every function's environment, such as A2A_LEASE_SECONDS. */
  environment?: Record<string, string>;
  /** The `index.mjs` of a compiled aws-lambda-ric, to run the functions under. @default the rig's imitation */
  runtime?: string;
  /** More stand-ins, by signing name, such as `bedrock-agentcore`. */
  services?: Record<string, Service>;
}

export interface Rig {
  template: Template;
  /** The stack's outputs, with gateway hosts replaced by loopback ones. */
  outputs: Record<string, string>;
  bedrock: BedrockMock;
  secrets: Secrets;
  /** The buses, rules and schedules. */
  eventBridge: EventBridge;
  /** With a Linux sandbox. */
  microvms?: Microvms;
  functions: LambdaFunction[];
  gateways: Gateway[];
  eventSources: EventSource[];
  aws: AwsEndpoint;
  /** Every AWS call so far, in order of arrival. */
  calls: AwsCall[];
  /** Every line that a function printed. Set RIG_LOGS=1 to see them as they come. */
  logs: { instance: Instance; line: string }[];
  /** The A2AServer with this construct id. @default the first */
  server(id?: string): RigServer;
  /** Reaches the `https://127.0.0.1` URLs that cards and outputs give. */
  fetch: typeof fetch;
  intercept: AwsEndpoint['intercept'];
  /** Signs as the role at this construct path, for a gateway with IAM authorization. */
  credentialsOf(rolePath: string): { accessKeyId: string; secretAccessKey: string };
  /** What the synthesized policies would have refused: `expect(await rig.denied()).toEqual([])`. */
  denied(): Promise<string[]>;
  /** Granted actions that nothing has used, by role. */
  unusedGrants(): Record<string, string[]>;
  close(): Promise<void>;
}

/** Deploys a stack onto loopback stand-ins. See docs/testing.md. */
export async function startRig(options: RigOptions): Promise<Rig> {
  const directory = mkdtempSync(join(tmpdir(), 'a2a-rig-'));
  const cleanups: (() => unknown)[] = [() => rmSync(directory, { recursive: true, force: true })];
  const close = async () => {
    while (cleanups.length > 0) await cleanups.pop()!();
  };
  const own: Own = (part) => {
    cleanups.push(() => part.close());
    return part;
  };
  try {
    return Object.assign(await deploy(options, directory, own), { close });
  } catch (error) {
    await close();
    throw error;
  }
}

type Own = <Part extends { close(): unknown }>(part: Part) => Part;

async function deploy(options: RigOptions, directory: string, own: Own): Promise<Omit<Rig, 'close'>> {
  const { stack, environment = {}, runtime } = options;
  const { assembly, name } =
    typeof stack === 'function' ? { assembly: join(directory, 'cdk.out'), name: 'Rig' } : stack;
  if (typeof stack === 'function') await synthesize(stack, assembly);
  const aws = own(await startAwsEndpoint());
  const template = readTemplate(assembly, aws.url, name);
  const model = own(await startBedrockMock(options.model));
  const dynamodb = own(await startDynamoDb(template));
  const { s3, sqs, callSqs } = own(await startS3AndSqs(template));

  const gateways: Gateway[] = [];
  const logs: Rig['logs'] = [];
  const localize = (text: string) =>
    gateways
      .flatMap(({ api, url, domains }) => [
        { name: `${api.name}.execute-api.${REGION}.amazonaws.com`, url },
        ...domains,
      ])
      .reduce((result, { name, url }) => result.replaceAll(name, new URL(url).host), text);
  const log: FunctionSetting['log'] = (line, instance) => {
    logs.push({ instance, line });
    if (process.env.RIG_LOGS) console.error(`[${instance.functionPath} ${instance.name}] ${line}`);
  };
  const functions = template
    .all('AWS::Lambda::Function')
    .map((resource) =>
      own(new LambdaFunction(resource, { template, aws, directory, localize, environment, runtime, log })),
    );
  for (const api of template.all('AWS::ApiGateway::RestApi')) {
    gateways.push(own(await startGateway(api, { template, aws, functions })));
  }
  const eventSources = template.all('AWS::Lambda::EventSourceMapping').map((mapping) => {
    const { EventSourceArn, FunctionName } = mapping.properties;
    const target = functions.find(
      ({ resource }) => resource === template.find('AWS::Lambda::Function', FunctionName),
    )!;
    return own(startEventSource(mapping, template.find('AWS::SQS::Queue', EventSourceArn)!, target, callSqs));
  });

  const secrets = secretsManager(template);
  const events = eventBridge(template, callSqs, localize);
  const builtIn = {
    dynamodb,
    events,
    s3,
    sqs,
    secretsmanager: secrets,
    kms: kms(template),
    lambda: lambda(functions),
  };
  Object.assign(aws.services, builtIn, { bedrock: bedrock(model.url), xray }, options.services);
  const microvms = addMicrovmsOf(template, aws);
  if (microvms) own(microvms);

  const uses = () => [
    ...usesOf(aws.calls),
    ...functions.flatMap(({ invocations, resource }) =>
      invocations.length > 0 ? platformUses(template, resource) : [],
    ),
  ];
  const outputs = Object.entries<any>(template.json.Outputs ?? {});
  const rig: Omit<Rig, 'close'> = {
    template,
    outputs: Object.fromEntries(outputs.map(([id, { Value }]) => [id, localize(template.resolve(Value))])),
    bedrock: model,
    secrets,
    eventBridge: events,
    microvms,
    functions,
    gateways,
    eventSources,
    aws,
    calls: aws.calls,
    logs,
    server: (id) => findServer(rig, id),
    fetch: withoutTls(fetch),
    intercept: (interceptor) => aws.intercept(interceptor),
    credentialsOf(rolePath) {
      const role = template.all('AWS::IAM::Role').find(({ path }) => path === rolePath)!;
      const accessKeyId = `ASIATEST${aws.identities.size}`;
      aws.identities.set(accessKeyId, { role: role.arn });
      return { accessKeyId, secretAccessKey: SECRET_ACCESS_KEY };
    },
    denied: () => deniedUses(template, uses()),
    unusedGrants: () => unusedGrants(template, uses()),
  };
  return rig;
}
