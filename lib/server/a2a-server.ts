import { Duration, Stack, Token } from 'aws-cdk-lib';
import type * as apigateway from 'aws-cdk-lib/aws-apigateway';
import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type * as sqs from 'aws-cdk-lib/aws-sqs';
import { DISABLE_ASSET_STAGING_CONTEXT } from 'aws-cdk-lib/cx-api';
import { Construct } from 'constructs';
import { isSecureUrl } from '../../lambda/http/auth/scheme.ts';
import { DEFAULT_MODEL_VARIABLE } from '../../lambda/models/bedrock/default-model.ts';
import type { MetricName } from '../../lambda/telemetry/metric-names.ts';
import { AgentAuth, schemeOf } from '../auth/agent-auth.ts';
import { type AgentAddress, AgentCredential } from '../auth/agent-credential.ts';
import { ApiKeys } from '../auth/api-keys.ts';
import { isOtherAccount } from '../auth/foreign-callers.ts';
import { roleCallerId } from '../auth/role-caller-id.ts';
import { authConfig, warnIfOpen } from '../auth/server-auth.ts';
import { acceptWildcards } from '../compliance/accepted.ts';
import { acceptStorage } from '../compliance/storage.ts';
import { type AgentTarget, type AgentTargetOptions, agentTarget } from '../events/agent-target.ts';
import { sendEventsTo } from '../events/event-bus.ts';
import { Gateway } from '../gateway/gateway.ts';
import { basePathOf } from '../gateway/options.ts';
import { CARD_PATH } from '../gateway/routes.ts';
import { keepFormerPath, lastingName } from '../lifecycle/former-path.ts';
import { createLogGroup } from '../lifecycle/log-group.ts';
import { DEFAULT_REMOVAL_POLICY } from '../lifecycle/retention.ts';
import { type AgentAlarms, createAlarms } from '../monitoring/alarms.ts';
import { createDashboard } from '../monitoring/dashboard.ts';
import { serverMetric } from '../monitoring/server-metrics.ts';
import { acceptRoutes, grantRoutes } from '../permissions/route-access.ts';
import type { AgentRollout } from '../rollout/options.ts';
import { Rollout } from '../rollout/rollout.ts';
import { LinuxSandbox } from '../sandbox/linux-sandbox.ts';
import { AgentStorage } from '../storage/agent-storage.ts';
import { AgentWorkspace } from '../workspace/agent-workspace.ts';
import { createAgentFunctions } from './agent-functions.ts';
import { allowModels } from './agent-models.ts';
import { allowAgentCalls } from './agent-permissions.ts';
import { checkedBundle } from './checked-bundle.ts';
import { environmentSizeProblems } from './environment-size.ts';
import { ImportedServer } from './imported-server.ts';
import { keepActive } from './keep-active.ts';
import { addOutputs } from './outputs.ts';
import { sandboxOptions } from './sandbox-options.ts';
import type { A2AServerAttributes } from './server-attributes.ts';
import type { IA2AServer } from './server-interface.ts';
import type { A2AServerProps } from './server-props.ts';
import { runtimeVariables } from './variables.ts';
import { WakeUpQueue } from './wake-up-queue.ts';

/**
 * An agent, served over A2A from API Gateway and Lambda. Granting to it grants to the agent's code.
 *
 * On a deployed stack, renaming or moving it replaces its stores, keys and address, and with a `domain` fails the
 * deployment, unless you set `migration.formerPath`. See docs/operations.md#renaming-or-moving.
 */
export class A2AServer extends Construct implements IA2AServer, iam.IGrantable, ec2.IConnectable {
  /** Refers to a server of another stack, app or account, to `connect` to it, grant access or read its metrics. */
  static fromAttributes(scope: Construct, id: string, attrs: A2AServerAttributes): IA2AServer {
    return new ImportedServer(scope, id, attrs);
  }

