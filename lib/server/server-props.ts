import type { Duration, Size } from 'aws-cdk-lib';
import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as efs from 'aws-cdk-lib/aws-efs';
import type * as events from 'aws-cdk-lib/aws-events';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { AgentAuth } from '../auth/agent-auth.ts';
import type { AgentBundlingOptions } from '../bundling/inputs/options.ts';
import type { CardSigningKey } from '../auth/card-signing-key.ts';
import type { AgentGatewayOptions } from '../gateway/options.ts';
import type { MigrationOptions } from '../lifecycle/migration.ts';
import type { AgentRolloutOptions } from '../rollout/options.ts';
import type { LinuxSandboxOptions } from '../sandbox/options.ts';
import type { AgentStorageProps } from '../storage/agent-storage.ts';

/** The props of `A2AServer`. Only `entry` is required. */
export interface A2AServerProps extends AgentStorageProps, AgentGatewayOptions {
  /** The file whose default export is the agent: absolute, or relative to the folder that `cdk` runs in. */
  readonly entry: string;
  /**
   * Who may call.
   *
   * On a deployed stack, another scheme or issuer gives callers new ids, which cuts them off from their tasks, and
   * a generated key that is no longer listed is deleted. See docs/operations.md#callers-and-keys.
   * @default AgentAuth.apiKey(), which generates one key
   */
  readonly auth?: AgentAuth;
  /** The Bedrock models that the agent may call: model ids, inference profile ids or ARNs. @default Claude Sonnet 5.6 and 4.6 */
  readonly models?: string[];
  /** The ids or ARNs of the Bedrock guardrails that the agent applies. @default none */
  readonly guardrails?: string[];
  /**
   * Variables for the agent. They are visible in the template.
   *
   * On a deployed stack, changing A2A_SESSIONS_PREFIX here cuts off every conversation. See
   * docs/operations.md#stores.
   * @default none
   */
  readonly environment?: Record<string, string>;
  /** Variables read from Secrets Manager before the agent loads, and again every five minutes. @default none */
  readonly secrets?: Record<string, secretsmanager.ISecret>;
  /**
   * Each key signs the card, and is published for verifiers.
   *
   * On a deployed stack, renaming or removing a key breaks the verifiers that trust only that one. Add the new key
   * first. See docs/operations.md#callers-and-keys.
   * @default the card is not signed
   */
  readonly signingKeys?: CardSigningKey[];
  /** Sends the agent's spans to X-Ray. Turn on CloudWatch Transaction Search in the region first. @default false */
  readonly tracing?: boolean;

  /** Of the api and worker functions, in MB. @default 1024 */
  readonly memorySize?: number;
  /** Of one invocation, and so of one stream. A longer turn moves to the worker. @default Duration.minutes(15) */
  readonly timeout?: Duration;
  /** The most background turns and push deliveries at once, from 2 to 1,000. It reserves nothing. @default 100 */
  readonly workerConcurrency?: number;
  /** Reserves, and caps, the api function's concurrency. Each open stream takes one. @default unreserved */
  readonly apiConcurrency?: number;
  /**
   * The role of the api and worker functions. What they need is added to it.
   *
   * On a deployed stack, another role is another caller to the agents that this one calls with IAM, which cuts it
   * off from its tasks there. See docs/operations.md#callers-and-keys.
   * @default a new role
   */
  readonly role?: iam.IRole;
  /** Lambda layers for the api and worker functions. @default none */
  readonly layers?: lambda.ILayerVersion[];
  /** How the agent's code is bundled. @default minified, with no source map */
  readonly bundling?: AgentBundlingOptions;
  /**
   * Moves traffic to new code gradually with CodeDeploy, and back if an alarm fires. True gives the new code a tenth
   * of it for 15 minutes. See docs/reference/rollouts.md.
   * @default new code gets all traffic at once
   */
  readonly rollout?: boolean | AgentRolloutOptions;

  /**
   * False leaves out the VPC, the file system and their function, and so the tools that keep files.
   *
   * On a deployed stack, false cuts off every workspace, and true again makes an empty file system. See
   * docs/operations.md#stores.
   * @default true
   */
  readonly workspace?: boolean;
  /** The most that one context may store there. @default Size.mebibytes(512) */
  readonly workspaceQuota?: Size;
  /**
   * The workspace's VPC.
   *
   * On a deployed stack, changing it fails the deployment, because EFS refuses new mount targets beside the old
   * ones. Deploy the change with `migration.workspaceOffline` first. See docs/operations.md#the-network.
   * @default a new one with two isolated subnets
   */
  readonly vpc?: ec2.IVpc;
  /**
   * The workspace's subnets.
   *
   * On a deployed stack, changing it fails the deployment, because EFS refuses new mount targets beside the old
   * ones. Deploy the change with `migration.workspaceOffline` first. See docs/operations.md#the-network.
   * @default the VPC's isolated subnets, else its private ones
   */
  readonly vpcSubnets?: ec2.SubnetSelection;
  /**
   * Holds the workspaces, under `/a2a/<serverId>`.
   *
   * On a deployed stack, another file system cuts off every workspace, since nothing is copied. See
   * docs/operations.md#stores.
   * @default a new encrypted file system
   */
  readonly fileSystem?: efs.IFileSystem;
  /**
   * Puts the api and worker functions in these subnets of `vpc`, and invokes both daily so that Lambda keeps them
   * active. The subnets need a route to all that the agent calls: see docs/reference/constructs.md#in-your-vpc.
   * @default outside any VPC
   */
  readonly agentSubnets?: ec2.SubnetSelection;
  /**
   * The packages, size and network of the MicroVMs, for an agent that uses `linuxSandbox()`. See
   * docs/reference/constructs.md#the-linux-sandbox.
   * @default 2 GiB, with no network and no credentials
   */
  readonly linuxSandbox?: LinuxSandboxOptions;

  /**
   * Part of every stored key.
   *
   * On a deployed stack, any value but the present `server.serverId` cuts off every task, conversation and
   * workspace, and replaces the keys that `connect` made for this server. See
   * docs/operations.md#renaming-or-moving.
   * @default from the names of the stack and construct
   */
  readonly serverId?: string;
  /**
   * How long every log group keeps its events.
   *
   * On a deployed stack, lowering it deletes older log events. See docs/operations.md#retention.
   * @default logs.RetentionDays.ONE_MONTH
   */
  readonly logRetention?: logs.RetentionDays;
  /**
   * Whether the log groups use `encryptionKey`. Set it for an imported key, once its policy admits CloudWatch Logs:
   * see docs/reference/constructs.md#encrypted-logs.
   * @default true if the key is defined in this app, which then edits its policy
   */
  readonly encryptLogs?: boolean;
  /** Keeps data, keys and address through a rename, or a change of key, retention or network. @default none */
  readonly migration?: MigrationOptions;
  /** Gets each task's state changes, tool calls and approvals, with no content. @default none */
  readonly eventBus?: events.IEventBus;
  /** Creates a CloudWatch dashboard. @default false */
  readonly dashboard?: boolean;
  /** Told when an alarm fires. @default the alarms only change state */
  readonly alarmActions?: cloudwatch.IAlarmAction[];
}
