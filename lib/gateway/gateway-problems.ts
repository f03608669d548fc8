import { Stack, Token } from 'aws-cdk-lib';
import * as apigateway from 'aws-cdk-lib/aws-apigateway';
import type { Construct } from 'constructs';
import { isSecureUrl } from '../../lambda/http/auth/scheme.ts';
import { type AgentAuth, schemeOf } from '../auth/agent-auth.ts';
import { type AgentDomainOptions, type AgentGatewayOptions, basePathOf } from './options.ts';

const known = (value: string | undefined): value is string =>
  value !== undefined && !Token.isUnresolved(value);

export function* gatewayProblems(
  scope: Construct,
  props: AgentGatewayOptions,
  auth: AgentAuth,
): Generator<string> {
  const { domain, publicUrl, restApi, throttle, webAclArn, cors } = props;
  yield* basePathProblems('basePath', props.basePath);
  yield* urlProblems('publicUrl', publicUrl);
  if (known(webAclArn) && !webAclArn.includes(':regional/webacl/'))
    yield `'webAclArn' is '${webAclArn}'; give the ARN of a web ACL whose scope is REGIONAL.`;
  for (const [name, limit] of Object.entries(throttle ?? {})) {
    if (!Token.isUnresolved(limit) && !(limit > 0))
      yield `'throttle.${name}' is ${limit}; give a number above 0.`;
  }
  if (cors?.allowOrigins.length === 0)
    yield "'cors.allowOrigins' is empty; list an origin, or leave 'cors' out.";
  for (const origin of cors?.allowOrigins ?? []) {
    if (known(origin) && origin !== '*' && !(URL.canParse(origin) && new URL(origin).origin === origin))
      yield `'cors.allowOrigins' holds '${origin}'; give an origin such as 'https://app.example.com', with no path or final slash.`;
  }
  if (schemeOf(auth, 'mutualTls') && !domain)
    yield "'auth' is mutual TLS, which API Gateway only offers on a custom domain; add 'domain'.";
  if (schemeOf(auth, 'mutualTls') && domain?.securityPolicy?.startsWith('SecurityPolicy_'))
    yield "'domain.securityPolicy' is an enhanced policy, which API Gateway does not offer with mutual TLS; leave it out.";
  if (domain) yield* domainProblems(scope, domain);
  if (restApi) yield* ownApiProblems(scope, restApi, props);
}

export function* basePathProblems(prop: string, given: string | undefined): Generator<string> {
  const basePath = basePathOf({ basePath: given });
  if (!/^([\w.-]+(\/[\w.-]+)*)?$/.test(basePath))
    yield `'${prop}' is '${given}'; use letters, digits, '_', '.' and '-' between single slashes.`;
  if (/^s?ping$/.test(basePath))
    yield `'${prop}' is '${basePath}', which API Gateway reserves; choose another.`;
}

export function* urlProblems(prop: string, url: string | undefined): Generator<string> {
  if (known(url) && (!isSecureUrl(url) || /[?#@]/.test(url)))
    yield `'${prop}' is '${url}'; give an https:// URL with no query, fragment or user name.`;
}

function* domainProblems(
  scope: Construct,
  { domainName, hostedZone, certificate }: AgentDomainOptions,
): Generator<string> {
  if (known(domainName) && !/^([a-z0-9-]+\.)+[a-z0-9-]+$/.test(domainName))
    yield `'domain.domainName' is '${domainName}'; give a lower-case host name, with no scheme or path.`;
  else if (
    known(domainName) &&
    known(hostedZone?.zoneName) &&
    !`.${domainName}`.endsWith(`.${hostedZone.zoneName.replace(/\.$/, '')}`)
  )
    yield `'domain.hostedZone' is ${hostedZone.zoneName}, which does not hold ${domainName}; pass the zone that does.`;
  const { region } = Stack.of(scope);
  const issuedIn = certificate.certificateArn.split(':')[3];
  if (known(region) && known(issuedIn) && issuedIn !== region)
    yield `'domain.certificate' is in ${issuedIn}; a regional API needs one in ${region}.`;
}

function* ownApiProblems(
  scope: Construct,
  api: apigateway.IRestApi,
  props: AgentGatewayOptions,
): Generator<string> {
  for (const name of ['domain', 'throttle', 'webAclArn', 'accessLogs'] as const) {
    if (props[name]) yield `'${name}' cannot be used with 'restApi'; set it on your API instead.`;
  }
  if (Stack.of(api) !== Stack.of(scope))
    yield "'restApi' is in another stack, and the two would depend on each other; move them together, or import it with RestApi.fromRestApiAttributes().";
  else if (!api.deploymentStage) yield "'restApi' has no stage; set its deploymentStage before passing it.";

  const resource = api.node.defaultChild;
  const isDefinedHere = apigateway.CfnRestApi.isCfnRestApi(resource);
  const types: string[] = isDefinedHere
    ? (Stack.of(api).resolve(resource.endpointConfiguration)?.types ?? ['EDGE'])
    : [];
  if (types.includes('EDGE'))
    yield "'restApi' is edge-optimized, which cuts a stream after 30 quiet seconds; set its endpointTypes to REGIONAL.";

  const segments = basePathOf(props).split('/').filter(Boolean);
  const mount = segments.reduce<apigateway.IResource | undefined>(
    (parent, name) => parent?.getResource(name),
    api.root,
  );
  if (mount?.getResource('{proxy+}') || mount?.node.tryFindChild('ANY'))
    yield `'basePath' is '${basePathOf(props)}', which 'restApi' already serves; give each agent a path of its own.`;
}

/** Leave to call an agent covers its whole path, so it would also open any other IAM route that lies there. */
export function nestedRouteProblems(mount: apigateway.IResource, own: apigateway.Method[]): string[] {
  const paths = mount.node
    .findAll()
    .filter((child) => apigateway.CfnMethod.isCfnMethod(child) && child.authorizationType === 'AWS_IAM')
    .map(({ node }) => node.scope!)
    .filter((owner): owner is apigateway.Method => 'httpMethod' in owner)
    .filter((method) => !own.includes(method))
    .map(({ resource }) => resource.path);
  if (paths.length === 0) return [];
  return [
    `Whoever may call the agent at ${mount.path} could also call ${paths[0]}, which uses IAM too; ` +
      "give the agent a 'basePath' with no such route beneath it.",
  ];
}
