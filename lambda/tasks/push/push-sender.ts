import { type Outbound, OutboundRefused } from '../../outbound/outbound.ts';
import { currentTraceparent } from '../../telemetry/spans.ts';
import type { PushSender } from '../ports.ts';

const TIMEOUT_MS = 10_000;

export function httpPushSender(outbound: Outbound): PushSender {
  return {
    async send({ url, token, authentication, protocolVersion }, event) {
      const payload = protocolVersion
        ? (await import('./legacy-payload.ts')).legacyPayload(event)
        : { contentType: 'application/a2a+json', body: JSON.stringify(event) };
      if (!payload) return;
      const traceparent = currentTraceparent();
      const { status } = await outbound.fetch(url, {
        method: 'POST',
        headers: {
          'content-type': payload.contentType,
          ...(authentication?.credentials && {
            authorization: `${authentication.scheme} ${authentication.credentials}`,
          }),
          ...(token && { 'x-a2a-notification-token': token }),
          ...(traceparent && { traceparent }),
        },
        body: payload.body,
        signal: AbortSignal.timeout(TIMEOUT_MS),
        maxBytes: 0,
      });
      if (status < 200 || status > 299)
        throw new OutboundRefused(`The webhook answered with status ${status}.`);
    },
  };
}
