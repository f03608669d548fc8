import { Token } from 'aws-cdk-lib';
import type { OptionNames } from '../../lambda/core/known-options.ts';
import { unknownNames } from '../core/unknown-names.ts';
import { basePathProblems, urlProblems } from '../gateway/gateway-problems.ts';
import { basePathOf } from '../gateway/options.ts';
import { CARD_PATH } from '../gateway/routes.ts';
import { type A2AServerAttributes, type A2AServerIamAttributes, DEFAULT_STAGE } from './server-attributes.ts';

const ATTRIBUTES: OptionNames<A2AServerAttributes> = {
  url: true,
  iam: true,
  apiKeySecret: true,
  serverId: true,
  account: true,
  region: true,
};
const IAM_ATTRIBUTES: OptionNames<A2AServerIamAttributes> = {
  restApiId: true,
  stageName: true,
  basePath: true,
};

const EXECUTE_API_URL =
  /^https:\/\/(\w+)\.execute-api\.([\w-]+)\.amazonaws\.com(?:\.cn)?\/([\w-]+)\/?(.*?)\/?$/;

/** These go into ARNs, where a wildcard or a gap would allow too much or nothing. */
const SHAPES = {
  account: [/^\d{12}$/, "an account's 12 digits"],
  region: [/^[a-z]+(-[a-z]+)+-\d+$/, 'a region, such as eu-west-1'],
  'iam.restApiId': [/^[a-z\d]+$/, "the id of the server's REST API"],
  'iam.stageName': [/^[\w-]+$/, 'the name of one stage'],
} as const;

/** API Gateway's own address names it. */
export function regionInUrl(url: string): string | undefined {
  return EXECUTE_API_URL.exec(url)?.[2];
}

export function* attributeProblems(attributes: A2AServerAttributes): Generator<string> {
  const { url, iam, apiKeySecret } = attributes;
  yield* unknownNames('', attributes, ATTRIBUTES, 'attribute');
  if (url) yield* urlProblems('url', url);
  else yield "'url' is missing; give the address that the server's stack prints.";
  if (url?.replace(/\/$/, '').endsWith(CARD_PATH))
    yield `'url' is the card's address; leave out ${CARD_PATH}.`;
  if (apiKeySecret && !apiKeySecret.secretArn)
    yield "'apiKeySecret' is not a secret; give an ISecret, such as one from Secret.fromSecretNameV2().";
  yield* misshapen('account', attributes.account);
  yield* misshapen('region', attributes.region);
  if (iam) {
    yield* unknownNames('iam.', iam, IAM_ATTRIBUTES, 'attribute');
    if (!iam.restApiId) yield "'iam.restApiId' is missing; give the id of the server's REST API.";
    else yield* misshapen('iam.restApiId', iam.restApiId);
    yield* misshapen('iam.stageName', iam.stageName);
    yield* basePathProblems('iam.basePath', iam.basePath);
    if (apiKeySecret)
      yield "'iam' and 'apiKeySecret' are both given, but a server with IAM takes no key; remove one.";
  }
  yield* contradictions(attributes);
}

function misshapen(name: keyof typeof SHAPES, value: string | undefined): string[] {
  const [shape, wanted] = SHAPES[name];
  if (value === undefined || Token.isUnresolved(value) || shape.test(value)) return [];
  return [`'${name}' is '${value}'; give ${wanted}.`];
}

/** API Gateway's own address spells these out. A wrong one would deploy, and then allow too much or fail each call. */
function contradictions({ url, iam, region }: A2AServerAttributes): string[] {
  const [, apiInUrl, , stageInUrl, pathInUrl] = EXECUTE_API_URL.exec(url) ?? [];
  const contradiction = (name: string, value: string | undefined, inUrl: string | undefined): string[] =>
    value === undefined || inUrl === undefined || value === inUrl || Token.isUnresolved(value + inUrl)
      ? []
      : [`'${name}' is '${value}', but 'url' has '${inUrl}'; give the same in both.`];
  return [
    ...contradiction('region', region, regionInUrl(url)),
    ...contradiction('iam.restApiId', iam?.restApiId, apiInUrl),
    ...contradiction('iam.stageName', iam && (iam.stageName ?? DEFAULT_STAGE), stageInUrl),
    ...contradiction('iam.basePath', iam && basePathOf(iam), pathInUrl),
  ];
}
