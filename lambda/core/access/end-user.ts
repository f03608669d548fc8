// The person or program that a request is made for, as it travels from agent to agent.
import type { Metadata } from '../content.ts';
import type { CallerName } from '../contracts/task-event.ts';
import type { Caller, EndUser } from '../contracts/turn.ts';
import { isObject } from '../json-shape.ts';

export const END_USER_HEADER = 'A2A-On-Behalf-Of';
/** API Gateway takes 10,240 bytes of headers in all, and a bearer token needs its share. */
const MAX_HEADER_BYTES = 4096;
const MAX_EARLIER_DELEGATES = 8;

/**
 * Whose data this caller's is. Stored keys hold it, so the recipe can never change. A list cannot be taken for any id,
 * whatever an authenticator makes up.
 */
export function ownerOf({ id, onBehalfOf }: CallerName): string | string[] {
  return onBehalfOf ? [onBehalfOf.id, ...(onBehalfOf.via ?? []), id] : id;
}

/** The caller without any claims. */
export function nameOf({ id, onBehalfOf: user }: CallerName): CallerName {
  return {
    id,
    ...(user && { onBehalfOf: { id: user.id, ...(user.via?.length && { via: [...user.via] }) } }),
  };
}

/** The end user of a call that is made for this caller, with only the named claims. */
export function endUserOf({ id, claims, onBehalfOf }: Caller, claimNames: readonly string[]): EndUser {
  const all = onBehalfOf?.claims ?? claims;
  const chosen = Object.fromEntries(Object.entries(all).filter(([name]) => claimNames.includes(name)));
  if (!onBehalfOf) return { id, claims: chosen };
  return { id: onBehalfOf.id, claims: chosen, via: [...(onBehalfOf.via ?? []), id] };
}

/** JSON in printable ASCII. Throws a RangeError for one that a server would refuse. */
export function writeEndUser(user: EndUser): string {
  const header = JSON.stringify(user).replaceAll(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  readEndUser(header);
  return header;
}

const isId = (value: unknown): value is string => typeof value === 'string' && value.trim() !== '';

/** Throws a RangeError whose message the sender may see. */
export function readEndUser(header: string): EndUser {
  const refuse = (problem: string): never => {
    throw new RangeError(`The ${END_USER_HEADER} header ${problem}.`);
  };
  if (header.length > MAX_HEADER_BYTES) refuse(`is over ${MAX_HEADER_BYTES} bytes. Send fewer claims`);
  // Hosts decode other bytes in different ways, and one user would then have two ids.
  if (/[^ -~]/.test(header)) refuse('must be ASCII. Write other characters as \\u escapes');
  let parsed: unknown;
  try {
    parsed = JSON.parse(header);
  } catch {
    refuse('must be one JSON object, such as {"id":"user-17"}');
  }
  const { id, claims = {}, via = [] } = Object(parsed) as Record<string, unknown>;
  if (!isId(id)) return refuse('needs the user\'s id as text, as in {"id":"user-17"}');
  if (!isObject(claims)) refuse('takes an object as claims');
  if (!Array.isArray(via) || !via.every(isId) || via.length > MAX_EARLIER_DELEGATES)
    return refuse(`takes a list of at most ${MAX_EARLIER_DELEGATES} ids as via`);
  return { id, claims: claims as Metadata, ...(via.length > 0 && { via }) };
}
