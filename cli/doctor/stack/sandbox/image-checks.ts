import {
  GetMicrovmImageVersionCommand,
  type GetMicrovmImageVersionOutput,
  LambdaMicrovmsClient,
  type ManagedMicrovmImageVersion,
  paginateListManagedMicrovmImageVersions,
} from '@aws-sdk/client-lambda-microvms';
import type { StartParameters } from '../../../../lambda/workspace/linux/microvm/settings.ts';
import { CLIENT_SETTINGS } from '../../../aws.ts';
import { fail, type Finding, ok, skip, warn } from '../../check.ts';
import { reading } from '../aws-call.ts';

/** A superseded base is deprecated for 60 days, and then expiring for 30. */
const BASE_LIFE_MS = 90 * 86_400_000;
const REBUILD = 'Deploy again, which builds the image on the newest base.';

export async function checkImage(start: StartParameters): Promise<Finding> {
  const { state, status, stateReason = '', resources } = await readImage(start);
  const name = `Version ${start.imageVersion} of ${start.imageIdentifier}`;
  if (state !== 'SUCCESSFUL')
    return fail(`${name} is ${state}. ${stateReason}`.trim(), "The build's log has the cause.");
  if (status !== 'ACTIVE')
    return fail(
      `${name} is ${status}, so no VM can start.`,
      'Run "aws lambda-microvms update-microvm-image-version" with --status ACTIVE.',
    );
  return ok(`${name} is built, for ${resources?.[0]?.minimumMemoryInMiB} MiB.`);
}

export async function checkBase(start: StartParameters): Promise<Finding> {
  const { baseImageArn = '', baseImageVersion = '' } = await readImage(start);
  const versions = await reading('lambda:ListManagedMicrovmImageVersions', versionsOf(baseImageArn));
  // The list says "3" where the image says "3.0".
  const plain = (version = ''): string => version.replace(/\.0$/, '');
  const index = versions.findIndex(({ imageVersion }) => plain(imageVersion) === plain(baseImageVersion));
  const name = `Version ${plain(baseImageVersion)} of ${baseImageArn.split(':').at(-1)}`;
  const [base, successor] = [versions[index], versions[index + 1]];
  if (!base) return warn(`${name} is no longer listed, and may have expired.`, REBUILD);

  // AWS gives no date, and the API has more states than the SDK knows.
  const status: string | undefined = base.status ?? (successor ? undefined : 'AVAILABLE');
  if (status === 'AVAILABLE') return ok(`${name} is not deprecated.`);
  if (!status)
    return skip(`${name} has a successor, but AWS does not say whether it is deprecated.`, REBUILD);
  if (!/DEPRECATED|EXPIRING/.test(status)) return fail(`${name} is ${status}.`, REBUILD);
  const end = successor?.createdAt && new Date(successor.createdAt.getTime() + BASE_LIFE_MS);
  const when = end ? `about ${end.toISOString().slice(0, 10)}` : '90 days after that began';
  return warn(`${name} is ${status.toLowerCase()}. No VM will start from ${when}.`, REBUILD);
}

function readImage({
  imageIdentifier,
  imageVersion,
}: StartParameters): Promise<GetMicrovmImageVersionOutput> {
  const client = new LambdaMicrovmsClient(CLIENT_SETTINGS);
  const reply = client.send(new GetMicrovmImageVersionCommand({ imageIdentifier, imageVersion }));
  return reading('lambda:GetMicrovmImageVersion', reply).finally(() => client.destroy());
}

/** Oldest first. */
async function versionsOf(imageIdentifier: string): Promise<ManagedMicrovmImageVersion[]> {
  const client = new LambdaMicrovmsClient(CLIENT_SETTINGS);
  const versions: ManagedMicrovmImageVersion[] = [];
  try {
    for await (const { items = [] } of paginateListManagedMicrovmImageVersions(
      { client },
      { imageIdentifier },
    ))
      versions.push(...items);
  } finally {
    client.destroy();
  }
  return versions.toSorted((left, right) => Number(left.createdAt) - Number(right.createdAt));
}
