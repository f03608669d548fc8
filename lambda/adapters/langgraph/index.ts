export type { AdapterOptions } from '../shared/options.ts';
export {
  fromLangGraph,
  type LangGraphAgent,
  type LangGraphConfig,
  type LangGraphOptions,
  type LangGraphScope,
} from './from-langgraph.ts';
