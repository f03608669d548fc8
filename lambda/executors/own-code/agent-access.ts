// The part of a `turn` that gives users' code the conversation, the message and the tools.
import type { AgentAccess } from '../../core/contracts/agent-access.ts';
import type { Tool } from '../../core/contracts/tool.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { TurnEnded } from '../../core/errors.ts';
import { keyOf } from '../../core/keys.ts';
import { mayBeIgnored } from '../../core/promises.ts';
import { specOf } from '../../core/tools/schemas.ts';
import { hasFiles } from '../../models/attachments/to-model-content.ts';
import { repair, textBlock } from '../../models/history.ts';
import { loadMedia } from '../../models/load-media.ts';
import type { SavedMessage } from '../../turn/session/session-data.ts';
import type { DurableCall } from '../../turn/steps/durable-call.ts';
import { callerContent, requestNotes, SECRET_ANSWER } from '../model-loop/exchange.ts';
import { saveContent } from '../model-loop/save-content.ts';
import { callTool, checkToolCall } from './call-tool.ts';
import { readHistory } from './read-history.ts';
import { transcriptOf } from './transcript.ts';

type Content = Awaited<ReturnType<AgentAccess['modelContent']>>;

async function savedContent(call: DurableCall, turn: Turn): Promise<SavedMessage['content']> {
  const { run } = call;
  const isLatest = call.origin === run.request.id;
  if (call.isSecret) return [textBlock(SECRET_ANSWER)];
  const isPlain = !hasFiles(turn.parts) && requestNotes(run).length === 0;
  if ((isLatest && isPlain) || !call.mayJournal()) return callerContent(run, turn.parts);
  // A rerun may come days later and with another request, when a file's URL no longer answers.
  const key = keyOf('content', call.origin);
  let content = await call.note<SavedMessage['content']>(key);
  content ??= await (isLatest ? callerContent(run, turn.parts) : saveContent(run, turn.parts, 'caller'));
  if (!isPlain && !(await call.note(key))) await call.keepNote(key, content);
  return content;
}

async function modelContent(call: DurableCall, turn: Turn): Promise<Content> {
  const content = await savedContent(call, turn).catch((error: unknown) => {
    throw error instanceof TurnEnded ? call.activity.haltWith(error) : error;
  });
  transcriptOf(call)?.setMessage(content);
  const [message] = await loadMedia(call.run.session, repair([{ role: 'user', content }]));
  return message!.content as Content;
}

export function agentAccess(call: DurableCall, turn: () => Turn): AgentAccess {
  const { instance } = call.run;
  const busy = <Result>(work: () => Promise<Result>): Promise<Result> =>
    mayBeIgnored(() => call.activity.within(work));
  let loading: Promise<void> | undefined;
  // The model loop has loaded them already.
  const loadSets = async (): Promise<void> =>
    transcriptOf(call) && (loading ??= instance.loadToolSets(turn()));
  const listed = (name: string): Tool | undefined => instance.tools.find((tool) => tool.name === name);

  return {
    history: (options = {}) => busy(() => readHistory(call, options)),
    modelContent: () => busy(() => modelContent(call, turn())),
    listTools: () => busy(() => loadSets().then(() => instance.tools.map(specOf))),
    callTool: (tool, input, options = {}) =>
      mayBeIgnored(async () => {
        checkToolCall(tool, options);
        const name = typeof tool === 'string' ? tool : tool.name;
        const find = async (): Promise<Tool | undefined> => {
          if (typeof tool !== 'string') return tool;
          if (!listed(name)) await loadSets();
          return listed(name);
        };
        return callTool(call, { ...options, name, input, find });
      }),
  };
}
