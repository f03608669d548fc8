import { type AwsReply, type AwsRequest, errorReply, type Permission, type Service } from '../service.ts';
import type { Fleet } from './fleet.ts';
import { OPERATIONS } from './operations.ts';
import { type ErrorName, Refusal } from './rules.ts';
import { connectorsOf } from './vm.ts';

const PREFIX = '/2025-09-09/';
const ROUTES = Object.entries({
  RunMicrovm: 'POST microvms',
  ListMicrovms: 'GET microvms',
  GetMicrovm: 'GET microvms/{microvmIdentifier}',
  TerminateMicrovm: 'DELETE microvms/{microvmIdentifier}',
  CreateMicrovmAuthToken: 'POST microvms/{microvmIdentifier}/auth-token',
  SuspendMicrovm: 'POST microvms/{microvmIdentifier}/suspend',
  ResumeMicrovm: 'POST microvms/{microvmIdentifier}/resume',
  GetMicrovmImage: 'GET microvm-images/{imageIdentifier}',
  GetMicrovmImageVersion: 'GET microvm-images/{imageIdentifier}/versions/{imageVersion}',
  ListManagedMicrovmImageVersions: 'GET managed-microvm-images/{imageIdentifier}/versions',
}).map(([name, route]) => ({
  name,
  pattern: new RegExp(`^${route.replace(/\{(\w+)\}/g, '(?<$1>[^/]+)')}$`),
}));

function parse({ method, url, body }: AwsRequest): { name: string; input: any } {
  const line = `${method} ${url.pathname.slice(PREFIX.length)}`;
  const route = ROUTES.find(({ pattern }) => pattern.test(line));
  if (!route) throw new Error(`The rig's MicroVMs have no ${line}.`);
  const path = Object.entries(route.pattern.exec(line)!.groups ?? {});
  const fields = [...url.searchParams, ...path.map(([key, value]) => [key, decodeURIComponent(value)])];
  return {
    name: route.name,
    input: { ...JSON.parse(body.toString() || '{}'), ...Object.fromEntries(fields) },
  };
}

export interface MicrovmsApi extends Service {
  /** Answers the next call of that operation with this error, and does nothing else. */
  refuseNext: (operation: string, error: ErrorName, message?: string) => void;
}

/** The MicroVMs API. It is signed as `lambda`, so `functions` gets the rest of what is. */
export function microvmsApi(fleet: Fleet, functions?: Service): MicrovmsApi {
  const refusals: { operation: string; refusal: Refusal }[] = [];
  const isOurs = ({ url }: AwsRequest) => !functions || url.pathname.startsWith(PREFIX);

  function permissions(request: AwsRequest): Permission[] {
    const { name, input } = parse(request);
    const vm = fleet.vms.find(({ id }) => id === input.microvmIdentifier);
    // IAM knows a VM only by its image.
    const image =
      name === 'ListMicrovms' ? '*' : (input.imageIdentifier ?? (vm?.image ?? fleet.images[0]).arn);
    const own = { action: `lambda:${name}`, resource: image };
    if (name !== 'RunMicrovm') return [own];
    const { ingress, egress } = connectorsOf(
      input,
      fleet.images.findLast(({ arn }) => arn === image),
    );
    return [
      own,
      ...[...ingress, ...egress].map((resource) => ({ action: 'lambda:PassNetworkConnector', resource })),
      // Reports differ on whether iam:PassedToService is set, so a policy must do without it.
      ...(input.executionRoleArn ? [{ action: 'iam:PassRole', resource: input.executionRoleArn }] : []),
    ];
  }

  async function answer(request: AwsRequest): Promise<AwsReply> {
    const { name, input } = parse(request);
    fleet.advance(0);
    try {
      const index = refusals.findIndex(({ operation }) => operation === name);
      if (index >= 0) throw refusals.splice(index, 1)[0].refusal;
      if (!fleet.admits(name)) throw new Refusal('ThrottlingException', 'Rate exceeded');
      const body = JSON.stringify((await OPERATIONS[name](fleet, input)) ?? {});
      return { status: 200, headers: { 'content-type': 'application/json' }, body };
    } catch (error) {
      if (error instanceof Refusal) return errorReply(error.name, error.message, error.status);
      throw error;
    }
  }

  return {
    permissions: (request, status) =>
      isOurs(request) ? permissions(request) : functions!.permissions(request, status),
    answer: (request) => (isOurs(request) ? answer(request) : functions!.answer(request)),
    throttled: functions?.throttled ?? errorReply('ThrottlingException', 'Rate exceeded', 429),
    refuseNext: (operation, error, message = error) =>
      void refusals.push({ operation, refusal: new Refusal(error, message) }),
  };
}
