import type { Metadata } from '../../core/content.ts';
import type { Caller } from '../../core/contracts/turn.ts';

/** Decides who is calling, and says on the card how to call, so that the two cannot disagree. */
export interface Authenticator {
  /** The card's fields, as ProtoJSON. */
  readonly securitySchemes: Metadata;
  readonly securityRequirements: { schemes: Record<string, { list: string[] }> }[];
  /** Rejects with `AccessDenied` to refuse a caller. Any other error gives them a 500. */
  authenticate(request: Request): Promise<Caller>;
}

/** On Lambda, an authenticator may also read what API Gateway found. */
export interface GatewayAuthenticator extends Authenticator {
  authenticate(request: Request, gateway?: GatewayIdentity): Promise<Caller>;
}

/** What API Gateway established about a request. It never comes from the request's own headers. */
export interface GatewayIdentity {
  userArn?: string;
  accountId?: string;
  cognitoIdentityId?: string;
  clientCertificate?: { subjectDN: string; issuerDN: string; serialNumber: string };
  authorizer?: Record<string, unknown>;
}

export class AccessDenied extends Error {
  override readonly name = 'AccessDenied';
  readonly status: 401 | 403;
  /** For the WWW-Authenticate header. */
  readonly challenge: string | undefined;

  constructor(status: 401 | 403, message: string, challenge?: string) {
    super(message);
    this.status = status;
    this.challenge = challenge;
  }
}
