import { type Span, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import type { BodyLimits } from '../core/watched-body.ts';
import { record } from '../telemetry/metrics.ts';
import { withSpan } from '../telemetry/spans.ts';
import { type Reply, toResponse } from './reply.ts';

/** Resolves as soon as the response starts. The span stays open until its body ends. */
export function inServerSpan(
  request: Request,
  agentUrl: string,
  limits: BodyLimits,
  serve: (span: Span, clientGone: AbortSignal) => Promise<Reply>,
): Promise<Response> {
  const client = new AbortController();
  if (request.signal.aborted) client.abort();
  request.signal.addEventListener('abort', () => client.abort(), { once: true });
  const options = {
    kind: SpanKind.SERVER,
    parent: request.headers.get('traceparent') ?? undefined,
    attributes: {
      'gen_ai.span.kind': 'A2A_SERVER',
      'gen_ai.a2a.agent.url': new URL(agentUrl).origin,
      'rpc.system': 'a2a',
      'http.request.method': request.method,
    },
  };
  return new Promise((respond, reject) => {
    withSpan('a2a.server', options, async (span) => {
      const reply = await serve(span, client.signal);
      span.setAttribute('http.response.status_code', reply.status);
      const status = await new Promise<number>((ended) => {
        respond(toResponse(reply, client, limits, (lateFailure) => ended((lateFailure ?? reply).status)));
      });
      // The gateway counts only the status that was sent.
      if (status >= 500 && reply.status < 500) record('LateErrors');
      if (status >= 500)
        span.setStatus({ code: SpanStatusCode.ERROR }).setAttribute('error.type', String(status));
    }).catch(reject);
  });
}
