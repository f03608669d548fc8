export {
  bedrock,
  type BedrockCredentials,
  type BedrockGuardrail,
  type BedrockOptions,
} from './models/bedrock/bedrock-model.ts';
export { type Agent, defineAgent } from './agent/define-agent.ts';
export {
  type MediaBlock,
  type Model,
  ModelError,
  type ModelErrorKind,
  type ModelEvent,
  type ModelMessage,
  type ModelReply,
  type ModelRequest,
  type ReasoningBlock,
  type ReplyBlock,
  type StopReason,
  type TextBlock,
  type ToolCallBlock,
  type ToolResultBlock,
  type ToolSpec,
  type Usage,
} from './core/contracts/model.ts';
export { type ContextPool, createContextPool, type PooledInstance } from './agent/pool.ts';
export type {
  AgentContext,
  ApprovalRule,
  DownstreamAgent,
  Schema,
  Tool,
  ToolScope,
  ToolSet,
} from './core/contracts/tool.ts';
export { tool } from './core/tools/define-tool.ts';
export { isSuspension } from './core/errors.ts';
export { currentTurn } from './turn/current-turn.ts';
export { fileSessionStore } from './stores/embedded/file-session-store.ts';
export { s3SessionStore, type S3SessionStoreOptions } from './stores/aws/s3-session-store.ts';
export { GraphBuilder, type GraphOptions } from './agent/graph-builder.ts';
export { flushTelemetry, startTelemetry } from './telemetry/lifecycle.ts';
export { type A2AApp, createA2AApp } from './hosts/node/app.ts';
export { type RunningServer, serve } from './hosts/node/serve.ts';
export { anyAuthenticator } from './http/auth/any-of.ts';
export { apiKeyAuthenticator, type ApiKeys } from './http/auth/api-key.ts';
export { jwtAuthenticator } from './http/auth/jwt.ts';
export { openAuthenticator } from './http/auth/open.ts';
export { AccessDenied, type Authenticator } from './http/auth/authenticator.ts';

export type { AgentOptions, CardOptions, Extension, Skill } from './agent/options.ts';
export type { AgentToolOptions } from './agent/tools/agent-tool.ts';
export type { Artifact, Content, Json, Metadata, Part } from './core/content.ts';
export type { AccessOptions, CallerLimit, CallerRule, PerCallerLimits } from './core/contracts/access.ts';
export type { AwsCredentials } from './core/contracts/aws-credentials.ts';
export type { Endpoint } from './core/contracts/endpoint.ts';
export type {
  AgentAccess,
  CallToolOptions,
  HistoryOptions,
  ToolOutcome,
  ToolResult,
} from './core/contracts/agent-access.ts';
export type {
  Awaitable,
  Behavior,
  HistorySettings,
  Hooks,
  Limits,
  ToolCall,
} from './core/contracts/behavior.ts';
export type {
  AgentEvent,
  AgentResult,
  EndedToolCall,
  Invokable,
  InvokeOptions,
} from './core/contracts/invokable.ts';
export type { SessionStore, StoredObject } from './core/contracts/session-store.ts';
export type {
  Answer,
  ApprovalDecision,
  ApproveOptions,
  Callback,
  CallbackOptions,
  DurableSteps,
  SleepOptions,
  StepContext,
  StepOptions,
  WaitOptions,
} from './core/contracts/steps.ts';
export type {
  ArtifactUpdate,
  Caller,
  CallerMessage,
  EndUser,
  ReferencedTask,
  SavedValues,
  Turn,
} from './core/contracts/turn.ts';
export type { Workspace, WorkspaceEntry, Workspaces } from './core/contracts/workspace.ts';
export type { CallerName, TaskEvent } from './core/contracts/task-event.ts';
export type { ResultState, TaskState } from './core/task-state.ts';
export type {
  PushConfig,
  SendResponse,
  StreamResponse,
  WireArtifact,
  WireArtifactUpdate,
  WireMessage,
  WirePart,
  WireState,
  WireStatus,
  WireStatusUpdate,
  WireTask,
} from './core/wire.ts';
export type { NodeResult } from './executors/graph/node-record.ts';
export type { EdgeCondition } from './executors/graph/schedule-nodes.ts';
export type { NodeListener } from './hosts/node/listen.ts';
export type { A2AAppOptions, ServeOptions } from './hosts/node/options.ts';
export type { JwtOptions, OAuthFlows } from './http/auth/jwt-options.ts';
export type { CardSigner, SigningKey } from './http/card/signing.ts';
export type { CorsOptions } from './http/cors.ts';
export type { OutboundPolicy } from './outbound/outbound.ts';
export type { AwsStores } from './stores/aws/aws-stores.ts';
export type {
  Backend,
  CounterChange,
  FileStore,
  PushSender,
  PushStore,
  SummaryCursor,
  SummaryFilter,
  TaskLogRecord,
  TaskStore,
  TaskSummary,
  VersionedRecord,
  WakeUpQueue,
} from './tasks/ports.ts';
