import type { WirePart, WireTask } from '../../../../lambda/core/wire.ts';
import type { Insights, OpenWait } from '../../replies.ts';
import type { TaskActions } from '../task-controls.ts';

/** Each action that returns a promise resolves once the server has answered, and never rejects. */
export interface ChatOptions extends TaskActions {
  agentName: string;
  /** The address on the card. */
  agentUrl: string;
  selectedId: string | undefined;
  insights: Map<string, Insights>;
  answer(task: WireTask, parts: WirePart[]): Promise<unknown>;
  skip(task: WireTask, sleep: OpenWait): Promise<unknown>;
  deliver(callback: OpenWait, body: string): Promise<unknown>;
}
