import { expect, it } from 'vitest';
import conformance from '../../../examples/conformance.ts';
import { openAuthenticator } from '../../../lambda/http/auth/open.ts';
import { startApp, userMessage } from '../harness.ts';

const ended = (state: string) => ({ task: { status: { state: `TASK_STATE_${state}` } } });
const published = (part: object) => ({
  task: { ...ended('COMPLETED').task, artifacts: [{ parts: [part] }] },
});

it.each([
  ['anything-else', published({ text: 'Done.' })],
  ['tck-input-required', ended('INPUT_REQUIRED')],
  ['tck-auth-required', ended('AUTH_REQUIRED')],
  ['tck-reject-task', ended('REJECTED')],
  ['tck-artifact-text', published({ text: 'Generated text content' })],
  ['tck-artifact-file', published({ raw: btoa('Generated file content'), filename: 'output.txt' })],
  ['tck-artifact-file-url', published({ url: 'https://example.com/output.txt', mediaType: 'text/plain' })],
  ['tck-artifact-data', published({ data: { key: 'value', count: 42 } })],
  ['tck-message-response', { message: { role: 'ROLE_AGENT', parts: [{ text: 'Direct message response' }] } }],
])('the conformance agent acts out %s', async (prefix, expected) => {
  const { call } = startApp(conformance.options).over('JSONRPC');
  const message = userMessage('hi', { messageId: `${prefix}-0a1b2c3d` });
  expect(await call('SendMessage', { message })).toMatchObject(expected);
});

it('stores a webhook outside its allow-list only where it would never be called', async () => {
  const { call, send } = startApp(conformance.options).over('JSONRPC');
  const register = async (messageId: string) =>
    call('CreateTaskPushNotificationConfig', {
      taskId: (await send('hi', { messageId })).id,
      url: 'https://hooks.test/',
    });
  expect(await register('tck-complete-task')).toHaveProperty('id');
  await expect(register('tck-input-required')).rejects.toThrow('not among the hosts');
});

it('gives its extended card to the kit, which sends no credential', async () => {
  const { call } = startApp(conformance.options, { authenticator: openAuthenticator() }).over('JSONRPC');
  expect(await call('GetExtendedAgentCard')).toMatchObject(conformance.options.extendedCard);
});
