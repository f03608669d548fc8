// A 2025-11-25 client whose stream breaks asks again with the last event's id. That id holds all that another
// instance needs to take the call up. It grants nothing: it only selects among the caller's own tasks.
import * as z from 'zod/mini';
import { Failure } from '../../http/failures.ts';

/** Earlier clients fail on an event with no data, and later ones do not resume. */
const RESUMING_VERSION = '2025-11-25';
const MAX_ID_LENGTH = 2048;

const rpcId = z.union([z.string(), z.int()]);
const bookmark = z.object({
  id: rpcId,
  progressToken: z.optional(rpcId),
  taskId: z.string(),
  answerBy: z.number(),
});

type Bookmark = z.output<typeof bookmark>;

/** The event that opens a call's stream, or nothing. */
export function primingEvent({ headers }: Request, mark: Bookmark): string {
  const id = Buffer.from(JSON.stringify(mark)).toString('base64url');
  const resumes = headers.get('mcp-protocol-version') === RESUMING_VERSION && id.length <= MAX_ID_LENGTH;
  return resumes ? `id: ${id}\ndata: \n\n` : '';
}

export function bookmarkIn({ headers }: Request): Bookmark {
  const id = headers.get('last-event-id');
  if (!id) {
    const problem = 'This server opens no stream of its own. Send requests with POST.';
    throw new Failure('METHOD_NOT_ALLOWED', problem, { headers: { allow: 'POST' } });
  }
  try {
    return bookmark.parse(JSON.parse(Buffer.from(id, 'base64url').toString()));
  } catch {
    throw new Failure('INVALID_REQUEST', 'Last-Event-ID is not the id of an event from this server.');
  }
}

/** The call that waits for the bookmark's task. */
export function callFor({ id, progressToken, taskId }: Bookmark, name: string): object {
  const params = {
    name,
    arguments: { taskId },
    ...(progressToken !== undefined && { _meta: { progressToken } }),
  };
  return { jsonrpc: '2.0', id, method: 'tools/call', params };
}
