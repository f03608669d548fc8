// Clients refuse a large event, so one is sent as several that add up to it.
import type {
  WireArtifactUpdate,
  WireStatusUpdate,
  StreamResponse,
  WirePart,
  WireTask,
} from '../../core/wire.ts';
import { MAX_EVENT_BYTES } from '../limits.ts';

/** JSON needs at most six bytes for a character. */
const TEXT_PIECE = /[^]{1,262144}/gu;

function fits(value: unknown): boolean {
  return Buffer.byteLength(JSON.stringify(value)) <= MAX_EVENT_BYTES;
}

function pieces(part: WirePart): WirePart[] {
  return part.text?.match(TEXT_PIECE)?.map((text) => ({ ...part, text })) ?? [part];
}

function splitArtifact({ artifact, append, lastChunk, ...ids }: WireArtifactUpdate): StreamResponse[] {
  return artifact.parts.flatMap(pieces).map((part, index, all) => ({
    artifactUpdate: {
      ...ids,
      artifact: { ...artifact, parts: [part] },
      ...((append || index > 0) && { append: true }),
      ...(lastChunk && index === all.length - 1 && { lastChunk }),
    },
  }));
}

/** Only a chunk of the answer can make a status this large. */
function splitStatus(update: WireStatusUpdate): StreamResponse[] {
  const { message } = update.status;
  if (!message) return [{ statusUpdate: update }];
  return message.parts.flatMap(pieces).map((part, index) => ({
    statusUpdate: {
      ...update,
      status: {
        ...update.status,
        message: { ...message, messageId: `${message.messageId}-${index}`, parts: [part] },
      },
      ...(index > 0 && { metadata: { answerChunk: 'append' } }),
    },
  }));
}

/** History is left to GetTask. If that is not enough, artifacts follow as updates, before any final status. */
function splitTask({ history: _, ...task }: WireTask): StreamResponse[] {
  if (fits(task)) return [{ task }];
  const { artifacts = [], status, ...rest } = task;
  const ids = { taskId: task.id, contextId: task.contextId };
  const isRunning = status.state === 'TASK_STATE_SUBMITTED' || status.state === 'TASK_STATE_WORKING';
  return [
    {
      task: {
        ...rest,
        status: isRunning ? status : { state: 'TASK_STATE_WORKING', timestamp: status.timestamp },
      },
    },
    ...artifacts.flatMap((artifact) => splitEvent({ artifactUpdate: { ...ids, artifact } })),
    ...(isRunning ? [] : [{ statusUpdate: { ...ids, status } }]),
  ];
}

export function splitEvent(event: StreamResponse): StreamResponse[] {
  if (fits(event)) return [event];
  if ('task' in event) return splitTask(event.task);
  if ('artifactUpdate' in event) return splitArtifact(event.artifactUpdate);
  return 'statusUpdate' in event ? splitStatus(event.statusUpdate) : [event];
}
