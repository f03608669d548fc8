import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { EVENT_STREAM, frame } from '../../rig/bedrock/event-stream.ts';
import { type AwsRequest, errorReply, jsonReply, type Service } from '../../rig/service.ts';
import { credentialOf, hasValidSignature } from '../../rig/signature.ts';
import { interpreterMachine } from './interpreter-machine.ts';
import { startRemoteChromium } from './remote-chromium.ts';

// Routes and headers are the SDK's; limits are from the API reference and the page of quotas.
const KINDS = {
  browsers: { noun: 'Browser', arn: 'browser', id: 'aws.browser.v1' },
  'code-interpreters': { noun: 'CodeInterpreter', arn: 'code-interpreter', id: 'aws.codeinterpreter.v1' },
};
const VERBS = {
  'PUT sessions/start': 'Start',
  'GET sessions/get': 'Get',
  'PUT sessions/stop': 'Stop',
  'POST tools/invoke': 'Invoke',
};

function routeOf({ method, url }: AwsRequest) {
  const [, collection, identifier, ...rest] = url.pathname.split('/');
  return { kind: KINDS[collection], identifier, verb: VERBS[`${method} ${rest.join('/')}`] };
}

const within = (value: number, min: number, max: number) => value >= min && value <= max;
const invalid = (message: string) => errorReply('ValidationException', message);
const missing = (what: string) => errorReply('ResourceNotFoundException', `${what} not found`, 404);

async function* stalled(signal: AbortSignal) {
  yield frame('event', 'result', { content: [], structuredContent: { stdout: 'started' } });
  await once(signal, 'abort');
}

