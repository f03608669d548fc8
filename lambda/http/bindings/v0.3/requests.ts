// The SDK's translation coerces or crashes on a wrong type, so v0.3 params are checked first, under their own names.
import * as z from 'zod/mini';
import { LIMITS } from '../../requests/limits.ts';
import { base64, flag, list, message, struct } from '../../requests/proto-json.ts';
import {
  absoluteUrl,
  headerValue,
  historyLength,
  name,
  names,
  referenceTaskIds,
  token,
} from '../../requests/schemas.ts';

const metadata = z.optional(struct);

const file = message(
  {
    bytes: z.nullish(base64),
    uri: z.optional(z.string('must be a string').check(absoluteUrl)),
    name: z.optional(name),
    mimeType: z.optional(name),
  },
  ['bytes'],
);

const part = z.discriminatedUnion(
  'kind',
  [
    z.object({ kind: z.literal('text'), text: z.string('must be a string'), metadata: z.nullish(struct) }),
    z.object({ kind: z.literal('data'), data: struct, metadata: z.nullish(struct) }),
    z.object({
      kind: z.literal('file'),
      file: z
        .pipe(
          file,
          z.transform(({ bytes, ...rest }) => (typeof bytes === 'string' ? { bytes, ...rest } : rest)),
        )
        .check(z.refine((fields) => 'bytes' in fields !== 'uri' in fields, 'must have either bytes or uri')),
      metadata: z.nullish(struct),
    }),
  ],
  'must be text, file or data',
);

const webhook = message({
  id: z.optional(name),
  url: token.check(absoluteUrl),
  token: z.optional(headerValue),
  authentication: z.optional(
    message({
      // v1.0 has room for one.
      schemes: z.pipe(
        list(name, 1, LIMITS.listEntries),
        z.transform((schemes) => schemes.slice(0, 1)),
      ),
      credentials: z.optional(headerValue),
    }),
  ),
});

const send = message({
  message: message({
    messageId: name,
    role: z.enum(['user', 'agent'], 'must be user or agent'),
    parts: list(
      z.pipe(
        part,
        z.transform((fields) => ({ ...fields, metadata: fields.metadata ?? undefined })),
      ),
      1,
      LIMITS.parts,
    ),
    contextId: z.optional(name),
    taskId: z.optional(name),
    extensions: names,
    referenceTaskIds,
    metadata,
  }),
  configuration: z.optional(
    message({
      acceptedOutputModes: names,
      pushNotificationConfig: z.optional(webhook),
      historyLength,
      // v0.3 servers wait unless told not to, but the SDK's translation assumes the opposite.
      blocking: z._default(flag, true),
    }),
  ),
  metadata,
});

const task = message({ id: name });

/** Each method's params, and the operation that it stands for. */
export const LEGACY_METHODS = {
  'message/send': [send, 'SendMessage'],
  'message/stream': [send, 'SendStreamingMessage'],
  'tasks/get': [message({ id: name, historyLength }), 'GetTask'],
  'tasks/cancel': [task, 'CancelTask'],
  'tasks/resubscribe': [task, 'SubscribeToTask'],
  'tasks/pushNotificationConfig/set': [
    message({ taskId: name, pushNotificationConfig: webhook }),
    'CreateTaskPushNotificationConfig',
  ],
  'tasks/pushNotificationConfig/get': [
    message({ id: name, pushNotificationConfigId: z.optional(name) }),
    'GetTaskPushNotificationConfig',
  ],
  'tasks/pushNotificationConfig/list': [task, 'ListTaskPushNotificationConfigs'],
  'tasks/pushNotificationConfig/delete': [
    message({ id: name, pushNotificationConfigId: name }),
    'DeleteTaskPushNotificationConfig',
  ],
  'agent/getAuthenticatedExtendedCard': [message({}), 'GetExtendedAgentCard'],
} as const;
