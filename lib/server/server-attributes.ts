import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';

/** What `A2AServer.fromAttributes` is told of a server. Give only what you use. */
export interface A2AServerAttributes {
  /** The server's `url`, which its stack prints. One that is only known at deployment must end in a slash. */
  readonly url: string;
  /**
   * The routes of a server with `AgentAuth.iam()`. With them, `grantInvoke` works and `connect` signs its calls.
   * @default `grantInvoke` throws
   */
  readonly iam?: A2AServerIamAttributes;
  /**
   * The secret whose whole value is a key that the server accepts, for `connect` to present. Agents that present
   * one key are one caller there, and share their tasks.
   * @default `connect` needs `iam` or a credential
   */
  readonly apiKeySecret?: secretsmanager.ISecret;
  /** The server's `serverId`, which finds its metrics. @default `metric` throws */
  readonly serverId?: string;
  /**
   * The server's account. A caller from another one must also be allowed by the resource policy of the API or of
   * the secret, which an import cannot change.
   * @default this stack's
   */
  readonly account?: string;
  /** The server's region. @default the one in an `execute-api` address, else this stack's */
  readonly region?: string;
}

/** Where an imported server lies in API Gateway. */
export interface A2AServerIamAttributes {
  /** The server's `restApi.restApiId`. */
  readonly restApiId: string;
  /** The stage of that API. @default 'prod', as in an API that the server made */
  readonly stageName?: string;
  /** The server's `basePath`. @default the root, so a grant covers the whole stage */
  readonly basePath?: string;
}

export const DEFAULT_STAGE = 'prod';
