import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { listen } from '../loopback.ts';
import {
  applyGuardrail,
  applyGuardrailProblems,
  guardConversation,
  type Guardrail,
} from './bedrock-guardrail.ts';
import { fromModel } from './bedrock-request.ts';
import { bedrockRefusals } from './bedrock-rules.ts';
import { messageWriter, type Step } from './bedrock-stream.ts';
import { EVENT_STREAM, frame } from './event-stream.ts';
import { embed } from './titan-embeddings.ts';

export type { Step };

/** Such as `{ status: 429, error: 'ThrottlingException' }`. */
export interface HttpError {
  status: number;
  error: string;
  message?: string;
}

/** What a model that needs its data retained answers in an account that has not agreed. */
export const DATA_RETENTION_ERROR: HttpError = {
  status: 400,
  error: 'ValidationException',
  message: fromModel("data retention mode 'default' is not available for this model"),
};

export type Reply = Step | Step[] | HttpError;

export interface ModelCall {
  /** The wire request, with `modelId` added. Bytes are base64. */
  request: any;
  headers: IncomingMessage['headers'];
  /** The text blocks of the last message, after any masking by the guardrail. */
  text: string;
  /** The tool results in the last message, each with its content as `text`. */
  toolResults: { toolUseId: string; status?: string; content: any[]; text: string }[];
  /** Why Bedrock would answer 400. The script never sees such a call. */
  refusals: string[];
  /** Whether the client left before the reply ended. */
  aborted: boolean;
  startedAt: number;
  endedAt?: number;
}

export type Script = (request: any, call: ModelCall) => Reply | Promise<Reply>;

export interface BedrockMock {
  url: string;
  /** May be replaced at any time, as may the next three. */
  script: Script;
  contextWindow?: number;
  /** Judges the text of ApplyGuardrail, and of ConverseStream calls that name a guardrail. Passes all at first. */
  guardrail: Guardrail;
  /** Fails ApplyGuardrail while it is set. */
  guardrailError?: HttpError;
  /** The body of every ApplyGuardrail call, with `guardrailIdentifier` and `guardrailVersion` added. */
  guardrailCalls: any[];
  /** Every ConverseStream call, in order of arrival. */
  calls: ModelCall[];
  /** The body of every InvokeModel call, with `modelId` added. */
  embeddings: any[];
  close(): Promise<void>;
}

/** A script that gives these replies in turn, and then repeats the last. */
export function inOrder(...replies: Reply[]): Script {
  return () => (replies.length > 1 ? replies.shift()! : replies[0]);
}

/** Bedrock Runtime over HTTP/1.1: ConverseStream, ApplyGuardrail, and InvokeModel for Titan embeddings. */
export async function startBedrockMock(
  script: Script = (_, { text }) => `You said: ${text}`,
  { contextWindow }: { contextWindow?: number } = {},
): Promise<BedrockMock> {
  const listener = await listen(async (incoming, response) => {
    const [, id = '', operation] = /^\/model\/([^/]+)\/([\w-]+)$/.exec(incoming.url!) ?? [];
    const modelId = decodeURIComponent(id);
    const body = JSON.parse((await buffer(incoming)).toString() || '{}');
    const guardrailPath = /^\/guardrail\/([^/]+)\/version\/([^/]+)\/apply$/.exec(incoming.url!);
    if (guardrailPath) {
      const [, guardrailIdentifier, guardrailVersion] = guardrailPath.map(decodeURIComponent);
      return guard(mock, { guardrailIdentifier, guardrailVersion, ...body }, response);
    }
    if (operation === 'converse-stream') return converse(mock, { modelId, ...body }, incoming, response);
    if (operation !== 'invoke') return refuse(response, { status: 404, error: 'UnknownOperationException' });

    mock.embeddings.push({ modelId, ...body });
    const { reply, refusal } =
      modelId === 'amazon.titan-embed-text-v2:0'
        ? embed(body)
        : { reply: undefined, refusal: 'The provided model identifier is invalid.' };
    if (refusal) return refuse(response, { status: 400, error: 'ValidationException', message: refusal });
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
  });
  const mock: BedrockMock = {
    ...listener,
    script,
    contextWindow,
    guardrail: () => undefined,
    guardrailCalls: [],
    calls: [],
    embeddings: [],
  };
  return mock;
}

const textOf = (blocks: any[] = []) =>
  blocks.flatMap((block) => block.text ?? ('json' in block ? JSON.stringify(block.json) : [])).join('\n');

function refuse(response: ServerResponse, { status, error, message = error }: HttpError) {
  response
    .writeHead(status, { 'content-type': 'application/json', 'x-amzn-errortype': error })
    .end(JSON.stringify({ message }));
}

function guard(mock: BedrockMock, request: any, response: ServerResponse) {
  mock.guardrailCalls.push(request);
  const [message] = applyGuardrailProblems(request);
  if (message) return refuse(response, { status: 400, error: 'ValidationException', message });
  if (mock.guardrailError) return refuse(response, mock.guardrailError);
  response
    .writeHead(200, { 'content-type': 'application/json' })
    .end(JSON.stringify(applyGuardrail(mock.guardrail, request)));
}

async function converse(
  mock: BedrockMock,
  request: any,
  { headers }: IncomingMessage,
  response: ServerResponse,
) {
  const last: any[] = request.messages?.at(-1)?.content ?? [];
  const call: ModelCall = {
    request,
    headers,
    text: textOf(last),
    toolResults: last
      .flatMap((block) => block.toolResult ?? [])
      .map((result) => ({ ...result, text: textOf(result.content) })),
    refusals: bedrockRefusals(request, {
      contextWindow: mock.contextWindow,
      checksAuthor: true,
    }),
    aborted: false,
    startedAt: Date.now(),
  };
  mock.calls.push(call);
  let dropped = false;
  const closed = new Promise<void>((resolve) =>
    response.on('close', () => {
      call.aborted = !response.writableEnded && !dropped;
      call.endedAt = Date.now();
      resolve();
    }),
  );
  if (call.refusals.length > 0) {
    return refuse(response, { status: 400, error: 'ValidationException', message: call.refusals[0] });
  }
  const guarded = request.guardrailConfig ? guardConversation(mock.guardrail, request) : undefined;
  if (guarded) call.text = textOf(last.map((block) => ({ text: block.text && guarded.mask(block.text) })));
  const reply = guarded?.insteadOfModel ?? (await mock.script(request, call));
  if (typeof reply === 'object' && 'status' in reply) return refuse(response, reply);
  const steps = guarded?.insteadOfModel ?? guarded?.filter([reply].flat()) ?? [reply].flat();

  response.writeHead(200, { 'content-type': EVENT_STREAM, 'x-amzn-requestid': randomUUID() });
  const message = messageWriter(
    (name, payload) => response.write(frame('event', name, payload)),
    request,
    steps,
  );
  for (const step of steps) {
    if (call.aborted) return;
    if (typeof step === 'string') message.add(step);
    else if ('delayMs' in step) await Promise.race([closed, sleep(step.delayMs, undefined, { ref: false })]);
    else if ('until' in step) await Promise.race([closed, step.until]);
    else if ('hang' in step) await closed;
    else if ('streamError' in step) {
      return response.end(
        frame('exception', step.streamError, { message: step.message ?? step.streamError }),
      );
    } else if ('end' in step) {
      dropped = true;
      return step.end === 'clean' ? response.end() : response.socket?.end();
    } else message.add(step);
  }
  message.finish();
  response.end();
}