  /** The agent's address. It ends in a slash, without which clients miss the card. */
  readonly url: string;
  /** The address of its public card. */
  readonly cardUrl: string;
  /** Part of every stored key, and the `server` dimension of the metrics. */
  readonly serverId: string;
  /** The role of the api and worker functions. */
  readonly role: iam.IRole;
  /** The same role, so that `table.grantReadData(server)` works. */
  readonly grantPrincipal: iam.IPrincipal;
  /** Answers A2A requests. */
  readonly api: lambda.Function;
  /** Runs background turns and push deliveries. */
  readonly worker: lambda.Function;
  /** Of both functions, so that a task can be followed from one to the other. */
  readonly logGroup: logs.ILogGroup;
  /** The API that serves the agent, made here or given. */
  readonly restApi: apigateway.IRestApi;
  /** The custom domain, if `domain` is set. */
  readonly domainName: apigateway.DomainName | undefined;
  /** The table and the bucket. */
  readonly storage: AgentStorage;
  /** Each context's files, unless `workspace` is false. */
  readonly workspace: AgentWorkspace | undefined;
  /** Holds the worker's wake-ups. */
  readonly queue: sqs.IQueue;
  /** Holds the wake-ups that failed on every delivery. */
  readonly deadLetterQueue: sqs.IQueue;
  /** The KMS keys that sign the card, in the order given. */
  readonly signingKeys: kms.IKey[];
  /** The server's alarms. Give `alarmActions` to be told when one fires. */
  readonly alarms: AgentAlarms;
  /** The aliases that take the traffic, and the alarms that roll new code back, if `rollout` is set. */
  readonly rollout: AgentRollout | undefined;
  /** The CloudWatch dashboard, if `dashboard` is true. */
  readonly dashboard: cloudwatch.Dashboard | undefined;

  private readonly auth: AgentAuth;
  private readonly apiKeys: ApiKeys | undefined;
  private readonly gateway: Gateway;
  private readonly downstream = new Map<string, unknown>();
  private readonly variables: Record<string, string>;

