import { join } from 'node:path';
import { GUEST_FOLDERS, GUEST_MOUNT } from '../../../lambda/workspace/linux/guest-files.ts';
import { DEFAULT_MEMORY_MIB, MEMORY_VARIABLE } from '../../../lambda/workspace/linux/microvm/settings.ts';
import { ACCOUNT, REGION } from '../template.ts';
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

export const BASE_VERSION = '3';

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
  const { memoryMiB = DEFAULT_MEMORY_MIB } = changes;
  return {
    arn: `arn:aws:lambda:${REGION}:${ACCOUNT}:microvm-image:sandbox`,
    version: '1.0',
    state: 'SUCCESSFUL',
    status: 'ACTIVE',
    baseVersion: BASE_VERSION,
    memoryMiB,
    egress: [managedConnector('INTERNET_EGRESS')],
    files: Object.fromEntries(GUEST_FOLDERS.map((name) => [join(GUEST_MOUNT, name), join(source, name)])),
    environment: { [MEMORY_VARIABLE]: String(memoryMiB) },
    ...changes,
  };
}
