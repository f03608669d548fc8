import { Token } from 'aws-cdk-lib';
import type { OptionNames } from '../../lambda/core/known-options.ts';
import { basePathProblems, urlProblems } from '../gateway/gateway-problems.ts';
import { basePathOf } from '../gateway/options.ts';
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

/** `region` is the server's, given or by default. */
export function* attributeProblems(attributes: A2AServerAttributes, region: string): Generator<string> {
  const { url, iam, apiKeySecret } = attributes;
  yield* unknownNames('', attributes, ATTRIBUTES);
  if (url) yield* urlProblems('url', url);
  else yield "'url' is missing; give the address that the server's stack prints.";
  if (iam) {
    yield* unknownNames('iam.', iam, IAM_ATTRIBUTES);
    if (!iam.restApiId) yield "'iam.restApiId' is missing; give the id of the server's REST API.";
    yield* basePathProblems('iam.basePath', iam.basePath);
    if (apiKeySecret)
      yield "'iam' and 'apiKeySecret' are both given, but a server with IAM takes no key; remove one.";
  }
  yield* contradictions(attributes, region);
}

function unknownNames(prefix: string, given: object, known: object): string[] {
  return Object.keys(given)
    .filter((name) => !Object.hasOwn(known, name))
    .map((name) => `'${prefix}${name}' is no attribute; use ${Object.keys(known).join(', ')}.`);
}

/** API Gateway's own address spells these out. A wrong one would deploy, and then allow too much or fail each call. */
function contradictions({ url, iam, serverId }: A2AServerAttributes, region: string): string[] {
  const [, apiInUrl, regionInUrl, stageInUrl, pathInUrl] = EXECUTE_API_URL.exec(url) ?? [];
  const contradiction = (name: string, value: string | undefined, inUrl: string | undefined): string[] =>
    value === undefined || inUrl === undefined || value === inUrl || Token.isUnresolved(value + inUrl)
      ? []
      : [`'${name}' is '${value}', but 'url' has '${inUrl}'; give the same in both.`];
  return [
    ...(iam || serverId ? contradiction('region', region, regionInUrl) : []),
    ...contradiction('iam.restApiId', iam?.restApiId, apiInUrl),
    ...contradiction('iam.stageName', iam && (iam.stageName ?? DEFAULT_STAGE), stageInUrl),
    ...contradiction('iam.basePath', iam && basePathOf(iam), pathInUrl),
  ];
}