  constructor(scope: Construct, id: string, props: A2AServerProps) {
    super(scope, id);
    const { auth = AgentAuth.apiKey(), timeout = Duration.minutes(15), encryptionKey } = props;
    const bundle = checkedBundle(this, props, auth);
    // The bundle affects only this stack's own role, workspace, sandbox and routes, so other stacks are the same without one.
    const tools = bundle?.tools ?? [];
    this.auth = auth;
    this.variables = { ...props.environment };
    // The former path is the server's alone. Its parts follow it.
    const { formerPath, ...migration } = props.migration ?? {};
    keepFormerPath(this, formerPath);
    this.serverId = props.serverId ?? lastingName(this, 64);
    this.role =
      props.role ??
      new iam.Role(this, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    this.grantPrincipal = this.role;

    this.storage = new AgentStorage(this, 'Storage', { ...props, migration });
    if (props.workspace !== false) {
      const sandbox = tools.some((tool) => tool.sandbox);
      this.workspace = new AgentWorkspace(this, 'Workspace', {
        ...props,
        migration,
        sandbox,
        quota: props.workspaceQuota,
        rootPath: `/a2a/${this.serverId}`,
      });
    }
    const linux = sandboxOptions(props, bundle);
    const linuxSandbox = linux && new LinuxSandbox(this, 'LinuxSandbox', linux, props);
    const wakeUps = new WakeUpQueue(this, 'WakeUps', { timeout, encryptionKey });
    this.queue = wakeUps.queue;
    this.deadLetterQueue = wakeUps.deadLetterQueue;

    this.logGroup = createLogGroup(this, 'Logs', props, this.role);
    const { role, logGroup } = this;
    const functions = createAgentFunctions(this, {
      ...props,
      bundleFolder: bundle?.folder,
      role,
      logGroup,
      timeout,
      versionDescription: linuxSandbox?.versionDescription,
    });
    // CDK has now copied the bundle into its output, unless it runs with --no-staging.
    if (!this.node.tryGetContext(DISABLE_ASSET_STAGING_CONTEXT)) bundle?.discard();
    this.api = functions.api;
    this.worker = functions.worker;
    wakeUps.feed(this.worker, props.workerConcurrency ?? 100);
    const rolloutOptions = props.rollout === true ? {} : props.rollout || undefined;
    const rollout = rolloutOptions && new Rollout(this, 'A2ARollout', functions, rolloutOptions);
    this.rollout = rollout;
    if (props.agentSubnets) keepActive(this, rollout ?? functions, basePathOf(props));

    this.gateway = new Gateway(this, 'Gateway', {
      ...props,
      auth,
      timeout,
      servesMcp: Boolean(bundle?.servesMcp),
    });
    this.gateway.routeTo(this.api, rollout?.api);
    this.restApi = this.gateway.restApi;
    this.domainName = this.gateway.domainName;
    this.url = this.gateway.url;
    this.cardUrl = this.url + CARD_PATH;

    const keyOptions = schemeOf(auth, 'apiKey');
    this.apiKeys = keyOptions && new ApiKeys(this, 'ApiKeys', { ...keyOptions, reader: this, encryptionKey });
    this.signingKeys = (props.signingKeys ?? []).map((key) =>
      key._bind(this, props.removalPolicy ?? DEFAULT_REMOVAL_POLICY),
    );
    warnIfOpen(this, auth);

    this.grantOwnResources();
    const { defaultModel, inUse: models } = allowModels(this, this.role, props);
    if (defaultModel) this.addEnvironment(DEFAULT_MODEL_VARIABLE, defaultModel);
    allowAgentCalls(this.role, props, tools);
    linuxSandbox?.allow(this.role, [this.api, this.worker]);
    this.configureRuntime(props, linuxSandbox?.variables);
    if (props.eventBus) sendEventsTo(props.eventBus, this);
    this.alarms = createAlarms(this, {
      timeout,
      actions: props.alarmActions,
      stageName: rollout && this.gateway.stageName,
    });
    rollout?.watch(this.alarms, Boolean(props.restApi));
    this.dashboard = props.dashboard ? createDashboard(this, this.alarms) : undefined;
    const [apiKey] = this.apiKeys?.secrets.values() ?? [];
    addOutputs(this, { url: this.url, cardUrl: this.cardUrl, auth, apiKey, models });
  }

  /** The network access of the api and worker functions. It needs `agentSubnets`. */
  get connections(): ec2.Connections {
    if (!this.api.isBoundToVpc)
      throw new Error(`${this.node.path} runs outside any VPC; set 'vpc' and 'agentSubnets'.`);
    return this.api.connections;
  }

  /** Sets a variable for the agent, in both functions. */
  addEnvironment(name: string, value: string): void {
    this.variables[name] = value;
    this.api.addEnvironment(name, value);
    this.worker.addEnvironment(name, value);
  }

  /** The secret whose value is a caller's API key. With no name, that of the caller `default`. */
  apiKeySecret(caller = 'default'): secretsmanager.ISecret {
    const secret = this.apiKeys?.secrets.get(caller);
    if (secret) return secret;
    throw new Error(
      `${this.node.path} has no API key for '${caller}'; list it in AgentAuth.apiKey({ callers }).`,
    );
  }

  /**
   * Allows execute-api:Invoke on this agent's routes. It needs `AgentAuth.iam()`. A role of another account is also
   * admitted by the API's resource policy.
   */
  grantInvoke(grantee: iam.IGrantable): iam.Grant {
    if (!schemeOf(this.auth, 'iam'))
      throw new Error(`grantInvoke() has no effect on ${this.node.path}; set its 'auth' to AgentAuth.iam().`);
    this.gateway.admit(grantee.grantPrincipal);
    return grantRoutes(grantee, this.gateway.routeArns);
  }

  /**
   * Lets this agent call another as `A2AAgent.connected(name)`. An `A2AServer` with API keys or IAM needs no
   * `credential`: this agent gets a key of its own there, or the permission, which also works across accounts.
   * Nor does one that was imported with `iam` or `apiKeySecret`.
   */
  connect(name: string, target: AgentAddress, credential?: AgentCredential): void {
    const refuse = (problem: string): never => {
      throw new Error(`${this.node.path} cannot connect '${name}': ${problem}`);
    };
    if (!/^[\w-]{1,64}$/.test(name)) refuse("a name is 1 to 64 letters, digits, '_' or '-'.");
    if (this.downstream.has(name)) refuse('the name is taken; choose another.');
    if (!Token.isUnresolved(target.url) && !isSecureUrl(target.url))
      refuse('pass an A2AServer, or { url } with an https:// URL.');
    // Not `instanceof`: the target may be imported, or come from another copy of this package.
    const presented =
      credential ??
      (target as Partial<Pick<A2AServer, '_credentialFor'>>)._credentialFor?.(this) ??
      refuse('say what to present, such as AgentCredential.oauth(...) or AgentCredential.none().');
    this.downstream.set(name, { url: target.url, auth: presented._bind(this) });
    this.addEnvironment('A2A_CONNECTIONS', JSON.stringify(Object.fromEntries(this.downstream)));
  }

  /**
   * The `caller.id` that this agent sees when `caller` calls it through `connect`. Pass it with `addEnvironment`, for
   * a rule such as `access.delegates`. With IAM, a caller in another stack needs a `role` with a fixed name.
   */
  callerIdOf(caller: A2AServer): string {
    if (this.apiKeys) return caller.serverId;
    if (schemeOf(this.auth, 'iam')) return roleCallerId(this, caller, caller.role);
    throw new Error(
      `callerIdOf() needs API keys or IAM on ${this.node.path}; with its 'auth', the id comes from the credential that you give connect().`,
    );
  }

  /** A target for an EventBridge rule or schedule. Each event or firing starts one task, as the named caller. */
  asTarget(options: AgentTargetOptions): AgentTarget {
    return agentTarget(this, options);
  }

  /** Any of the server's own metrics. Counts default to their sum, and times to p90, over five minutes. */
  metric(metricName: MetricName, options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return serverMetric(this, this.serverId, metricName, options);
  }

  /** Tasks that ended as COMPLETED. */
  metricCompletedTasks(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('TasksCompleted', options);
  }

  /** Tasks that ended as FAILED. */
  metricFailedTasks(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('TasksFailed', options);
  }

  /** Milliseconds until the first text of an answer. */
  metricTimeToFirstToken(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('TimeToFirstToken', options);
  }

  /** Tokens sent to the model. */
  metricInputTokens(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('InputTokens', options);
  }

  /** Tokens that the model wrote. */
  metricOutputTokens(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('OutputTokens', options);
  }

  /** Milliseconds that a turn waited for its context. */
  metricLockWait(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('LockWait', options);
  }

  /** Turns resumed after their runner was lost. */
  metricRecoveries(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('Recoveries', options);
  }

  /** Turns that found their context warm. */
  metricPoolHits(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('PoolHits', options);
  }

  /** Push notifications that were given up. */
  metricFailedPushes(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('PushesFailed', options);
  }

  /** Wake-ups that failed on every delivery. */
  metricDeadLetters(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.deadLetterQueue.metricApproximateNumberOfMessagesVisible(options);
  }

  /** @internal Admits a caller, and says what it presents. Other releases call it by this name. */
  _credentialFor(caller: A2AServer): AgentCredential | undefined {
    if (schemeOf(this.auth, 'none')) return AgentCredential.none();
    const { account } = Stack.of(caller);
    if (schemeOf(this.auth, 'iam')) {
      this.gateway.admit(caller.role, account);
      acceptRoutes(caller, this.gateway.routeArns);
      return AgentCredential.iam({ region: Stack.of(this).region, resourceArns: this.gateway.routeArns });
    }
    if (!this.apiKeys) return undefined;
    const name = caller.serverId;
    if (isOtherAccount(this, account) && !this.apiKeys.secrets.has(name)) {
      throw new Error(
        `${caller.node.path} cannot read a key that ${this.node.path} generates in another account; set the latter's 'auth' to AgentAuth.iam(), or give connect() a credential.`,
      );
    }
    const secret = this.apiKeys.secrets.get(name) ?? this.apiKeys.generate(name);
    this.configureAuth();
    return AgentCredential.apiKey({ secret });
  }

  private grantOwnResources(): void {
    this.storage.grantReadWrite(this);
    acceptWildcards(this, [acceptStorage(this.storage)], 'objects');
    this.workspace?.grantInvoke(this);
    for (const key of this.signingKeys) key.grant(this, 'kms:GetPublicKey', 'kms:Sign');
  }

  private configureRuntime(props: A2AServerProps, sandboxVariables?: Record<string, string>): void {
    const settings = runtimeVariables(this, props, this.gateway.fixedUrl, sandboxVariables);
    for (const [name, value] of Object.entries(settings)) if (value) this.addEnvironment(name, value);
    this.configureAuth();
    this.node.addValidation({ validate: () => environmentSizeProblems(this.variables) });
  }

  private configureAuth(): void {
    this.addEnvironment('A2A_AUTH', JSON.stringify(authConfig(this.auth, this.apiKeys)));
  }
}
