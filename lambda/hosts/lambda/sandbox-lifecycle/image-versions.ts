import type { MicrovmService } from './microvm-service.ts';

const byNumber = (left = '', right = ''): number => left.localeCompare(right, 'en', { numeric: true });

export async function newestBaseVersion(service: MicrovmService, baseImageArn: string): Promise<string> {
  const newest = (await service.baseVersions(baseImageArn))
    .filter(({ status = 'AVAILABLE' }) => status === 'AVAILABLE')
    .map(({ imageVersion }) => imageVersion)
    .sort(byNumber)
    .at(-1);
  if (newest) return newest;
  throw new Error(`Lambda lists no available version of ${baseImageArn}. Update a2a-cdk for a newer base.`);
}

/**
 * Deletes the versions that are older than all of `kept`, and that no VM runs. What it cannot delete waits for the next update, and
 * fails no deployment.
 */
export async function pruneVersions(
  service: MicrovmService,
  imageArn: string,
  ...kept: string[]
): Promise<void> {
  const warn = (error: unknown): void =>
    console.warn(`An old version of ${imageArn} stays: ${String(error)}`);
  try {
    const inUse = new Set((await service.liveVms(imageArn)).map(({ imageVersion }) => imageVersion));
    for (const { imageVersion, state } of await service.versions(imageArn)) {
      const isSpare = kept.every((each) => byNumber(imageVersion, each) < 0) && !inUse.has(imageVersion);
      if (isSpare && state !== 'DELETED' && state !== 'DELETING')
        await service.deleteVersion(imageArn, imageVersion).catch(warn);
    }
  } catch (error) {
    warn(error);
  }
}
