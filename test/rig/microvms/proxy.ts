import type { IncomingMessage, ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { GUEST_PORT } from '../../../lambda/workspace/linux/microvm/settings.ts';
import type { Fault } from '../aws-endpoint.ts';
import type { Vm } from './vm.ts';

/** One request to a VM's endpoint. */
export interface Exchange {
  vm: Vm;
  request: Buffer;
  /** Set once it is answered. */
  status?: number;
  reply?: Buffer;
}

export interface ProxySetting {
  now(): number;
  /** False when the region allows no more resumes this second. */
  mayResume(): boolean;
  before(exchange: Exchange): Promise<Fault | void>;
  after(exchange: Exchange): Promise<void>;
}

/** What AWS puts in front of a VM. A reply is passed on whole, not as a stream. */
export async function proxy(
  vm: Vm,
  setting: ProxySetting,
  incoming: IncomingMessage,
  response: ServerResponse,
) {
  const left = new AbortController();
  response.on('close', () => left.abort());
  const exchange: Exchange = { vm, request: await buffer(incoming) };
  const fault = await setting.before(exchange);
  if (fault === 'unreachable') return void response.destroy();
  const { status, headers, body } = await answer(exchange, setting, incoming, left.signal, fault);
  await setting.after(Object.assign(exchange, { status, reply: body }));
  if (fault === 'lostReply') response.destroy();
  else response.writeHead(status, headers).end(body);
}

const refuse = (status: number, message: string) => ({ status, headers: {}, body: Buffer.from(message) });

async function answer(
  { vm, request: body }: Exchange,
  setting: ProxySetting,
  { method, url, headers }: IncomingMessage,
  left: AbortSignal,
  fault: Fault | void,
) {
  vm.settle();
  const port = Number(headers['x-aws-proxy-port'] ?? GUEST_PORT);
  const token = vm.tokens.get(String(headers['x-aws-proxy-auth']));
  if (!Number.isInteger(port)) return refuse(400, 'Invalid port');
  if (!token || token.expiresAt <= setting.now()) return refuse(403, 'Forbidden');
  if (!token.ports.some(([from, to]) => from <= port && port <= to) || !vm.ingress.some(admitsHttp)) {
    return refuse(403, 'Access to port denied');
  }
  if (fault === 'throttle') return refuse(429, 'Too Many Requests');
  if (fault === 'unavailable') return refuse(502, 'Bad Gateway');
  if (vm.state === 'SUSPENDED' && vm.request.idlePolicy?.autoResumeEnabled && setting.mayResume())
    vm.resume();
  if (vm.state !== 'RUNNING') return refuse(502, 'Bad Gateway');

  vm.touch();
  try {
    const reply = await vm.machine.request({
      port,
      method: method!,
      path: url!,
      headers: { ...endToEnd(headers), 'content-length': body.length },
      body,
      signal: AbortSignal.any([left, vm.running.signal]),
    });
    const answered = {
      status: reply.statusCode!,
      headers: endToEnd(reply.headers),
      body: await buffer(reply),
    };
    vm.touch();
    return answered;
  } catch {
    return refuse(502, 'Bad Gateway');
  }
}

const admitsHttp = (connector: string) => /:(HTTP|ALL)_INGRESS$/.test(connector);

const endToEnd = (headers: IncomingMessage['headers']) =>
  Object.fromEntries(
    Object.entries(headers).filter(
      ([name]) => !/^(x-aws-proxy-.*|connection|keep-alive|transfer-encoding)$/.test(name),
    ),
  );
