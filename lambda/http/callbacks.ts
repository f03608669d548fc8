import type { TaskService } from '../tasks/operations.ts';
import { CALLBACK_PATH, type PostedBody, replyTo } from '../turn/steps/callbacks.ts';
import { jsonReply, type Reply } from './reply.ts';
import type { Route } from './route-table.ts';

/** Any path below the callbacks' own is an address, so that a mistyped one gets the same refusal as a used one. */
export function callbackRoute(tasks: TaskService): Route<(request: Request) => Promise<Reply>> {
  return [
    `POST /${CALLBACK_PATH}*`,
    async ({ url, body }) => {
      const secret = new URL(url).pathname.split('/').findLast(Boolean) ?? '';
      const receipt = await tasks.receiveCallback(secret, (body ?? []) as PostedBody);
      return jsonReply(replyTo(receipt), {}, receipt.status);
    },
  ];
}
