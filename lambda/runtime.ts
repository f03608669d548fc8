export { type BedrockGuardrail, type BedrockOptions, bedrock } from './models/bedrock/bedrock-model.ts';
export type { Artifact, Content, Json, Part } from './core/content.ts';
export { type Agent, defineAgent } from './agent/define-agent.ts';
export type { AgentEvent, AgentResult, Invokable, InvokeOptions } from './core/contracts/invokable.ts';
export type { TaskState } from './core/task-state.ts';
export {
  type Model,
  ModelError,
  type ModelEvent,
  type ModelMessage,
  type ModelReply,
  type ModelRequest,
} from './core/contracts/model.ts';
export type { AgentOptions } from './agent/options.ts';
export type { Behavior, Hooks, Limits, ToolOutcome } from './core/contracts/behavior.ts';
export { type ContextPool, createContextPool } from './agent/pool.ts';
export type { SessionStore } from './core/contracts/session-store.ts';
export { type AgentContext, type Schema, type Tool, type ToolSet, tool } from './core/contracts/tool.ts';
export type { Caller, Turn } from './core/contracts/turn.ts';
export type { Workspace } from './core/contracts/workspace.ts';
export { fileSessionStore } from './stores/embedded/file-session-store.ts';
export type { AgentToolOptions } from './agent/tools/agent-tool.ts';
export { GraphBuilder, type GraphOptions } from './agent/graph-builder.ts';
export type { NodeResult } from './executors/graph/node-record.ts';
export { flushTelemetry, startTelemetry } from './telemetry/lifecycle.ts';
export { type A2AApp, createA2AApp } from './hosts/node/app.ts';
export type { A2AAppOptions, ServeOptions } from './hosts/node/options.ts';
export type { AwsStores } from './stores/aws/aws-stores.ts';
export { type RunningServer, serve } from './hosts/node/serve.ts';
export type { Backend, FileStore, PushSender, PushStore, TaskStore, WakeUpQueue } from './tasks/ports.ts';
export { anyAuthenticator } from './http/auth/any-of.ts';
export { apiKeyAuthenticator } from './http/auth/api-key.ts';
export { jwtAuthenticator } from './http/auth/jwt.ts';
export type { JwtOptions } from './http/auth/jwt-options.ts';
export { openAuthenticator } from './http/auth/open.ts';
export { AccessDenied, type Authenticator } from './http/auth/authenticator.ts';
