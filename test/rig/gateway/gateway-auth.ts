import type { IncomingHttpHeaders } from 'node:http';
import type { AwsEndpoint } from '../aws-endpoint.ts';
import type { LambdaFunction } from '../lambda-function.ts';
import { isAllowed, matches } from '../permissions.ts';
import { credentialOf, hasValidSignature } from '../signature.ts';
import { ACCOUNT, REGION, type Template } from '../template.ts';
import { GatewayRefusal } from './gateway-routes.ts';

export interface GatewayRequest {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: Buffer;
  /** `arn:aws:execute-api:region:account:api/stage/METHOD/path` */
  methodArn: string;
}

/** AWS_IAM: the signature must hold, and the signer's role must be allowed the method. Gives the identity. */
export async function authorizeByIam(request: GatewayRequest, template: Template, aws: AwsEndpoint) {
  const credential = credentialOf(request);
  if (!credential) throw new GatewayRefusal('MISSING_AUTHENTICATION_TOKEN');
  const { accessKeyId, service, region } = credential;
  const identity = aws.identities.get(accessKeyId);
  if (!identity || service !== 'execute-api' || region !== REGION || !hasValidSignature(request)) {
    throw new GatewayRefusal('INVALID_SIGNATURE');
  }
  const permission = { action: 'execute-api:Invoke', resource: request.methodArn };
  if (!(await isAllowed(template, identity.role, permission))) throw new GatewayRefusal('ACCESS_DENIED');
  aws.record(accessKeyId, permission);
  const userArn = `arn:aws:sts::${ACCOUNT}:assumed-role/${identity.role.split('/').at(-1)}/${accessKeyId}`;
  return { accountId: ACCOUNT, accessKey: accessKeyId, userArn };
}

/** CUSTOM: runs the authorizer function on every request, with no cache. Gives `requestContext.authorizer`. */
export async function authorizeByFunction(
  { headers, methodArn }: GatewayRequest,
  event: object,
  { Type: type, IdentitySource = '' }: any,
  authorizer: LambdaFunction,
) {
  const sources = [...IdentitySource.matchAll(/header\.([\w-]+)/g)].map(
    ([, name]) => headers[name.toLowerCase()],
  );
  if (sources.some((value) => !value)) throw new GatewayRefusal('UNAUTHORIZED');
  const details = type === 'TOKEN' ? { authorizationToken: sources[0] } : { ...event, body: undefined };
  const { payload, failed } = await authorizer.call(JSON.stringify({ ...details, type, methodArn }));
  const { errorMessage, principalId, policyDocument, context = {} } = JSON.parse(payload) ?? {};
  if (failed || !policyDocument) {
    throw new GatewayRefusal(errorMessage === 'Unauthorized' ? 'UNAUTHORIZED' : 'AUTHORIZER_FAILURE');
  }
  const effects = policyDocument.Statement.filter(({ Resource }) => matches(Resource, methodArn)).map(
    ({ Effect }) => Effect,
  );
  if (!effects.includes('Allow') || effects.includes('Deny')) throw new GatewayRefusal('ACCESS_DENIED');
  const values = Object.entries(context).map(([name, value]) => [name, String(value)]);
  return { ...Object.fromEntries(values), principalId, integrationLatency: 0 };
}
