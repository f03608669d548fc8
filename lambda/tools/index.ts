export { type PythonInput, pythonRepl } from './python-repl.ts';
export { shell, type ShellInput } from './shell.ts';
export { linuxSandbox } from './linux-sandbox.ts';
export { browser, type BrowserOptions } from './browser.ts';
export { codeInterpreter, type CodeInterpreterOptions } from './code-interpreter.ts';
export {
  mcpClient,
  type McpClientOptions,
  type McpServerOptions,
  type McpStdioServerOptions,
  type McpStdioToolsOptions,
  mcpTools,
  type McpToolsOptions,
} from './mcp-client.ts';
export { mem0Memory, type Mem0MemoryOptions, type Memory, type MemoryStore } from './mem0-memory.ts';
export { useComputer } from './use-computer.ts';
export { graph } from './graph.ts';
export { workflow } from './workflow.ts';

export type { Artifact, Content, Json, Metadata, Part } from '../core/content.ts';
export type {
  MediaBlock,
  Model,
  ModelEvent,
  ModelMessage,
  ModelReply,
  ModelRequest,
  ReasoningBlock,
  ReplyBlock,
  StopReason,
  TextBlock,
  ToolCallBlock,
  ToolResultBlock,
  ToolSpec,
  Usage,
} from '../core/contracts/model.ts';
export type {
  AgentContext,
  ApprovalRule,
  DownstreamAgent,
  Schema,
  Tool,
  ToolScope,
  ToolSet,
} from '../core/contracts/tool.ts';
export type {
  ArtifactUpdate,
  Caller,
  CallerMessage,
  EndUser,
  ReferencedTask,
  SavedValues,
  Turn,
} from '../core/contracts/turn.ts';
export type { Workspace, WorkspaceEntry } from '../core/contracts/workspace.ts';
export type { ResultState, TaskState } from '../core/task-state.ts';
export type { OutboundPolicy } from '../outbound/outbound.ts';
export type { AgentCoreOptions } from './agentcore/client.ts';
export type { SubAgentToolOptions } from './plans/plan-tool.ts';
export type { LinuxSandbox, SandboxToolOptions } from './sandbox-tool.ts';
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
} from '../core/contracts/steps.ts';
export type {
  AgentAccess,
  CallToolOptions,
  HistoryOptions,
  ToolOutcome,
  ToolResult,
} from '../core/contracts/agent-access.ts';
