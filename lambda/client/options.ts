import type { JSONWebKeySet } from 'jose';
import type { AwsCredentials } from '../core/contracts/aws-credentials.ts';
import type { AgentResult } from '../core/contracts/invokable.ts';
import type { TaskState } from '../core/task-state.ts';

/** A function is called for each request, with `refresh` set when the server refused its last value. */
export type Secret = string | ((request: { refresh: boolean }) => string | Promise<string>);

export type ClientAuth =
  | { type: 'apiKey'; key: Secret; /** @default 'x-api-key' */ header?: string }
  | { type: 'bearer'; token: Secret }
  | {
      type: 'oauth';
      tokenUrl: string;
      clientId: string;
      clientSecret: Secret;
      /** For Entra ID, the one scope `<application ID URI>/.default`. */
      scopes?: string[];
      /** The API that the token is for, as Auth0 asks for it. */
      audience?: string;
      /** The same, as RFC 8707 and Entra ID's v1.0 endpoint ask for it. */
      resource?: string;
    }
  | {
      type: 'iam';
      /** @default the region in the host's name, else AWS_REGION */
      region?: string;
      /** @default 'bedrock-agentcore' or 'lambda' for those services' hosts, else 'execute-api' */
      service?: string;
      /** @default the AWS SDK's default chain */
      credentials?: AwsCredentials | (() => Promise<AwsCredentials>);
    };

export interface A2AAgentOptions {
  /** The agent's base URL, or the URL of its card. */
  endpoint: string;
  /** @default the card's, once it has been fetched; until then the endpoint's host */
  name?: string;
  /** @default the card's, once it has been fetched */
  description?: string;
  /** Seconds for one call, with its retries and reconnections. At most 86,400. @default 300 */
  timeout?: number;
  auth?: ClientAuth;
  /** Makes every request. It is taken to hold credentials, so it is only used for trusted origins. */
  fetch?: typeof fetch;
  /** Origins besides the endpoint's that may receive credentials, when the card or a redirect names them. */
  trustedOrigins?: string[];
  /** Refuses a card that none of these keys signed: a JSON Web Key Set, or its URL. */
  cardKeys?: JSONWebKeySet | string;
}

/** An agent card, as the server sent it. */
export interface AgentCard {
  name: string;
  description?: string;
  version?: string;
  skills?: { id: string; name: string; description: string }[];
  [field: string]: unknown;
}

/** A task as it stands, which may be unfinished. */
export interface RemoteTask extends Omit<AgentResult, 'state'> {
  taskId: string;
  state: TaskState;
  /** When its status last changed, in RFC 3339. */
  updatedAt?: string;
}

export interface TaskFilter {
  contextId?: string;
  state?: TaskState;
  /** From 1 to 100. */
  pageSize?: number;
  pageToken?: string;
}

export interface TaskPage {
  /** Newest first, without their artifacts. */
  tasks: RemoteTask[];
  /** Absent on the last page. */
  nextPageToken?: string;
  totalSize: number;
}
