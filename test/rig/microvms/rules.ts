// What the MicroVMs API refuses, by its reference and by reports of live use.
import { managedConnector } from './images.ts';

export const MAX_LIFE_SECONDS = 28_800;
const STATUS = {
  Validation: 400,
  ServiceQuotaExceeded: 402,
  AccessDenied: 403,
  ResourceNotFound: 404,
  Conflict: 409,
  Throttling: 429,
  InternalServer: 500,
  InsufficientCapacity: 500,
};
export type ErrorName = `${keyof typeof STATUS}Exception`;

export class Refusal extends Error {
  readonly status: number;

  constructor(name: ErrorName, message: string) {
    super(message);
    this.name = name;
    this.status = STATUS[name.replace('Exception', '')];
  }
}

export function demand(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Refusal('ValidationException', message);
}

export function demandRange(name: string, value: any, least: number, most: number): void {
  demand(Number.isInteger(value) && value >= least && value <= most, `${name} must be ${least} to ${most}.`);
}

export function checkImageArn(arn: unknown): void {
  demand(/^arn:aws:lambda:[\w-]+:\w+:microvm-image:[\w-]{1,64}$/.test(String(arn)), 'Invalid ARN format');
}

/** `connectors` are the account's own. */
export function checkRun(input: any, connectors: string[]): void {
  const { clientToken, runHookPayload = '', idlePolicy, logging, executionRoleArn } = input;
  const { ingressNetworkConnectors: ingress = [], egressNetworkConnectors: egress = [] } = input;
  demandRange('The length of runHookPayload', Buffer.byteLength(runHookPayload), 0, 4096);
  demandRange('The length of clientToken', clientToken?.length ?? 1, 1, 128);
  demandRange('maximumDurationInSeconds', input.maximumDurationInSeconds ?? 1, 1, MAX_LIFE_SECONDS);
  checkImageArn(input.imageIdentifier);
  if (idlePolicy) {
    demandRange('maxIdleDurationSeconds', idlePolicy.maxIdleDurationSeconds, 60, MAX_LIFE_SECONDS);
    demandRange('suspendedDurationSeconds', idlePolicy.suspendedDurationSeconds, 0, 2 ** 31 - 1);
    demand(typeof idlePolicy.autoResumeEnabled === 'boolean', 'autoResumeEnabled must not be null.');
  }
  demand(!logging || /^(disabled|cloudWatch)$/.test(Object.keys(logging).join()), 'logging has one member.');
  demand(
    executionRoleArn === undefined || /^arn:aws:iam::\d{12}:role\/.+/.test(executionRoleArn),
    'executionRoleArn must be the ARN of a role.',
  );
  demand(egress.length <= 1, 'Only one egress network connector can be provided');
  demandRange('The number of ingressNetworkConnectors', ingress.length, 0, 10);
  const ingresses = ['HTTP', 'ALL', 'SHELL', 'NO'].map((name) => managedConnector(`${name}_INGRESS`));
  for (const arn of ingress) checkConnector(arn, ingresses);
  for (const arn of egress) checkConnector(arn, [managedConnector('INTERNET_EGRESS'), ...connectors]);
}

function checkConnector(arn: string, known: string[]): void {
  demand(/^arn:aws:lambda:[\w-]+:\w+:network-connector:./.test(arn), 'Malformed network connector ARN');
  demand(known.includes(arn), `Unrecognized network connector ARN ${arn}`);
}

/** Returns the ranges of ports that the token opens. */
export function checkToken({ expirationInMinutes, allowedPorts }: any): [number, number][] {
  demandRange('expirationInMinutes', expirationInMinutes, 1, 60);
  demand(allowedPorts?.length > 0, 'allowedPorts must not be empty.');
  return allowedPorts.map((ports: any) => {
    demand(Object.keys(ports).length === 1, 'A port specification has one member.');
    const { port, range = { startPort: port, endPort: port }, allPorts } = ports;
    if (allPorts) return [1, 65_535];
    demandRange('A port', range.startPort, 1, 65_535);
    demandRange('A port', range.endPort, range.startPort, 65_535);
    return [range.startPort, range.endPort];
  });
}

/** A page may be shorter than was asked for, and here always is, so that a caller must follow the token. */
export function pageOf<Item>(all: Item[], { maxResults = '10', nextToken }: any) {
  demandRange('maxResults', Number(maxResults), 1, 50);
  const from = nextToken ? Number(/^from (\d+)$/.exec(Buffer.from(nextToken, 'base64').toString())?.[1]) : 0;
  demand(from >= 0, 'nextToken is not valid.');
  const to = from + Math.min(Number(maxResults), 2);
  const next = to < all.length ? Buffer.from(`from ${to}`).toString('base64') : undefined;
  return { items: all.slice(from, to), nextToken: next };
}
