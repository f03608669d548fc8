import { StreamResponse as StreamResponseCodec } from '@a2a-js/sdk';
import { V03PushNotificationSerializer } from '@a2a-js/sdk/compat/v0_3/server';
import type { StreamResponse } from '../../core/wire.ts';

/** A v0.3 webhook gets a task on each change of status, and reads the artifacts with `tasks/get`. */
export function legacyPayload(event: StreamResponse): { contentType: string; body: string } | undefined {
  if ('artifactUpdate' in event) return undefined;
  const asTask =
    'statusUpdate' in event ? { task: { ...event.statusUpdate, id: event.statusUpdate.taskId } } : event;
  return new V03PushNotificationSerializer().serialize(StreamResponseCodec.fromJSON(asTask));
}
