import type { Duration } from 'aws-cdk-lib';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type { OptionNames } from '../../lambda/core/known-options.ts';
import { unknownNames } from '../core/unknown-names.ts';
import { DEFAULT_RETENTION, retentionProblems } from './retention.ts';

/** Lets a deployed construct change and keep its data. CDK cannot see what was deployed, so these say it. */
export interface MigrationOptions {
  /**
   * The construct's path in its stack when it was first deployed, such as `Support` or `Shop/Support`. With it, a
   * renamed or moved construct keeps every resource, and its default `serverId` or `rootPath`.
   *
   * On a deployed stack, changing or removing it replaces them all. See docs/operations.md#renaming-or-moving.
   * @default its present path
   */
  readonly formerPath?: string;
  /**
   * The earlier values of `encryptionKey`, with `'aws-managed'` for none. What they encrypted stays readable.
   * Start with the one that the file system was made with: it stays on that, since EFS cannot change its key.
   *
   * On a deployed stack, changing the first replaces the file system with an empty one, and removing another cuts
   * off the objects that it encrypted. See docs/operations.md#encryption-keys.
   * @default the key has never changed
   */
  readonly formerEncryptionKeys?: (kms.IKey | 'aws-managed')[];
  /**
   * The value of `retention` before it was lowered. Objects and workspaces are kept this long, for the tasks that
   * were stored with it.
   *
   * On a deployed stack, removing it sooner than that cuts off those tasks. See docs/operations.md#retention.
   * @default `retention`
   */
  readonly formerRetention?: Duration;
  /**
   * Unmounts the file system and stops the workspace function, for the one deployment that changes `vpc` or
   * `vpcSubnets`. The files stay.
   *
   * On a deployed stack, turns cannot use their files until it is removed. See docs/operations.md#the-network.
   * @default false
   */
  readonly workspaceOffline?: boolean;
}

interface Migrating {
  readonly migration?: MigrationOptions;
  readonly retention?: Duration;
  readonly encryptionKey?: kms.IKey;
}

const OPTIONS: OptionNames<MigrationOptions> = {
  formerPath: true,
  formerEncryptionKeys: true,
  formerRetention: true,
  workspaceOffline: true,
};

/** How long what is stored must last, under the present retention or the former one. */
export function longestRetention({ retention = DEFAULT_RETENTION, migration }: Migrating): Duration {
  const former = migration?.formerRetention ?? retention;
  return former.toDays() > retention.toDays() ? former : retention;
}

export function formerKeys({ migration }: Migrating): kms.IKey[] {
  return (migration?.formerEncryptionKeys ?? []).filter((key) => key !== 'aws-managed');
}

/** The key of the first deployment, which is undefined if AWS manages it. */
export function firstKey({ encryptionKey, migration }: Migrating): kms.IKey | undefined {
  const [first = encryptionKey] = migration?.formerEncryptionKeys ?? [];
  return first === 'aws-managed' ? undefined : first;
}

export function* migrationProblems({ migration = {} }: Migrating): Generator<string> {
  const { formerPath, formerEncryptionKeys, formerRetention } = migration;
  // A misspelt option would replace what it was meant to keep.
  yield* unknownNames('migration.', migration, OPTIONS);
  if (formerPath?.split('/').includes(''))
    yield `'migration.formerPath' is '${formerPath}'; give the construct ids below the stack, such as 'Shop/Support'.`;
  if (formerEncryptionKeys?.length === 0)
    yield "'migration.formerEncryptionKeys' is empty; list the earlier key, or 'aws-managed' if there was none.";
  for (const key of formerEncryptionKeys ?? []) {
    if (key !== 'aws-managed' && !key?.keyArn)
      yield `'migration.formerEncryptionKeys' holds something that is no key; give a key object, such as Key.fromKeyArn(...), or 'aws-managed'.`;
  }
  if (formerRetention) yield* retentionProblems(formerRetention, 'migration.formerRetention');
}
