// What a call sends its caller while it runs. A rerun sends nothing again that its journal has passed.
import { checkParts, type Content, copyJson, textOf } from '../core/content.ts';
import type { ArtifactUpdate } from '../core/contracts/turn.ts';
import { idOf, keyOf } from '../core/keys.ts';
import type { OptionNames } from '../core/known-options.ts';
import { warnOfUnknownFields } from '../telemetry/unknown-fields.ts';
import { statusParts } from './pauses.ts';
import type { DurableCall } from './steps/durable-call.ts';

const ARTIFACT_FIELDS: OptionNames<ArtifactUpdate> = {
  parts: true,
  artifactId: true,
  append: true,
  lastChunk: true,
  name: true,
  description: true,
  metadata: true,
  extensions: true,
};

/** Beyond so many in one step or call, remembering each would cost more than repeating it. */
const MAX_REMEMBERED_PROGRESS = 1000;

/** By the stored call, since its hooks may get a turn of their own. */
const publishedCounts = new WeakMap<object, number>();

/** A rerun skips finished steps, so each step counts its own artifacts. */
function nextArtifactId(durable: DurableCall): string {
  const { call, origin } = durable;
  if (durable.activity.scope.key) return idOf(origin, call.id, durable.nextKey('artifact'));
  const count = publishedCounts.get(call) ?? 0;
  publishedCounts.set(call, count + 1);
  return idOf(origin, call.id, count);
}

export async function publish(call: DurableCall, update: ArtifactUpdate): Promise<string> {
  call.signal.throwIfAborted();
  const { parts, append = false, lastChunk = true, name, description, metadata, extensions } = update;
  warnOfUnknownFields('turn.publish', update, ARTIFACT_FIELDS);
  if (
    [update.artifactId, name, description].some((value) => value !== undefined && typeof value !== 'string')
  ) {
    throw new TypeError("An artifact's artifactId, name and description are strings.");
  }
  if (append && !update.artifactId)
    throw new TypeError('To append, give the artifactId that publish returned.');
  if (update.artifactId?.startsWith('answer-'))
    throw new TypeError("Artifact ids that start with 'answer-' are reserved.");
  const artifactId = update.artifactId || nextArtifactId(call);
  const artifact = {
    artifactId,
    ...copyJson({ name, description, metadata, extensions }),
    parts: checkParts(parts),
  };

  // The journal knows what came before its last record, and the task's log knows the chunks that came after.
  const { log } = call;
  const key = call.nextKey('publish', call.origin, call.call.id, artifactId);
  const isStep = call.activity.scope.key !== undefined;
  if (call.mayHaveRun) await call.load();
  // A step that runs again may give other content, which then replaces the old.
  if (!isStep && log.wasPublished(key)) return artifactId;
  const once = log.entries.size > 0 ? key : undefined;
  await call.run.channel.artifact(artifact, { append, lastChunk, once });
  if (!isStep) log.notePublished(key);
  return artifactId;
}

export async function reportProgress(call: DurableCall, content: Content): Promise<void> {
  const { log, run } = call;
  call.signal.throwIfAborted();
  const parts = statusParts(content);
  const isRemembered = call.activity.scope.count('progress') < MAX_REMEMBERED_PROGRESS;
  const key = isRemembered && call.nextKey('progress', call.origin, keyOf(textOf(parts)));
  if (call.mayHaveRun) await call.load();
  if (key && log.wasPublished(key)) return;
  await run.channel.progress(parts);
  if (key) log.notePublished(key);
}
