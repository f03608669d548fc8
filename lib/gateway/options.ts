import type * as apigateway from 'aws-cdk-lib/aws-apigateway';
import type * as acm from 'aws-cdk-lib/aws-certificatemanager';
import type * as route53 from 'aws-cdk-lib/aws-route53';

/** A host name of your own for the agent. */
export interface AgentDomainOptions {
  /**
   * Such as `agent.example.com`.
   *
   * On a deployed stack, changing it replaces the domain, and the old address stops at once. See
   * docs/operations.md#the-address.
   */
  readonly domainName: string;
  /** It must be in the stack's region. */
  readonly certificate: acm.ICertificate;
  /**
   * Gets an alias record for the name.
   *
   * On a deployed stack, adding it fails the deployment if the zone has a record of that name, and changing or
   * removing it deletes the record. See docs/operations.md#the-address.
   * @default you point the name at `domainName.domainNameAliasDomainName`
   */
  readonly hostedZone?: route53.IHostedZone;
  /** The TLS versions that the domain accepts. @default SecurityPolicy.TLS_1_2, which accepts TLS 1.3 and 1.2 */
  readonly securityPolicy?: apigateway.SecurityPolicy;
}

/** API Gateway's limits on the stage. Requests beyond them get status 429. */
export interface AgentThrottleOptions {
  /** Requests a second, over all callers. */
  readonly rateLimit: number;
  /** How many requests may arrive at once. */
  readonly burstLimit: number;
}

/** Which web pages may call the agent. */
export interface AgentCorsOptions {
  /** Such as `https://app.example.com`, or `*`. */
  readonly allowOrigins: string[];
}

/** The props of `A2AServer` that decide its address, and what stands in front of it. */
export interface AgentGatewayOptions {
  /**
   * Serves the agent, and so its card, at the root of your own host name.
   *
   * On a deployed stack, changing or removing it ends the old address at once. See docs/operations.md#the-address.
   * @default the execute-api address
   */
  readonly domain?: AgentDomainOptions;
  /**
   * The address on the card, when a proxy stands in front.
   *
   * On a deployed stack, changing it sends callers to the new address at once, so that must already work. See
   * docs/operations.md#the-address.
   * @default the address that the request came to
   */
  readonly publicUrl?: string;
  /**
   * A regional or private API in the same stack. Its stage, domain and firewall stay yours.
   *
   * On a deployed stack, another API changes the address, and the old one stops at once. See
   * docs/operations.md#the-address.
   * @default a new one
   */
  readonly restApi?: apigateway.IRestApi;
  /**
   * The agent's path within the API, such as `agents/billing`.
   *
   * On a deployed stack, changing it changes the address, and the old one stops. See
   * docs/operations.md#the-address.
   * @default the root
   */
  readonly basePath?: string;
  /** Limits the requests of all callers together. @default 100 requests a second, in bursts of 200 */
  readonly throttle?: AgentThrottleOptions;
  /**
   * The ARN of a regional AWS WAF web ACL.
   *
   * On a deployed stack, another ARN replaces the association, and deleting the old one can leave the stage with
   * no web ACL. See docs/operations.md#the-firewall.
   * @default none
   */
  readonly webAclArn?: string;
  /**
   * Logs each request. The deployment fails unless API Gateway has its CloudWatch role in this account and region,
   * which a new account lacks: see docs/reference/constructs.md#access-logs.
   *
   * On a deployed stack, turning it off takes the log group out of the stack, and turning it on again makes an
   * empty one. See docs/operations.md#stores.
   * @default false
   */
  readonly accessLogs?: boolean;
  /** Lets pages on other origins call the agent. @default none may */
  readonly cors?: AgentCorsOptions;
}

export const basePathOf = ({ basePath = '' }: AgentGatewayOptions): string =>
  basePath.replace(/^\/|\/$/g, '');
