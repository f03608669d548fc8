import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { ACCOUNT } from '../template.ts';
import type { Fleet } from './fleet.ts';
import { BASE_IMAGE, type Image } from './images.ts';
import { checkImageArn, checkRun, checkToken, demand, pageOf, Refusal } from './rules.ts';
import type { Vm } from './vm.ts';

function missing(message: string): never {
  throw new Refusal('ResourceNotFoundException', message);
}

const vmOf = (fleet: Fleet, { microvmIdentifier }: any): Vm =>
  fleet.vms.find(({ id }) => id === microvmIdentifier) ?? missing(`MicroVM not found: ${microvmIdentifier}`);

function versionsOf(fleet: Fleet, { imageIdentifier, imageVersion }: any): Image[] {
  checkImageArn(imageIdentifier);
  const found = fleet.images.filter(
    ({ arn, version }) => arn === imageIdentifier && version === (imageVersion ?? version),
  );
  return found.length > 0 ? found : missing(`MicroVM image not found: ${imageIdentifier}`);
}

const runnable = ({ state, status }: Image) => state === 'SUCCESSFUL' && status === 'ACTIVE';

function settledVm(fleet: Fleet, input: any): Vm {
  const vm = vmOf(fleet, input);
  demand(!vm.ended, `MicroVM ${vm.id} is terminated.`);
  if (vm.state === 'PENDING') throw new Refusal('ConflictException', `MicroVM ${vm.id} is PENDING.`);
  return vm;
}

function start(fleet: Fleet, input: any): Vm {
  const image = versionsOf(fleet, input).findLast(runnable) ?? missing('No active version found');
  const used = fleet.live.reduce((sum, vm) => sum + vm.image.memoryMiB, 0);
  if (used + image.memoryMiB > fleet.memoryQuotaMiB) {
    throw new Refusal(
      'ServiceQuotaExceededException',
      "The account's MicroVMs would exceed its memory quota.",
    );
  }
  return fleet.start(input, image);
}

/** Each takes the request's path, query and body fields as one object. */
export const OPERATIONS: Record<string, (fleet: Fleet, input: any) => unknown> = {
  async RunMicrovm(fleet, input) {
    checkRun(input, fleet.connectors);
    const earlier = fleet.vms.find(
      ({ request }) => input.clientToken && request.clientToken === input.clientToken,
    );
    demand(
      !earlier || isDeepStrictEqual(earlier.request, input),
      'The provided clientToken was used with different request parameters.',
    );
    // A replay says nothing of what has happened since.
    return (await fleet.listening(earlier ?? start(fleet, input))).describe('PENDING');
  },

  GetMicrovm: (fleet, input) => vmOf(fleet, input).read(),

  ListMicrovms(fleet, { imageIdentifier, imageVersion, ...paging }) {
    if (imageIdentifier) checkImageArn(imageIdentifier);
    const items = fleet.vms
      .filter(({ image: { arn } }) => arn === (imageIdentifier ?? arn))
      .filter(({ image: { version } }) => version === (imageVersion ?? version))
      .map((vm) => {
        const { microvmId, state, imageArn, imageVersion, startedAt } = vm.describe();
        return { microvmId, state, imageArn, imageVersion, startedAt };
      });
    return pageOf(items, paging);
  },

  CreateMicrovmAuthToken(fleet, input) {
    const ports = checkToken(input);
    const vm = vmOf(fleet, input);
    if (vm.ended && fleet.tokenOfEndedVm !== 'given') {
      throw new Refusal(fleet.tokenOfEndedVm, `MicroVM ${vm.id} is terminated.`);
    }
    const token = randomBytes(48).toString('base64url');
    vm.tokens.set(token, { expiresAt: fleet.now() + 60 * input.expirationInMinutes, ports });
    return { authToken: { 'X-aws-proxy-auth': token } };
  },

  SuspendMicrovm(fleet, input) {
    const vm = settledVm(fleet, input);
    if (vm.state === 'RUNNING') vm.suspend();
  },

  ResumeMicrovm(fleet, input) {
    const vm = settledVm(fleet, input);
    if (vm.state === 'SUSPENDED') vm.resume();
  },

  TerminateMicrovm: (fleet, input) => vmOf(fleet, input).end('Success.'),

  GetMicrovmImage(fleet, input) {
    const versions = versionsOf(fleet, input);
    return {
      imageArn: input.imageIdentifier,
      name: input.imageIdentifier.split(':').at(-1),
      state: versions.at(-1)!.state === 'FAILED' ? 'CREATE_FAILED' : 'CREATED',
      latestActiveImageVersion: versions.findLast(runnable)?.version,
      latestFailedImageVersion: versions.findLast(({ state }) => state === 'FAILED')?.version,
      createdAt: fleet.now(),
    };
  },

  GetMicrovmImageVersion(fleet, input) {
    const [{ arn, version, state, status, baseVersion, memoryMiB, egress }] = versionsOf(fleet, input);
    return {
      imageArn: arn,
      imageVersion: version,
      state,
      status,
      baseImageArn: BASE_IMAGE,
      // The service reads "3" back as "3.0".
      baseImageVersion: `${baseVersion}.0`,
      buildRoleArn: `arn:aws:iam::${ACCOUNT}:role/build`,
      codeArtifact: { uri: 's3://assets/image.zip' },
      resources: [{ minimumMemoryInMiB: memoryMiB }],
      egressNetworkConnectors: egress,
      createdAt: fleet.now(),
    };
  },

  ListManagedMicrovmImageVersions(fleet, input) {
    checkImageArn(input.imageIdentifier);
    if (input.imageIdentifier !== BASE_IMAGE) missing(`MicroVM image not found: ${input.imageIdentifier}`);
    const items = fleet.baseVersions.map((version) => ({ imageArn: BASE_IMAGE, ...version }));
    return pageOf(items, input);
  },
};
