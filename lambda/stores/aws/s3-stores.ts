import { setTimeout as delay } from 'node:timers/promises';
import { GetObjectCommand, PutObjectCommand, type S3Client } from '@aws-sdk/client-s3';
import type { SessionStore, StoredObject } from '../../core/contracts/session-store.ts';
import type { FileStore } from '../../tasks/ports.ts';
import { contentDisposition } from '../content-disposition.ts';

const URL_LIFETIME_SECONDS = 3600;

// If-Match on a deleted object is a 404.
const FAILED_CONDITIONS = new Set(['PreconditionFailed', 'NoSuchKey']);
const CONFLICT_ATTEMPTS = 4;

export interface S3Place {
  client: S3Client;
  bucket: string;
  prefix: string;
}

async function read({ client, bucket, prefix }: S3Place, key: string): Promise<StoredObject | undefined> {
  try {
    const { Body, ETag = '' } = await client.send(
      new GetObjectCommand({ Bucket: bucket, Key: prefix + key }),
    );
    return { body: (await Body?.transformToByteArray()) ?? new Uint8Array(), version: ETag };
  } catch (error) {
    if ((error as Error).name === 'NoSuchKey') return undefined;
    throw error;
  }
}

export function s3Sessions(place: S3Place): SessionStore {
  const { client, bucket, prefix } = place;
  return {
    read: (key) => read(place, key),
    async write(key, body, expected) {
      const condition = expected === undefined ? { IfNoneMatch: '*' } : { IfMatch: expected };
      const request = { Bucket: bucket, Key: prefix + key, Body: body, ...condition };
      for (let attempt = 1; ; attempt++) {
        try {
          return (await client.send(new PutObjectCommand(request))).ETag;
        } catch (error) {
          const { name } = error as Error;
          if (FAILED_CONDITIONS.has(name)) return undefined;
          // A 409 says only that another request was under way, and the SDK does not retry it.
          if (name !== 'ConditionalRequestConflict' || attempt === CONFLICT_ATTEMPTS) throw error;
          await delay(25 * 2 ** attempt * Math.random());
        }
      }
    },
  };
}

export function s3FileStore(place: S3Place): FileStore {
  const { client, bucket, prefix } = place;
  return {
    async put(key, body) {
      await client.send(new PutObjectCommand({ Bucket: bucket, Key: prefix + key, Body: body }));
    },
    get: async (key) => (await read(place, key))?.body,
    async url(key, { filename, mediaType }) {
      const { getSignedUrl } = await import('@aws-sdk/s3-request-presigner');
      const command = new GetObjectCommand({
        Bucket: bucket,
        Key: prefix + key,
        ResponseContentType: mediaType && /^[ -~]+$/.test(mediaType) ? mediaType : 'application/octet-stream',
        ResponseContentDisposition: contentDisposition(filename),
      });
      return getSignedUrl(client, command, { expiresIn: URL_LIFETIME_SECONDS });
    },
  };
}
