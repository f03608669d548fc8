// Runs `doctor` against an account that says who the caller is, and denies all else.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { listen, serviceOf } from './listen.mjs';

const ARN = 'arn:aws:iam::123456789012:user/dev';

process.env.AWS_ENDPOINT_URL = await listen((request, _body, response) => {
  const service = serviceOf(request);
  const message = `Denied by ${service}`;
  if (service === 'sts') {
    const result = `<GetCallerIdentityResult><Arn>${ARN}</Arn></GetCallerIdentityResult>`;
    response.end(`<GetCallerIdentityResponse>${result}</GetCallerIdentityResponse>`);
  } else if (service === 'cloudformation') {
    const error = `<Error><Code>AccessDenied</Code><Message>${message}</Message></Error>`;
    response.writeHead(403).end(`<ErrorResponse>${error}</ErrorResponse>`);
  } else {
    const __type = 'AccessDeniedException';
    response.writeHead(403, { 'x-amzn-errortype': __type }).end(JSON.stringify({ __type, message }));
  }
});

async function doctor(...args) {
  const running = promisify(execFile)('node_modules/.bin/a2a-cdk', ['doctor', ...args]);
  const { stdout, stderr } = await running.catch((failure) => failure);
  return stdout + stderr;
}

const said = (await doctor('--no-model')) + (await doctor('--stack', 'Agent'));
for (const text of [ARN, 'Denied by ssm', 'Denied by bedrock', 'Denied by cloudformation'])
  assert.ok(said.includes(text), `doctor did not say "${text}":\n${said}`);
