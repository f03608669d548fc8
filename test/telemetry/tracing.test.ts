import { buffer } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { context, propagation, SpanKind, trace } from '@opentelemetry/api';
import { afterAll, afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { TurnEnded, TurnStopped } from '../../lambda/core/errors.ts';
import { formatTrace } from '../../lambda/telemetry/format-trace.ts';
import { listen } from '../rig/loopback.ts';

const TRACE_ID = '4bf92f3577b34da6a3ce929d0e0e4736';
const PARENT = `00-${TRACE_ID}-00f067aa0ba902b7-01`;

let received: { url?: string; headers: any; body: Buffer }[];
let answer: () => number | Promise<number>;
let printed: string[];
let sdkLoads: number;

const collector = await listen(async (request, response) => {
  received.push({ url: request.url, headers: request.headers, body: await buffer(request) });
  response.writeHead(await answer()).end();
});
afterAll(() => collector.close());

beforeEach(() => {
  [received, printed, sdkLoads, answer] = [[], [], 0, () => 200];
  vi.spyOn(console, 'error').mockImplementation((_, line) => printed.push(line));
  vi.spyOn(process, 'once').mockReturnValue(process);
});
afterEach(() => {
  for (const api of [trace, context, propagation]) api.disable();
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

/** Telemetry as a new process with this environment has it. */
async function start(env: Record<string, string> = {}) {
  vi.resetModules();
  vi.doMock('../../lambda/telemetry/sdk/start-tracing.ts', (original) => (sdkLoads++, original()));
  for (const [name, value] of Object.entries({ POWERTOOLS_LOG_LEVEL: 'INFO', ...env }))
    vi.stubEnv(name, value);
  const lifecycle = await import('../../lambda/telemetry/lifecycle.ts');
  const spans = await import('../../lambda/telemetry/spans.ts');
  await lifecycle.startTelemetry();
  const work = () => spans.withSpan('work', { parent: PARENT }, async () => 'done');
  return { ...lifecycle, ...spans, work };
}

async function collecting(env = {}) {
  const telemetry = await start(env);
  const spans: any[] = [];
  await telemetry.collectSpans((span) => spans.push(span));
  return { ...telemetry, spans };
}

describe('with tracing off', () => {
  it.each([
    {},
    { OTEL_TRACES_EXPORTER: 'none', OTEL_EXPORTER_OTLP_ENDPOINT: collector.url },
    { OTEL_SDK_DISABLED: 'true', A2A_TRACING: 'console' },
  ])('does not load the SDK, given %o', async (env: any) => {
    const { work, flushTelemetry } = await start(env);
    await work();
    await flushTelemetry();
    expect([sdkLoads, received, printed]).toEqual([0, [], []]);
  });

  it("still passes the caller's trace on", async () => {
    const { withSpan, currentTraceparent } = await start();
    const inner = () => withSpan('inner', {}, async () => currentTraceparent());
    expect(await withSpan('outer', { parent: PARENT }, inner)).toBe(PARENT);
    expect(await inner()).toBeUndefined();
  });
});

describe('spans', () => {
  it('continues a traceparent, and nests', async () => {
    const { withSpan, currentTraceparent, spans } = await collecting();
    const sent = await withSpan('SendMessage', { kind: SpanKind.SERVER, parent: PARENT }, () =>
      withSpan('chat', { attributes: { 'gen_ai.usage.input_tokens': 7 } }, async () => currentTraceparent()),
    );
    expect(sdkLoads).toBe(1);
    expect(spans).toMatchObject([
      { parentSpanId: spans[1].spanId },
      { traceId: TRACE_ID, parentSpanId: '00f067aa0ba902b7' },
    ]);
    expect(sent).toBe(`00-${TRACE_ID}-${spans[0].spanId}-01`);
    expect(formatTrace(spans).replace(/[\d.]+ ms/g, 'N ms')).toBe(
      `trace ${TRACE_ID}\n  SendMessage [server] N ms\n    chat [internal] N ms in=7`,
    );
  });

  it('starts a new trace when the traceparent is malformed', async () => {
    const { withSpan, spans } = await collecting();
    const malformed = [
      'junk',
      `${PARENT}-more`,
      PARENT.replace('00', 'ff'),
      PARENT.replace(TRACE_ID, '0'.repeat(32)),
    ];
    for (const parent of malformed) await withSpan('work', { parent }, async () => {});
    expect(spans.map((span) => span.parentSpanId)).toEqual(malformed.map(() => undefined));
  });

  it('marks a fault, but not a pause or a cancel', async () => {
    const { withSpan, spans } = await collecting();
    for (const error of [
      new RangeError('x'),
      new TurnEnded('input-required', []),
      new TurnStopped('canceled'),
    ])
      await expect(withSpan('work', {}, () => Promise.reject(error))).rejects.toBe(error);
    expect(spans.map((span) => [span.failed, span.attributes['error.type']])).toEqual([
      [true, 'RangeError'],
      [false, undefined],
      [false, undefined],
    ]);
  });

  it.each([
    [{ OTEL_TRACES_SAMPLER: 'always_off' }, 0],
    [{ OTEL_TRACES_SAMPLER: 'parentbased_traceidratio', OTEL_TRACES_SAMPLER_ARG: '0' }, 1],
    [{ OTEL_TRACES_SAMPLER: 'unheard_of' }, 2],
  ])('samples by %o', async (env, count) => {
    const { withSpan, work, spans } = await collecting(env);
    await work();
    await withSpan('root', {}, async () => {});
    expect(spans).toHaveLength(count);
  });
});

describe('export', () => {
  it('prints one line for each span to the console', async () => {
    await (await start({ A2A_TRACING: 'console' })).work();
    expect(printed).toEqual([
      expect.stringMatching(`^span work \\[internal\\] [\\d.]+ ms trace=${TRACE_ID} id=\\w+ parent=\\w+$`),
    ]);
  });

  it("follows the OTEL_* variables, and sends no exception's message or stack", async () => {
    const { withSpan, flushTelemetry } = await start({
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_EXPORTER_OTLP_HEADERS: 'x-team=blue',
      OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
      OTEL_SERVICE_NAME: 'support',
      OTEL_RESOURCE_ATTRIBUTES: 'stage=prod',
      A2A_LOG_ERROR_DETAIL: 'true',
    });
    await withSpan('work', {}, () => Promise.reject(new TypeError('MARKER'))).catch(() => {});
    expect(received).toEqual([]);
    await flushTelemetry();
    expect(received).toMatchObject([{ url: '/v1/traces', headers: { 'x-team': 'blue' } }]);
    const body = gunzipSync(received[0].body).toString();
    for (const expected of ['"support"', '"prod"', '"TypeError"']) expect(body).toContain(expected);
    expect(body).not.toMatch(/MARKER|tracing\.test/);
  });

  it('signs for X-Ray, beside a collector', async () => {
    const { work, flushTelemetry } = await start({
      A2A_TRACING: 'xray',
      AWS_ENDPOINT_URL_XRAY: collector.url,
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${collector.url}/own`,
    });
    await work();
    await flushTelemetry();
    expect(Object.fromEntries(received.map(({ url, headers }) => [url, headers.authorization]))).toEqual({
      '/v1/traces': expect.stringMatching(
        /^AWS4-HMAC-SHA256 Credential=test\/\d{8}\/us-west-2\/xray\/aws4_request/,
      ),
      '/own': undefined,
    });
    for (const { headers, body } of received) {
      expect(headers['content-type']).toBe('application/x-protobuf');
      expect(body.includes(Buffer.from(TRACE_ID, 'hex'))).toBe(true);
    }
  });

  it('waits for a batch that is already on its way', async () => {
    const gate = Promise.withResolvers<number>();
    answer = () => gate.promise;
    const { work, flushTelemetry } = await start({
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_BSP_SCHEDULE_DELAY: '0',
    });
    await work();
    await expect.poll(() => received.length).toBe(1);
    const flushed = flushTelemetry().then(() => 'flushed');
    expect(await Promise.race([flushed, setImmediate()])).toBeUndefined();
    gate.resolve(200);
    await flushed;
  });

  it('gives up on a collector that never answers', async () => {
    answer = () => new Promise(() => {});
    const { work, flushTelemetry } = await start({
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_EXPORTER_OTLP_TIMEOUT: '600000',
    });
    expect(await work()).toBe('done');
    await expect(flushTelemetry()).resolves.toBeUndefined();
  });

  it('logs the fix when X-Ray refuses, and rests after three failures', async () => {
    answer = () => 400;
    const { work, flushTelemetry } = await start({
      A2A_TRACING: 'xray',
      AWS_ENDPOINT_URL_XRAY: collector.url,
    });
    for (let round = 0; round < 5; round++) await work().then(flushTelemetry);
    expect(received).toHaveLength(3);
    expect(printed).toEqual(Array(3).fill(expect.stringMatching(/Transaction Search.*code=400/s)));
  });
});
