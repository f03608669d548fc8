export type { Json, Metadata } from '../lambda/core/content.ts';
export type { JwtOptions, OAuthFlows } from '../lambda/http/auth/jwt-options.ts';
export type { MetricName } from '../lambda/telemetry/metric-names.ts';
export { A2AServer } from './server/a2a-server.ts';
export {
  type AgentAddress,
  AgentCredential,
  type ApiKeyCredentialOptions,
  type IamCredentialOptions,
  type OAuthCredentialOptions,
  type SecretCredentialOptions,
  type TokenExchangeCredentialOptions,
} from './auth/agent-credential.ts';
export type { AgentAlarms } from './monitoring/alarms.ts';
export {
  AgentAuth,
  type ApiKeyAuthOptions,
  type CognitoAuthOptions,
  type CustomAuthOptions,
  type IamAuthOptions,
  type MutualTlsAuthOptions,
} from './auth/agent-auth.ts';
export type { AgentBundlingOptions } from './bundling/inputs/options.ts';
export { CardSigningKey } from './auth/card-signing-key.ts';
export { acknowledgeNagFindings } from './compliance/acknowledge.ts';
export type {
  AgentCorsOptions,
  AgentDomainOptions,
  AgentGatewayOptions,
  AgentThrottleOptions,
} from './gateway/options.ts';
export type { MigrationOptions } from './lifecycle/migration.ts';
export type { AgentRollout, AgentRolloutOptions } from './rollout/options.ts';
export type { LinuxSandboxOptions, LinuxSandboxVpc } from './sandbox/options.ts';
export type { A2AServerAttributes, A2AServerIamAttributes } from './server/server-attributes.ts';
export type { IA2AServer } from './server/server-interface.ts';
export type { A2AServerProps } from './server/server-props.ts';
export { AgentStorage, type AgentStorageProps } from './storage/agent-storage.ts';
export { AgentWorkspace } from './workspace/agent-workspace.ts';
export type { AgentWorkspaceProps } from './workspace/workspace-props.ts';
export type { AgentTarget, AgentTargetOptions } from './events/agent-target.ts';
