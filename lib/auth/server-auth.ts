import { Annotations } from 'aws-cdk-lib';
import * as apigateway from 'aws-cdk-lib/aws-apigateway';
import type { Construct } from 'constructs';
import type { AuthConfig } from '../../lambda/http/auth/config.ts';
import { type AgentAuth, schemeOf, schemesOf } from './agent-auth.ts';
import type { ApiKeys } from './api-keys.ts';

/** What the handlers read from A2A_AUTH. */
export function authConfig(auth: AgentAuth, apiKeys: ApiKeys | undefined): AuthConfig[] {
  return schemesOf(auth).map((scheme): AuthConfig => {
    if (scheme.type === 'jwt') return scheme;
    if (scheme.type === 'apiKey') return apiKeys!.toConfig();
    if (scheme.type !== 'authorizer') return { type: scheme.type };
    return { type: scheme.type, securityScheme: scheme.securityScheme, scopes: scheme.scopes };
  });
}

/** What API Gateway checks before a request reaches the function. */
export function gatewayAuthorization(auth: AgentAuth): apigateway.MethodOptions {
  if (schemeOf(auth, 'iam')) return { authorizationType: apigateway.AuthorizationType.IAM };
  const custom = schemeOf(auth, 'authorizer');
  if (!custom) return { authorizationType: apigateway.AuthorizationType.NONE };
  const { authorizer, scopes } = custom;
  const { authorizationType } = authorizer;
  const isCognito = authorizationType === apigateway.AuthorizationType.COGNITO;
  return { authorizer, authorizationType, authorizationScopes: isCognito ? scopes : undefined };
}

export function warnIfOpen(server: Construct, auth: AgentAuth): void {
  if (!schemeOf(auth, 'none')) return;
  Annotations.of(server).addWarningV2(
    'a2a-cdk:noAuthentication',
    "'auth' is AgentAuth.none(): anyone with the URL can run this agent at your cost, and read every task.",
  );
}
