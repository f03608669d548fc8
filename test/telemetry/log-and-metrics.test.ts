import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { A2AClientError } from '../../lambda/client/errors.ts';
import { ModelError } from '../../lambda/core/contracts/model.ts';
import { StoreUnavailable } from '../../lambda/core/errors.ts';
import { flushTelemetry } from '../../lambda/telemetry/lifecycle.ts';
import { log, withLogIds } from '../../lambda/telemetry/log.ts';
import { record } from '../../lambda/telemetry/metrics.ts';

const TRACE_ID = '4bf92f3577b34da6a3ce929d0e0e4736';
let lines: string[];

beforeEach(() => {
  lines = [];
  vi.stubEnv('POWERTOOLS_LOG_LEVEL', 'INFO');
  vi.spyOn(console, 'error').mockImplementation((_, line) => lines.push(line));
  for (const stream of [process.stdout, process.stderr])
    vi.spyOn(stream, 'write').mockImplementation((line) => lines.push(String(line)) > 0);
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

const denial = Object.assign(
  new Error(
    'User: arn:aws:sts::1:assumed-role/r/s is not authorized to perform: s3:PutObject on resource: "arn:aws:s3:::sessions/MARKER" because no policy allows it',
  ),
  { name: 'AccessDenied', $metadata: { httpStatusCode: 403, requestId: 'req-1' } },
);

describe('on Lambda', () => {
  beforeEach(() => void vi.stubEnv('AWS_LAMBDA_FUNCTION_NAME', 'api'));

  it('writes JSON with the trace, task and context ids', async () => {
    const traceparent = `00-${TRACE_ID}-00f067aa0ba902b7-01`;
    await withLogIds({ taskId: 't1', contextId: 'c1', traceparent }, async () =>
      log.info('Started.', { tries: 2 }),
    );
    log.info('Outside.');
    const [inside, outside] = lines.map((line) => JSON.parse(line));
    expect(inside).toMatchObject({
      level: 'INFO',
      message: 'Started.',
      traceId: TRACE_ID,
      taskId: 't1',
      contextId: 'c1',
      tries: 2,
    });
    expect(outside).not.toHaveProperty('taskId');
  });

  it('tells the operator which permission is missing', () => {
    log.error('Failed.', { error: new StoreUnavailable('Could not save the session.', { cause: denial }) });
    expect(JSON.parse(lines[0]).error).toEqual({
      type: 'StoreUnavailable',
      message: 'Could not save the session.',
      cause: {
        type: 'AccessDenied',
        status: 403,
        requestId: 'req-1',
        denied: 's3:PutObject on arn:aws:s3:::sessions/*',
      },
    });
  });
});

describe('elsewhere', () => {
  it("writes a readable line, which a caller's id cannot break", () => {
    withLogIds({ taskId: 't1', contextId: 'a\nERROR forged' }, () => log.warn('Slow.', { seconds: 3 }));
    log.debug('Hidden.');
    expect(lines).toEqual([
      expect.stringMatching(/^\d\d:\d\d:\d\d WARN  Slow\. taskId=t1 contextId="a\\nERROR forged" seconds=3$/),
    ]);
  });

  it('says where an unexplained error was thrown', () => {
    log.error('Failed.', { error: new TypeError('x\n    at f (/MARKER.js:1:1)') });
    expect(lines[0]).toMatch(/TypeError at=log-and-metrics\.test\.ts:\d+:\d+$/);
  });

  it("quotes a client's error only when no server had a say in it", () => {
    log.warn('Failed.', { error: new A2AClientError('misconfigured', "No connection is named 'orders'.") });
    log.warn('Failed.', { error: new A2AClientError('unauthorized', 'It said MARKER', { status: 403 }) });
    expect(lines[0]).toContain("No connection is named 'orders'.");
    expect(lines[1]).toMatch(/A2AClientError code=unauthorized status=403$/);
  });

  it('ends with the fix', () => {
    log.error('Failed.', {
      error: new ModelError('fatal', 'No access.', { fix: 'Grant it.', cause: denial }),
    });
    expect(lines[0]).toMatch(/ModelError\n {2}caused by AccessDenied status=403.*\n {2}Fix: Grant it\.$/);
  });
});

describe.each(['json', 'text'])('errors as %s', (format) => {
  const circular = Object.assign(new Error('MARKER'), { code: 'said MARKER', input: 'MARKER' });
  circular.cause = circular;
  const errors = [circular, 'MARKER', { text: 'MARKER' }, new AggregateError([denial], 'MARKER')];

  it.each([
    ['', false],
    ['true', true],
  ])('with A2A_LOG_ERROR_DETAIL=%s, are quoted: %s', (detail, quoted) => {
    vi.stubEnv('A2A_LOG_FORMAT', format).stubEnv('A2A_LOG_ERROR_DETAIL', detail);
    for (const error of errors) log.error('Failed.', { error });
    expect(lines.map((line) => line.includes('MARKER'))).toEqual(errors.map(() => quoted));
    expect(lines[0].includes('log-and-metrics.test')).toBe(quoted);
  });
});

describe('metrics', () => {
  it('writes none unless a server is named', async () => {
    record('TasksCompleted');
    await flushTelemetry();
    expect(lines).toEqual([]);
  });

  it('writes one embedded-metric line for each flush, with the server as the only dimension', async () => {
    vi.stubEnv('A2A_METRICS_SERVER', 'support');
    for (const _ of [1, 2]) {
      record('TasksCompleted');
      record('TimeToFirstToken', 120.5);
      record('TimeToFirstToken', 80);
      await flushTelemetry();
    }
    await flushTelemetry();
    const expected = {
      _aws: { CloudWatchMetrics: [{ Namespace: 'A2A', Dimensions: [['server']] }] },
      server: 'support',
      TasksCompleted: 1,
      TimeToFirstToken: [120.5, 80],
    };
    expect(lines.map((line) => JSON.parse(line))).toMatchObject([expected, expected]);
  });
});
