import { expect, it } from 'vitest';
import { fromGatewayEvent } from '../../../lambda/hosts/lambda/gateway-request.ts';
import { gatewayEvent } from './gateway-event.ts';

it.each([
  // The path as called, the matched resource, {proxy+}, the base path; then the mount and the path within it.
  ['/prod', '/', undefined, '', '/prod/', '/'],
  ['/prod/', '/', undefined, '', '/prod/', '/'],
  ['/prod/tasks/a%2Fb:cancel', '/{proxy+}', 'tasks/a%2Fb:cancel', '', '/prod/', '/tasks/a%2Fb:cancel'],
  ['/prod/prod/tasks/', '/{proxy+}', 'prod/tasks', '', '/prod/', '/prod/tasks'],
  ['/prod//other.test/x', '/{proxy+}', '/other.test/x', '', '/prod/', '/other.test/x'],
  ['/prod/tasks/$&', '/{proxy+}', 'tasks/$&', '', '/prod/', '/tasks/$&'],
  [
    '/.well-known/agent-card.json',
    '/.well-known/{proxy+}',
    'agent-card.json',
    '',
    '/',
    '/.well-known/agent-card.json',
  ],
  ['/prod/agents/billing', '/agents/billing', undefined, 'agents/billing', '/prod/agents/billing/', '/'],
  ['/v1/a2a/billing/tasks', '/billing/{proxy+}', 'tasks', 'billing', '/v1/a2a/billing/', '/tasks'],
])('splits %s into mount and path', (path, resource, proxy, basePath, mount, relative) => {
  const event = gatewayEvent({ resource, pathParameters: proxy ? { proxy } : null }, { path });
  const { request, baseUrl } = fromGatewayEvent(event, basePath);
  expect([baseUrl, request.url]).toEqual([`https://agent.test${mount}`, `https://agent.test${relative}`]);
});

it('keeps repeated headers and query values, and survives a header outside Latin-1', () => {
  const { request } = fromGatewayEvent(
    gatewayEvent({
      multiValueHeaders: { 'A2A-Extensions': ['a', 'b'], 'User-Agent': ['予算'] },
      multiValueQueryStringParameters: { after: ['10:00+01:00', 'a&b'] },
    }),
    '',
  );
  expect(request.headers.get('a2a-extensions')).toBe('a, b');
  expect(new URL(request.url).searchParams.getAll('after')).toEqual(['10:00+01:00', 'a&b']);
});

it.each([
  ['POST', '"é"', false, '"é"'],
  ['POST', 'IsOpIg==', true, '"é"'],
  ['POST', null, false, ''],
  ['GET', 'ignored', false, ''],
])('reads a %s body of %s', async (httpMethod, body, isBase64Encoded, text) => {
  expect(await fromGatewayEvent(gatewayEvent({ httpMethod, body, isBase64Encoded }), '').request.text()).toBe(
    text,
  );
});

it('takes the identity from the gateway and the origin from its domain, never from headers', () => {
  const multiValueHeaders = { Host: ['other.test'], 'X-Forwarded-Host': ['other.test'], userArn: ['arn'] };
  expect(fromGatewayEvent(gatewayEvent({ multiValueHeaders }), '')).toMatchObject({
    baseUrl: 'https://agent.test/prod/',
    gateway: { userArn: undefined },
  });
  const clientCert = { subjectDN: 'CN=alice', issuerDN: 'CN=ca', serialNumber: '1' };
  const vouched = gatewayEvent(
    {},
    { identity: { userArn: 'arn', cognitoIdentityId: 'i', clientCert }, authorizer: { principalId: 'p' } },
  );
  expect(fromGatewayEvent(vouched, '').gateway).toEqual({
    userArn: 'arn',
    cognitoIdentityId: 'i',
    clientCertificate: clientCert,
    authorizer: { principalId: 'p' },
  });
});
