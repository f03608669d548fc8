// A callback is a list of two records, under the hash of its secret. The first names its task. The second is the
// post or the timeout, whichever was written first.
import { randomBytes, randomUUID } from 'node:crypto';
import type { Json } from '../../core/content.ts';
import type { Wait } from '../../core/errors.ts';
import { findInexactNumber, markInexactNumbers } from '../../core/json-numbers.ts';
import { isDeeperThan } from '../../core/json-shape.ts';
import { keyOf } from '../../core/keys.ts';
import { asStored, recordFormat } from '../../core/record-format.ts';
import type { JournalHost, JournalStore } from './journal-host.ts';
import { MAX_CALLBACK_BODY_BYTES } from './limits.ts';

/** Below the agent's address. The gateway lets all of `.well-known` through with no credential, as the card needs. */
export const CALLBACK_PATH = '.well-known/a2a-callbacks/';

const SECRET_BYTES = 32;
const SECRET = /^[\w-]{43}$/;
const MAX_NESTING = 64;

interface Opening {
  task: string;
  until: number;
  expiresAt: number;
}

/** Both are absent after a timeout. */
export interface Post {
  body?: Json;
  at?: number;
}

type Closing = Post & { writeId: string };

const OPENING_FORMAT = recordFormat<Opening>('callback', { readers: { 1: asStored } });
const CLOSING_FORMAT = recordFormat<Closing>("callback's outcome", { readers: { 1: asStored } });

export const callbackKey = (secret: string): string => keyOf('callback', secret);

/** Resolves to the new callback's secret. */
export async function openCallback({ store, task, expiresAt }: JournalHost, until: number): Promise<string> {
  const secret = randomBytes(SECRET_BYTES).toString('base64url');
  await store.append(
    callbackKey(secret),
    0,
    OPENING_FORMAT.write({ task, until, expiresAt }),
    expiresAt,
    'callback',
  );
  return secret;
}

export const postIn = (closing: string): Post => CLOSING_FORMAT.read(closing);

/** Resolves to false if it has been posted to, or has timed out. */
export function closeCallback(
  store: JournalStore,
  key: string,
  expiresAt: number,
  post?: Post,
): Promise<boolean> {
  return store.append(key, 1, CLOSING_FORMAT.write({ writeId: randomUUID(), ...post }), expiresAt);
}

/** For a callback whose wait is over. If nothing was posted, nothing can be from now on. */
export async function outcomeOfCallback({ store, expiresAt }: JournalHost, key: string): Promise<Post> {
  const read = async (): Promise<string | undefined> => (await store.read(key))[1];
  const closing = (await read()) ?? ((await closeCallback(store, key, expiresAt)) ? undefined : await read());
  return closing ? postIn(closing) : {};
}

export async function isOver(store: JournalStore, { until, callbacks }: Wait, now: number): Promise<boolean> {
  if (until <= now) return true;
  const lists = await Promise.all(callbacks.map((key) => store.read(key)));
  return lists.some((records) => records.length > 1);
}

/** Where posts arrive. */
export interface CallbackInbox {
  store: JournalStore;
  now(): number;
  /** Saves the post by calling `save`, unless the task has ended, and sees that the task notices. */
  deliver(task: string, save: () => Promise<boolean>): Promise<boolean>;
}

export type PostedBody = AsyncIterable<Uint8Array> | Uint8Array[];

/** The reply to a post. It never quotes the address or the body. */
export interface Receipt {
  status: 202 | 400 | 404 | 413;
  message: string;
}

export function replyTo({ status, message }: Receipt): object {
  return status === 202 ? {} : { error: { code: status, message } };
}

/** The body is judged first, so that its refusals say nothing of the address, and leave that unused. */
export async function receiveCallback(
  inbox: CallbackInbox,
  secret: string,
  chunks: PostedBody,
): Promise<Receipt> {
  const posted = await readPost(chunks);
  if ('status' in posted) return posted;
  const { store } = inbox;
  const key = callbackKey(secret);
  const [opening, closing] = SECRET.test(secret) ? await store.read(key) : [];
  const open = opening && !closing ? OPENING_FORMAT.read(opening) : undefined;
  const isTaken =
    open &&
    open.until > inbox.now() &&
    (await inbox.deliver(open.task, () =>
      closeCallback(store, key, open.expiresAt, { ...posted, at: inbox.now() }),
    ));
  return isTaken
    ? { status: 202, message: 'Accepted.' }
    : { status: 404, message: 'This address is wrong, used or expired.' };
}

async function readPost(chunks: PostedBody): Promise<{ body: Json } | Receipt> {
  const refuse = (problem: string, status: Receipt['status'] = 400): Receipt => ({
    status,
    message: `The body ${problem}.`,
  });
  const read: Uint8Array[] = [];
  let [size, text, body] = [0, '', null as Json];
  try {
    for await (const chunk of chunks) {
      if ((size += chunk.length) > MAX_CALLBACK_BODY_BYTES)
        return refuse(`is over the limit of ${MAX_CALLBACK_BODY_BYTES} bytes`, 413);
      read.push(chunk);
    }
    text = new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(read));
    body = JSON.parse(text) as Json;
  } catch {
    return refuse('is not JSON in UTF-8');
  }
  if (isDeeperThan(MAX_NESTING, body)) return refuse(`nests more than ${MAX_NESTING} levels deep`);
  if (findInexactNumber(markInexactNumbers(text, body)))
    return refuse('has a number whose digits would change as a double. Send it as a string');
  return { body };
}
