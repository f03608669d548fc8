// The listings and deletions of Lambda MicroVMs, with VMs that are only records, and CloudFormation's answer URL.
import { text } from 'node:stream/consumers';
import { listen } from '../../rig/loopback.ts';

export const IMAGE = 'arn:aws:lambda:us-west-2:111111111111:microvm-image:sandbox';
export const BASE = 'arn:aws:lambda:us-west-2:aws:microvm-image:al2023-1';

const STATUS = { Validation: 400, AccessDenied: 403, ResourceNotFound: 404, Conflict: 409, Throttling: 429 };
const ROUTES = {
  ListMicrovms: /^GET microvms$/,
  TerminateMicrovm: /^DELETE microvms\/([^/]+)$/,
  ListManagedMicrovmImageVersions: /^GET managed-microvm-images\/([^/]+)\/versions$/,
  ListMicrovmImageVersions: /^GET microvm-images\/([^/]+)\/versions$/,
  DeleteMicrovmImageVersion: /^DELETE microvm-images\/([^/]+)\/versions\/([^/]+)$/,
};
type Operation = keyof typeof ROUTES;
type Refusal = keyof typeof STATUS;

export async function startControlPlane() {
  const plane = {
    vms: [] as {
      microvmId: string;
      imageArn: string;
      imageVersion: string;
      state: string;
      startedAt: number;
    }[],
    versions: [] as { imageVersion: string; state: string }[],
    bases: [] as { imageVersion: string; status?: string }[],
    answers: [] as any[],
    /** How many answers are refused before one is taken. */
    failingAnswers: 0,
    /** Whether a VM stays TERMINATING. */
    isStuck: false,
    isUpdating: false,
    /** Sees each call first, and may refuse it. */
    before: (_operation: Operation, ..._path: string[]): Refusal | undefined => undefined,
    addVm(changes = {}) {
      const microvmId = `microvm-${plane.vms.length}`;
      const vm = {
        microvmId,
        imageArn: IMAGE,
        imageVersion: '1.0',
        state: 'RUNNING',
        startedAt: Date.now() / 1000,
      };
      plane.vms.push(Object.assign(vm, changes));
      return vm;
    },
  };

  function pageOf(items: object[], query: URLSearchParams): object | Refusal {
    const [from, size] = [Number(query.get('nextToken')), Number(query.get('maxResults') ?? 10)];
    if (size < 1 || size > 50) return 'Validation';
    const nextToken = from + size < items.length ? String(from + size) : undefined;
    return { items: structuredClone(items.slice(from, from + size)), nextToken };
  }

  const operations: Record<Operation, (query: URLSearchParams, ...path: string[]) => object | Refusal> = {
    ListMicrovms(query) {
      const vms = plane.vms.filter(({ imageArn }) => imageArn === (query.get('imageIdentifier') ?? imageArn));
      const page: any = pageOf(vms, query);
      // A VM is listed as TERMINATING once.
      for (const { microvmId, state } of page.items ?? [])
        if (state === 'TERMINATING' && !plane.isStuck)
          vms.find((vm) => vm.microvmId === microvmId)!.state = 'TERMINATED';
      return page;
    },
    TerminateMicrovm(_, id) {
      const vm = plane.vms.find(({ microvmId }) => microvmId === id);
      if (vm && vm.state !== 'TERMINATED') vm.state = 'TERMINATING';
      return vm ? {} : 'ResourceNotFound';
    },
    ListManagedMicrovmImageVersions: (query, arn) =>
      arn === BASE ? pageOf(plane.bases, query) : 'ResourceNotFound',
    ListMicrovmImageVersions: (query, arn) =>
      arn === IMAGE ? pageOf(plane.versions, query) : 'ResourceNotFound',
    DeleteMicrovmImageVersion(_, arn, number) {
      const version = plane.versions.find(({ imageVersion }) => imageVersion === number);
      if (!version || arn !== IMAGE) return 'ResourceNotFound';
      // A deletion leaves the image UPDATING for a while: here, until one more has been asked for.
      plane.isUpdating = !plane.isUpdating;
      if (!plane.isUpdating) return 'Conflict';
      version.state = 'DELETING';
      return {};
    },
  };

  const listener = await listen(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url!, 'http://127.0.0.1');
    if (pathname === '/answer') {
      const body = await text(request);
      // The URL is signed for no content type.
      if (request.method !== 'PUT' || request.headers['content-type'] || Buffer.byteLength(body) > 4096)
        return response.writeHead(403).end();
      if (plane.failingAnswers-- > 0) return response.writeHead(503).end();
      plane.answers.push(JSON.parse(body));
      return response.end();
    }
    const line = `${request.method} ${pathname.replace('/2025-09-09/', '')}`;
    const [operation, route] = Object.entries(ROUTES).find(([, each]) => each.test(line))! as [
      Operation,
      RegExp,
    ];
    const path = route.exec(line)!.slice(1).map(decodeURIComponent);
    const result = plane.before(operation, ...path) ?? operations[operation](searchParams, ...path);
    if (typeof result !== 'string') return response.end(JSON.stringify(result));
    return response
      .writeHead(STATUS[result], { 'x-amzn-errortype': `${result}Exception` })
      .end(JSON.stringify({ message: `${operation} was refused` }));
  });
  return Object.assign(plane, listener);
}

export type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;
