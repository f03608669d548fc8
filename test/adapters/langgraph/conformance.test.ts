import { describeAdapter } from '../support/conformance.ts';
import langGraph from '../support/langgraph.ts';

describeAdapter('fromLangGraph', langGraph);
