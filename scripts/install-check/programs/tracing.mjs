// Sends a served turn's spans to a collector and to X-Ray. The argument is the OTLP protocol.
import assert from 'node:assert/strict';
import { gunzipSync } from 'node:zlib';
import { listen, serviceOf } from './listen.mjs';

const [protocol] = process.argv.slice(2);
const arrived = new Set();
const url = await listen((request, body, response) => {
  const spans = request.headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body;
  if (spans.includes('traced')) arrived.add(serviceOf(request) ?? request.headers['content-type']);
  response.end();
});
Object.assign(process.env, {
  A2A_TRACING: 'xray',
  AWS_ENDPOINT_URL_XRAY: url,
  OTEL_EXPORTER_OTLP_ENDPOINT: url,
  OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
});

const { A2AAgent } = await import('a2a-cdk/client');
const { defineAgent, serve } = await import('a2a-cdk/runtime');
const agent = defineAgent({ name: 'traced', description: 'Answers.', execute: () => 'Yes.' });
const server = await serve(agent, { port: 0 });
await new A2AAgent({ endpoint: server.url }).invoke('Well?');
await server.close();

process.once('exit', () => {
  const type = protocol === 'http/json' ? 'application/json' : 'application/x-protobuf';
  assert.deepEqual(arrived, new Set(['xray', type]));
});
