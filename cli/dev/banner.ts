import type { Agent } from '../../lambda/agent/define-agent.ts';
import { shellQuote } from '../../lambda/tools/common/shell-quote.ts';
import { CONSOLE_PATH } from '../console/dev-console.ts';
import type { DevSettings } from './settings.ts';

interface Listed {
  agent: Agent;
  url: string;
  localUrl: string;
}

type Shown = Pick<DevSettings, 'apiKeys' | 'jwt' | 'dataDir' | 'awsEndpoint' | 'model'>;

function addressesOf({ agent, url, localUrl }: Listed): string[][] {
  return [
    ['Console', localUrl + CONSOLE_PATH],
    ['Card', `${url}.well-known/agent-card.json`],
    ...(agent.options.endpoints ?? []).map(({ protocol, path }) => [protocol, url + path]),
    ...(url === localUrl ? [] : [['Local', localUrl]]),
  ];
}

function settingRows(agents: Listed[], { apiKeys, jwt, dataDir, awsEndpoint, model }: Shown): string[][] {
  const callers = [...apiKeys.keys(), ...(jwt ? [`anyone with a token from ${jwt.issuer}`] : [])];
  const rows = [
    ['Callers', callers.join(', ') || 'anyone who can reach it (no --api-key)'],
    ['Data', awsEndpoint ? `the emulator at ${awsEndpoint}` : dataDir],
    ...(model ? [['Model', `${model.id}, in Bedrock's place`]] : []),
  ];
  if (agents.some(({ agent }) => agent.options.access?.approvers) && apiKeys.size < 2 && !jwt)
    rows.push(['Note', 'Nobody approves their own request, so name two callers with --api-key NAME=KEY.']);
  return rows;
}

export function formatBanner(agents: Listed[], settings: Shown): string {
  const lines = (rows: string[][]): string[] =>
    rows.map(([label = '', value]) => `  ${label.padEnd(8)} ${value}`);
  return [
    ...agents.flatMap((each) => [
      `${each.agent.name} is listening at ${each.url}`,
      ...lines(addressesOf(each)),
    ]),
    ...(agents.length > 1 ? ['All of them'] : []),
    ...lines(settingRows(agents, settings)),
    '',
    'Try it:',
    `  ${curlLine(agents[0]!, settings)}`,
    '',
  ].join('\n');
}

function curlLine({ agent: { options }, localUrl: url }: Listed, { apiKeys, jwt }: Shown): string {
  const key = [...apiKeys.values()][0]?.[0];
  const text = options.skills?.find((skill) => skill.examples?.length)?.examples?.[0] ?? 'Hello';
  const rpc = options.bindings?.includes('JSONRPC') ?? true;
  const params = { message: { messageId: 'try-', role: 'ROLE_USER', parts: [{ text }] } };
  const body = JSON.stringify(rpc ? { jsonrpc: '2.0', id: 1, method: 'SendMessage', params } : params);
  const headers = [
    'content-type: application/json',
    'a2a-version: 1.0',
    ...(key ? [`x-api-key: ${key}`] : []),
  ];
  return [
    'curl -sS',
    shellQuote(rpc ? url : `${url}message:send`),
    ...headers.flatMap((header) => ['-H', shellQuote(header)]),
    ...(jwt && !key ? ['-H', '"authorization: Bearer $A2A_TOKEN"'] : []),
    '-d',
    // The same message again returns the same task, so a fixed id would hide the effect of an edit.
    shellQuote(body).replace('try-', () => `try-'$(date +%s)'`),
  ].join(' ');
}
