// The part of a `turn` that gives users' code the conversation, the message and the tools.
import type { AgentAccess, HistoryOptions } from '../../core/contracts/agent-access.ts';
import type { ModelMessage } from '../../core/contracts/model.ts';
import { specOf, type Tool } from '../../core/contracts/tool.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { misuse, TurnEnded } from '../../core/errors.ts';
import { keyOf } from '../../core/keys.ts';
import { unknownOptionIn } from '../../core/known-options.ts';
import { mayBeIgnored } from '../../core/promises.ts';
import { hasFiles } from '../../models/attachments/to-model-content.ts';
import { mapBlocks, newestExchanges, repair, textBlock } from '../../models/history.ts';
import { loadMedia } from '../../models/load-media.ts';
import { summarize, summaryMessages } from '../../models/summary.ts';
import type { SavedMedia, SavedMessage } from '../../turn/session/session-data.ts';
import type { DurableCall } from '../../turn/steps/durable-call.ts';
import { callerContent, SECRET_ANSWER } from '../model-loop/exchange.ts';
import { callTool, checkToolCall } from './call-tool.ts';
import { transcriptOf } from './transcript.ts';

type Content = Awaited<ReturnType<AgentAccess['modelContent']>>;

async function history(call: DurableCall, options: HistoryOptions): Promise<ModelMessage[]> {
  const { maxTokens = Infinity } = options;
  const problem =
    unknownOptionIn('turn.history', options, { maxTokens: true }) ??
    (maxTokens >= 0 ? undefined : 'turn.history takes a number from 0 up as maxTokens.');
  if (problem) throw misuse(new TypeError(problem));
  const { run } = call;
  const { data } = run.session;
  const transcript = transcriptOf(call);
  if (transcript) transcript.isRead = true;
  await summarize(run);
  const origin = run.checkpoint.calls[0]?.origin ?? run.request.id;
  const earlier = run.instance.behavior.execute
    ? data.messages.filter((message) => message.origin !== origin)
    : data.messages.slice(0, run.checkpoint.firstMessage);
  // Reasoning is signed for one model, which need not be the one that reads this.
  const messages = mapBlocks<SavedMedia>(
    [...summaryMessages(data), ...newestExchanges(earlier, maxTokens)],
    (block) => (block.type === 'reasoning' ? [] : [block]),
  );
  if (messages.length === 0) return [];
  if (messages.at(-1)?.role === 'user')
    messages.push({ role: 'assistant', content: [textBlock('(no reply)')] });
  return loadMedia(run.session, repair(messages).slice(0, -1));
}

async function savedContent(call: DurableCall, turn: Turn): Promise<SavedMessage['content']> {
  const { run } = call;
  if (call.call.isSecret ?? (run.checkpoint.isSecret && call.origin === run.request.id))
    return [textBlock(SECRET_ANSWER)];
  if (!hasFiles(turn.parts) || !call.mayJournal()) return callerContent(run, turn.parts);
  // A rerun may come days later, when a file's URL no longer answers.
  const key = keyOf('content', call.origin);
  let content = await call.note<SavedMessage['content']>(key);
  if (!content) await call.keepNote(key, (content = await callerContent(run, turn.parts)));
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
    history: (options = {}) => busy(() => history(call, options)),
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
