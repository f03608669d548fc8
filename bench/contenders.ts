import { randomUUID } from 'node:crypto';
import { parseSseStream } from '@a2a-js/sdk';
import type { AwsCall } from '../test/rig/aws-endpoint.ts';
import { Caller, sendRequest, streamedAnswer } from '../test/rig/caller.ts';
import type { LambdaFunction } from '../test/rig/lambda-function.ts';
import type { Rig } from '../test/rig/rig.ts';
import { lastInvocation, now, storeWrites, type Writes } from './measure.ts';
import type { PeerName } from './peers.ts';

interface Answer {
  answer: string;
  /** From the request to the first event with text. */
  firstTextMs: number;
}

export interface TurnResult extends Writes, Answer {
  cpuMs: number;
  /** From the request to the end of the stream. */
  ms: number;
  /** Its calls to the stores and the model, sorted. */
  actions: string[];
}

export interface Contender {
  label: string;
  function: LambdaFunction;
  /** Streams one turn, by default in a new context. A peer's task store is counted only with `count`. */
  turn(options?: { count?: boolean; contextId?: string }): Promise<TurnResult>;
}

const QUESTION = 'Tell me a story.';

export function peerFunction(rig: Rig, name: PeerName): LambdaFunction {
  return rig.functions.find(({ resource }) => resource.path.split('/')[0] === name)!;
}

async function ask(caller: Caller, contextId?: string): Promise<Answer> {
  const startedAt = now();
  const stream = caller.stream(QUESTION, { contextId });
  await stream.until((event) => event.artifactUpdate ?? event.task?.artifacts?.length);
  const firstTextMs = now() - startedAt;
  const error = await stream.ended;
  if (error) throw error;
  return { answer: streamedAnswer(stream.events), firstTextMs };
}

/** Strands speaks A2A v0.3. */
async function askInV03(caller: Caller): Promise<Answer> {
  const startedAt = now();
  const { message } = sendRequest([{ kind: 'text', text: QUESTION }], { contextId: randomUUID() });
  const response = await caller.post('message/stream', {
    message: { ...message, kind: 'message', role: 'user' },
  });
  let [answer, firstTextMs] = ['', 0];
  for await (const { data } of parseSseStream(response)) {
    answer += JSON.parse(data).result.artifact?.parts[0].text ?? '';
    if (answer) firstTextMs ||= now() - startedAt;
  }
  return { answer, firstTextMs };
}

/** The API key is read again each minute, whatever the turns. */
const actionsOf = (calls: AwsCall[]): string[] =>
  calls.flatMap(({ action }) => (action.startsWith('secretsmanager') ? [] : action)).sort();

export function ours(rig: Rig): Contender {
  const server = rig.server();
  return {
    label: 'a2a-cdk',
    function: server.api,
    async turn({ contextId } = {}) {
      const [first, startedAt] = [rig.calls.length, now()];
      const answer = await ask(server.caller({ instance: 'one' }), contextId);
      const ms = now() - startedAt;
      const { cpuMs } = await lastInvocation(server.api);
      const calls = rig.calls.slice(first);
      return { ...answer, ms, cpuMs: cpuMs!, actions: actionsOf(calls), ...storeWrites(calls) };
    },
  };
}

function peer(rig: Rig, name: PeerName, label: string, talk = ask): Contender {
  const target = peerFunction(rig, name);
  const call = async (event: object) => {
    const { payload, failed } = await target.call(JSON.stringify(event), { instance: 'one' });
    if (failed)
      throw new Error(`${label} failed: ${payload}\n${rig.logs.map(({ line }) => line).join('\n')}`);
    return JSON.parse(payload);
  };
  return {
    label,
    function: target,
    async turn({ count } = {}) {
      const { url } = await call({ count });
      const [first, startedAt] = [rig.calls.length, now()];
      const [own, answer] = await Promise.all([call({ serve: true }), talk(new Caller(url))]);
      const ms = now() - startedAt;
      const { cpuMs } = await lastInvocation(target);
      const { writes, bytes } = storeWrites(rig.calls.slice(first));
      return {
        ...answer,
        ms,
        actions: actionsOf(rig.calls.slice(first)),
        cpuMs: cpuMs!,
        writes: writes + (own.writes ?? 0),
        bytes: bytes + (own.bytes ?? 0),
      };
    },
  };
}

export function contenders(rig: Rig): Record<'ours' | 'sdkCalls' | 'bare' | 'sdk' | 'strands', Contender> {
  const sdkCalls = peer(rig, 'sdk-calls', 'Its AWS calls alone');
  // On the same stores.
  Object.assign(sdkCalls.function.environment, rig.server().api.resource.properties.Environment.Variables);
  return {
    ours: ours(rig),
    sdkCalls,
    bare: peer(rig, 'bare', 'Bare loop'),
    sdk: peer(rig, 'sdk', 'Official SDK'),
    strands: peer(rig, 'strands', 'Strands', askInV03),
  };
}
