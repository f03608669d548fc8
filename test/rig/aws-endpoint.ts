import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Instance } from './lambda-instance.ts';
import { listen, type Listener } from './loopback.ts';
import { type AwsReply, type AwsRequest, errorReply, type Permission, type Service } from './service.ts';
import { credentialOf, hasValidSignature } from './signature.ts';

export interface AwsCall {
  /** The ARN of the caller's role. Undefined for a process that the rig did not start. */
  role?: string;
  instance?: Instance;
  /** Such as `dynamodb:PutItem`. */
  action: string;
  resource: string;
  /** All that IAM would check for this call. */
  permissions: Permission[];
  /** The parsed request, in the JSON protocols. */
  input?: any;
  status?: number;
  requestBytes: number;
  responseBytes: number;
  /** Epoch milliseconds, with fractions. */
  startedAt: number;
  endedAt?: number;
}

/** `unreachable` drops the connection before the call takes effect, and `lostReply` after. */
export type Fault = 'throttle' | 'unavailable' | 'unreachable' | 'lostReply';

/** Sees each call before the service does. It may wait, kill the caller, or name a fault. */
export type Interceptor = (call: AwsCall) => Fault | void | Promise<Fault | void>;

export interface AwsEndpoint extends Listener {
  /** By signing name, such as `dynamodb`. */
  services: Record<string, Service>;
  /** Who holds each access key. */
  identities: Map<string, { role: string; instance?: Instance }>;
  calls: AwsCall[];
  /** Notes a signed call that went to another address, such as a WebSocket's. */
  record(accessKeyId: string, permission: Permission): void;
  /** Returns a function that removes the interceptor. */
  intercept(interceptor: Interceptor): () => void;
}

export const now = (): number => performance.timeOrigin + performance.now();

/** The one address behind `AWS_ENDPOINT_URL`. It records each call and routes it by its signature's scope. */
export async function startAwsEndpoint(): Promise<AwsEndpoint> {
  const interceptors = new Set<Interceptor>();
  const listener = await listen(async (incoming, response) => {
    const startedAt = now();
    const url = new URL(incoming.url!, listener.url);
    const credential = credentialOf({ url, headers: incoming.headers });
    if (!credential) return send(response, errorReply('MissingAuthenticationToken', 'Not signed.', 403));
    const service = endpoint.services[credential.service];
    if (!service) return send(response, errorReply('NoStandIn', `The rig has no ${credential.service}.`));
    const request = await readRequest(incoming, response, url, credential.region);
    // The SDK signs everything else, but a presigned URL passes through other hands.
    if (url.searchParams.has('X-Amz-Signature') && !hasValidSignature(request)) {
      return send(response, errorReply('SignatureDoesNotMatch', 'The URL was changed or has expired.', 403));
    }

    const permissions = service.permissions(request);
    const call: AwsCall = {
      ...endpoint.identities.get(credential.accessKeyId),
      action: permissions[0].action,
      resource: permissions[0].resource,
      permissions,
      input: request.input,
      requestBytes: request.body.length,
      responseBytes: 0,
      startedAt,
    };
    endpoint.calls.push(call);
    let fault: Fault | void = undefined;
    for (const interceptor of interceptors) fault ??= await interceptor(call);

    const reply = await answer(service, request, fault);
    call.status = reply?.status;
    call.permissions = service.permissions(request, call.status);
    if (reply && fault !== 'lostReply') await send(response, reply, (bytes) => (call.responseBytes += bytes));
    else response.destroy();
    if (reply?.body instanceof Readable) reply.body.destroy();
    call.endedAt = now();
  });

  const endpoint: AwsEndpoint = {
    ...listener,
    services: {},
    identities: new Map(),
    calls: [],
    record(accessKeyId, permission) {
      const measures = { requestBytes: 0, responseBytes: 0, startedAt: now(), endedAt: now() };
      endpoint.calls.push({
        ...endpoint.identities.get(accessKeyId),
        ...permission,
        permissions: [permission],
        ...measures,
      });
    },
    intercept(interceptor) {
      interceptors.add(interceptor);
      return () => void interceptors.delete(interceptor);
    },
  };
  return endpoint;
}

async function readRequest(incoming: IncomingMessage, response: ServerResponse, url: URL, region: string) {
  const { method = 'GET', headers } = incoming;
  const left = new AbortController();
  response.on('close', () => response.writableFinished || left.abort());
  const body = await buffer(incoming);
  const operation = String(headers['x-amz-target'] ?? '').replace(/.*\./, '');
  const input = operation ? JSON.parse(body.toString()) : undefined;
  return { method, url, headers, body, operation, input, region, signal: left.signal };
}

function answer(service: Service, request: AwsRequest, fault: Fault | void) {
  if (fault === 'unreachable') return undefined;
  if (fault === 'throttle') return service.throttled ?? errorReply('ThrottlingException', 'Rate exceeded');
  return fault === 'unavailable' ? { status: 503 } : service.answer(request);
}

async function send(
  response: ServerResponse,
  { status, headers, body = '' }: AwsReply,
  count = (_: number) => {},
) {
  response.writeHead(status, headers);
  if (body instanceof Readable) {
    body.on('data', (chunk) => count(chunk.length));
    // Either side may hang up, and the pipeline passes that on to the other.
    await pipeline(body, response).catch(() => {});
  } else {
    count(Buffer.byteLength(body));
    response.end(body);
  }
}
