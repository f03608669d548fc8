export type { Json } from '../core/content.ts';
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
export type { SessionStore, StoredObject } from '../core/contracts/session-store.ts';
export {
  type RecordedRequest,
  type ScriptedCall,
  type ScriptedMessage,
  scriptedModel,
  type ScriptedModel,
  type ScriptedReply,
  type ScriptStep,
} from './scripted-model.ts';
export { checkSessionStore } from './session-store-contract.ts';
