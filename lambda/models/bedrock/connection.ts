import {
  ApplyGuardrailCommand,
  type ApplyGuardrailRequest,
  type ApplyGuardrailResponse,
  BedrockRuntimeClient,
  ConverseStreamCommand,
  type ConverseStreamOutput,
  type ConverseStreamRequest,
} from '@aws-sdk/client-bedrock-runtime';
import { trace } from '@opentelemetry/api';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import type { BedrockOptions } from './options.ts';

const DEFAULT_REGION = 'us-west-2';
const CONNECT_TIMEOUT_MS = 10_000;
/** Claude sends nothing while it writes one value of a tool's input, which can be a whole file. */
const DEFAULT_IDLE_SECONDS = 300;

export interface Connection {
  readonly region: string;
  converse(
    request: ConverseStreamRequest,
    signal: AbortSignal,
  ): Promise<AsyncIterable<ConverseStreamOutput> | undefined>;
  applyGuardrail(request: ApplyGuardrailRequest, signal: AbortSignal): Promise<ApplyGuardrailResponse>;
}

const shared = new Map<string, Promise<Connection>>();

/** Models with the same settings share sockets and credentials, since a factory makes one for each context. */
export function connect(options: BedrockOptions): Promise<Connection> {
  if (options.credentials) return open(options);
  const { AWS_REGION, AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_BEDROCK_RUNTIME } = process.env;
  const endpoint = options.endpoint ?? AWS_ENDPOINT_URL_BEDROCK_RUNTIME ?? AWS_ENDPOINT_URL;
  const key = JSON.stringify([options.region ?? AWS_REGION, endpoint, options.idleSeconds]);
  const connection = shared.get(key) ?? open(options);
  shared.set(key, connection);
  return connection;
}

async function open({
  region: given,
  endpoint,
  credentials,
  idleSeconds = DEFAULT_IDLE_SECONDS,
}: BedrockOptions): Promise<Connection> {
  const region = given || process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || (await profileRegion());
  // Each call holds a socket for its whole reply, so the SDK's cap of 50 would queue turns.
  const agent = { maxSockets: Infinity };
  const client = new BedrockRuntimeClient({
    region,
    endpoint,
    credentials,
    // The agent loop retries, because it can also withdraw the text of a broken stream.
    maxAttempts: 1,
    // HTTP/1.1: the default HTTP/2 handler opens a session for every call and never times out.
    requestHandler: new NodeHttpHandler({
      connectionTimeout: CONNECT_TIMEOUT_MS,
      socketTimeout: idleSeconds * 1000,
      httpAgent: agent,
      httpsAgent: agent,
    }),
  });
  // Only the SDK knows which host its settings come to.
  client.middlewareStack.add(
    (next) => (args) => {
      const { hostname, port = 443 } = args.request as { hostname: string; port?: number };
      trace.getActiveSpan()?.setAttributes({ 'server.address': hostname, 'server.port': port });
      return next(args);
    },
    { step: 'build' },
  );
  return {
    region,
    applyGuardrail: (request, abortSignal) =>
      client.send(new ApplyGuardrailCommand(request), { abortSignal }),
    converse: async (request, abortSignal) =>
      (await client.send(new ConverseStreamCommand(request), { abortSignal })).stream,
  };
}

function profileRegion(): Promise<string> {
  return new BedrockRuntimeClient().config.region().catch(() => DEFAULT_REGION);
}
