import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { GUEST_FOLDERS, GUEST_MAIN, GUEST_MOUNT } from '../../../lambda/workspace/linux/guest-files.ts';
import { DEFAULT_MEMORY_MIB } from '../../../lambda/workspace/linux/microvm/settings.ts';
import { ACCOUNT, BASE_VERSION, IMAGE_VERSION, REGION, type Resource, type Template } from '../template.ts';
import type { Contents } from './machine.ts';

export const BASE_IMAGE = `arn:aws:lambda:${REGION}:aws:microvm-image:al2023-1`;
export const managedConnector = (name: string) =>
  `arn:aws:lambda:${REGION}:aws:network-connector:aws-network-connector:${name}`;

/** One built version of an image. */
export interface Image extends Contents {
  arn: string;
  version: string;
  state: 'SUCCESSFUL' | 'FAILED';
  status: 'ACTIVE' | 'INACTIVE';
  /** As the list of base versions spells it. */
  baseVersion: string;
  memoryMiB: number;
  /** What a VM that names no egress connector gets. */
  egress: string[];
}

export interface BaseVersion {
  imageVersion: string;
  status: 'AVAILABLE' | 'DEPRECATED';
  /** Epoch seconds. */
  createdAt: number;
  updatedAt?: number;
}

export function baseVersions(now: number): BaseVersion[] {
  return ['0', '1', '2', BASE_VERSION].map((imageVersion, index) => ({
    imageVersion,
    status: imageVersion === BASE_VERSION ? 'AVAILABLE' : 'DEPRECATED',
    createdAt: now - (100 - 30 * index) * 86_400,
  }));
}

/** An image of the guest program as it is in the source. */
export function imageOfSource(changes: Partial<Image> = {}): Image {
  const source = join(import.meta.dirname, '../../../lambda/workspace');
  return {
    arn: `arn:aws:lambda:${REGION}:${ACCOUNT}:microvm-image:sandbox`,
    version: IMAGE_VERSION,
    state: 'SUCCESSFUL',
    status: 'ACTIVE',
    baseVersion: BASE_VERSION,
    memoryMiB: DEFAULT_MEMORY_MIB,
    egress: [managedConnector('INTERNET_EGRESS')],
    files: Object.fromEntries(GUEST_FOLDERS.map((name) => [join(GUEST_MOUNT, name), join(source, name)])),
    command: ['python3', '-I', join(GUEST_MOUNT, GUEST_MAIN), '--listen', '0.0.0.0', '--user', '1000'],
    ...changes,
  };
}

/** Of its Dockerfile, only CMD and the COPY of the guest program count. This machine stands in for the rest. */
export function imageOfTemplate(template: Template, { arn, properties }: Resource): Image {
  const { CodeArtifact, BaseImageVersion, Resources, EgressNetworkConnectors, EnvironmentVariables } =
    properties;
  const asset = template.assetDirectory({ S3Key: CodeArtifact.Uri.replace(/^s3:\/\/[^/]+\//, '') });
  const dockerfile = readFileSync(join(asset, 'Dockerfile'), 'utf8');
  const [, guest] = new RegExp(`^COPY (\\S+) ${GUEST_MOUNT}$`, 'm').exec(dockerfile)!;
  return imageOfSource({
    arn,
    baseVersion: BaseImageVersion,
    memoryMiB: Resources[0].MinimumMemoryInMiB,
    egress: EgressNetworkConnectors,
    files: { [GUEST_MOUNT]: join(asset, guest) },
    command: JSON.parse(/^CMD (.+)$/m.exec(dockerfile)![1]),
    environment: Object.fromEntries(EnvironmentVariables.map(({ Key, Value }) => [Key, Value])),
  });
}