/** AgentCore's Code Interpreter and Browser. Each browser session is a real Chromium. */
export async function startAgentCoreMock() {
  const sessions = new Map<string, any>();
  /** The access key of each accepted automation stream. */
  const streamKeys: string[] = [];

  const streams = createServer().on('upgrade', (incoming, socket) => {
    socket.on('error', () => {});
    const request = {
      method: 'GET',
      url: new URL(incoming.url!, origin),
      headers: incoming.headers,
      body: Buffer.alloc(0),
    };
    const session = sessions.get(request.url.pathname.split('/')[4]);
    const credential = credentialOf(request);
    const refuse = (status: string) => socket.end(`HTTP/1.1 ${status}\r\ncontent-length: 0\r\n\r\n`);
    if (
      credential?.service !== 'bedrock-agentcore' ||
      credential.region !== session?.region ||
      !hasValidSignature(request) ||
      mock.denyStreams
    ) {
      return refuse('403 Forbidden');
    }
    if (session.status !== 'READY') return refuse('404 Not Found');
    if (session.connected) return refuse('429 Too Many Requests');
    session.connected = true;
    streamKeys.push(credential.accessKeyId);
    const { host, port, pathname } = session.chromium.endpoint;
    const chromium = connect({ port: Number(port), host: '127.0.0.1', noDelay: true });
    const handshake = Object.entries(incoming.headers).filter(([name]) =>
      /^(upgrade|connection|sec-)/.test(name),
    );
    chromium.write(
      [`GET ${pathname} HTTP/1.1`, `host: ${host}`, ...handshake.map((pair) => pair.join(': ')), '\r\n'].join(
        '\r\n',
      ),
    );
    void pipeline(socket, chromium, socket)
      .catch(() => {})
      .finally(() => (session.connected = false));
  });
  await once(streams.listen(0, '127.0.0.1'), 'listening');
  const origin = `ws://127.0.0.1:${(streams.address() as AddressInfo).port}`;

  function describe({ kind, sessionId, status }) {
    const streamEndpoint = `${origin}/browser-streams/${kind.id}/sessions/${sessionId}/automation`;
    const particulars =
      kind === KINDS.browsers
        ? {
            browserIdentifier: kind.id,
            streams: { automationStream: { streamEndpoint, streamStatus: 'ENABLED' } },
          }
        : { codeInterpreterIdentifier: kind.id };
    return jsonReply({ sessionId, status, createdAt: new Date(), ...particulars });
  }

  async function start(kind, region: string, input) {
    const {
      name = 'unnamed',
      sessionTimeoutSeconds = 900,
      clientToken = '',
      viewPort = { width: 1456, height: 819 },
    } = input;
    if (!within(name.length, 1, 100) || !within(clientToken.length, 33, 256))
      return invalid('Bad name or clientToken');
    if (!within(sessionTimeoutSeconds, 1, 28_800)) return invalid('Bad sessionTimeoutSeconds');
    if (!within(viewPort.width, 800, 1920) || !within(viewPort.height, 600, 1080))
      return invalid('Bad viewPort');
    if (mock.noSessionsLeft) return errorReply('ServiceQuotaExceededException', 'Too many sessions', 402);
    const session = {
      kind,
      region,
      input,
      status: 'READY',
      sessionId: randomBytes(13).toString('hex').toUpperCase(),
      ...(kind === KINDS.browsers
        ? { chromium: await startRemoteChromium(viewPort) }
        : { machine: interpreterMachine(mock) }),
    };
    sessions.set(session.sessionId, session);
    return describe(session);
  }

  async function end(session) {
    session.status = 'TERMINATED';
    await (session.chromium ?? session.machine).close();
  }

  const service: Service = {
    permissions(request) {
      const { kind, identifier, verb } = routeOf(request);
      const action = `bedrock-agentcore:${verb}${kind.noun}${verb === 'Invoke' ? '' : 'Session'}`;
      return [
        { action, resource: `arn:aws:bedrock-agentcore:${request.region}:aws:${kind.arn}/${identifier}` },
      ];
    },
    async answer(request) {
      const { kind, identifier, verb } = routeOf(request);
      if (!verb) return errorReply('UnknownOperationException', 'No such operation', 404);
      if (identifier !== kind.id) return missing(identifier);
      const input = JSON.parse(request.body.toString() || '{}');
      if (verb === 'Start') return start(kind, request.region, input);

      const id = String(
        request.url.searchParams.get('sessionId') ?? request.headers['x-amzn-code-interpreter-session-id'],
      );
      if (!/^[0-9a-zA-Z]{1,40}$/.test(id)) return invalid('Bad sessionId');
      const session = sessions.get(id);
      if (session?.kind !== kind || session.region !== request.region) return missing(`Session ${id}`);
      if (verb === 'Get') return describe(session);
      if (verb === 'Stop') {
        if (session.status !== 'READY') return errorReply('ConflictException', 'The session has ended', 409);
        return end(session).then(() => jsonReply({ sessionId: id, lastUpdatedAt: new Date() }));
      }
      if (session.status !== 'READY') return invalid(`Code interpreter session ${id} is not active`);
      const operation = session.machine.operations[input.name];
      if (!operation) return invalid('Bad name');
      // As on AWS, such code does not end with its request.
      session.busy ||= input.arguments.code === 'while (true) {}';
      const body = session.busy
        ? Readable.from(stalled(request.signal))
        : (mock.nextStream ?? frame('event', 'result', await operation(input.arguments)));
      mock.nextStream = undefined;
      return {
        status: 200,
        headers: { 'content-type': EVENT_STREAM, 'x-amzn-code-interpreter-session-id': id },
        body,
      };
    },
    throttled: errorReply('ThrottlingException', 'Rate exceeded', 429),
  };

  const mock = {
    service,
    sessions,
    streamKeys,
    denyStreams: false,
    noSessionsLeft: false,
    /** Gives new sessions a real IPython, which is slow to start. */
    hasPython: false,
    /** Replaces the answer to the next InvokeCodeInterpreter. */
    nextStream: undefined as Uint8Array | undefined,
    newest: () => [...sessions.values()].at(-1),
    /** What their time limits would do. */
    expireAll: () => Promise.all([...sessions.values()].map(end)),
    async close() {
      await mock.expireAll();
      streams.close();
    },
  };
  return mock;
}
