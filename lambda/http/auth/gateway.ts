// API Gateway checks these credentials. Each authenticator still refuses a request that it did not vouch for.
import type { Metadata } from '../../core/content.ts';
import { AccessDenied, type GatewayAuthenticator } from './authenticator.ts';
import { callerId, principalCallerId, tokenCallerId } from './caller-id.ts';
import { declareSchemes } from './scheme.ts';

export function iamAuthenticator(): GatewayAuthenticator {
  const scheme = 'AWS4-HMAC-SHA256';
  const description = 'Sign each request with AWS Signature Version 4, for the service execute-api.';
  return {
    ...declareSchemes({ sigv4: { httpAuthSecurityScheme: { scheme, description } } }),
    async authenticate(_request, { userArn, accountId, cognitoIdentityId } = {}) {
      if (!userArn) throw new AccessDenied(401, description, scheme);
      // All users of a Cognito identity pool share its role.
      const id = cognitoIdentityId ? callerId('identity', cognitoIdentityId) : principalCallerId(userArn);
      return { id, claims: { userArn, ...(accountId && { accountId }) } };
    },
  };
}

export function mutualTlsAuthenticator(): GatewayAuthenticator {
  const description = 'Connect with a client certificate.';
  return {
    ...declareSchemes({ mutualTls: { mtlsSecurityScheme: { description } } }),
    async authenticate(_request, { clientCertificate } = {}) {
      if (!clientCertificate) throw new AccessDenied(401, description);
      const { issuerDN, subjectDN, serialNumber } = clientCertificate;
      if (!subjectDN) throw new AccessDenied(403, 'The client certificate names no subject.');
      // The serial number is left out, so that a renewed certificate is the same caller.
      return { id: callerId('mtls', issuerDN, subjectDN), claims: { issuerDN, subjectDN, serialNumber } };
    },
  };
}

/** The caller is a Lambda authorizer's `principalId`, or the subject that a Cognito authorizer found. */
export function authorizerAuthenticator(securityScheme: Metadata, scopes?: string[]): GatewayAuthenticator {
  return {
    ...declareSchemes({ authorizer: securityScheme }, scopes),
    async authenticate(_request, { authorizer = {} } = {}) {
      const { principalId, integrationLatency: _, ...context } = authorizer as Metadata;
      if (typeof principalId === 'string' && principalId)
        return { id: callerId('authorizer', principalId), claims: context };
      const claims = (context.claims ?? {}) as Metadata;
      if (typeof claims.iss === 'string' && typeof claims.sub === 'string')
        return { id: tokenCallerId(claims.iss, claims.sub), claims };
      throw new AccessDenied(401, 'The authorizer named no caller.');
    },
  };
}
