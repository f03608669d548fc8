export type { AgentToolOptions } from '../agent/tools/agent-tool.ts';
export type { Artifact, Content, Part } from '../core/content.ts';
export type { AgentEvent, AgentResult, InvokeOptions } from '../core/contracts/invokable.ts';
export type { TaskState } from '../core/task-state.ts';
export { A2AAgent } from './a2a-agent.ts';
export { A2AClientError, type A2AClientErrorCode } from './errors.ts';
export type { A2AAgentOptions, AgentCard, ClientAuth, RemoteTask, TaskFilter, TaskPage } from './options.ts';
