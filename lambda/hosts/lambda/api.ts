import middy from '@middy/core';
import type { APIGatewayProxyEvent, StreamifyHandler } from 'aws-lambda';
import { ReaderStalled } from '../../core/watched-body.ts';
import type { RequestContext } from '../../http/app.ts';
import { log } from '../../telemetry/log.ts';
import { record } from '../../telemetry/metrics.ts';
import { fromGatewayEvent } from './gateway-request.ts';
import { surviveErrorsOf } from './response-errors.ts';
import { sendResponse } from './send-response.ts';

export interface ApiOptions {
  fetch(request: Request, context: Required<RequestContext>): Promise<Response>;
  basePath: string;
  before(): Promise<void>;
  /** Resolves once the process may be frozen. */
  settle(): Promise<void>;
}

interface Invocation {
  event: APIGatewayProxyEvent;
  clientGone: AbortSignal;
}

const INTERNAL_ERROR = { error: { code: 500, status: 'INTERNAL', message: 'The server failed.' } };

/** Serves API Gateway's streaming proxy integration. */
export function apiHandler(options: ApiOptions): StreamifyHandler<APIGatewayProxyEvent> {
  const respond = middy<Invocation, Response>({ timeoutEarlyInMillis: 0 })
    .before(() => options.before())
    .onError((invocation) => {
      log.error('A request failed outside the application.', { error: invocation.error });
      invocation.response = Response.json(INTERNAL_ERROR, { status: 500 });
    })
    .handler(({ event, clientGone }, context) => {
      const { request, baseUrl, gateway } = fromGatewayEvent(event, options.basePath, clientGone);
      const deadline = Date.now() + context.getRemainingTimeInMillis();
      // API Gateway finds the API by the host's name, so a request for any other never gets here.
      return options.fetch(request, { baseUrl, isBaseUrlSafe: true, deadline, gateway });
    });

  // middy's own hooks run before the body is sent, so the wait is outside them.
  return awslambda.streamifyResponse(async (event, stream, context) => {
    surviveErrorsOf(stream);
    const closed = new AbortController();
    stream.once('close', () => closed.abort());
    try {
      await sendResponse(await respond({ event, clientGone: closed.signal }, context), stream, context);
    } catch (error) {
      if (error instanceof ReaderStalled) return log.warn(error.message);
      log.error('A response was cut short.', { error });
      record('LateErrors');
    } finally {
      await options.settle();
    }
  });
}
