// Speaks to the guest program about one call. Untrusted code shares its machine, so each reply is checked.
import * as z from 'zod/mini';
import { MAX_ENTRIES, MAX_OUTPUT_CHARACTERS } from '../limits.ts';
import type { Entry, Machine, Range, Standing } from '../linux-protocol.ts';
import type { Program } from '../protocol.ts';
import { type Machines, SandboxLost } from './machines.ts';

/** Of the requests. guest/calls.py refuses any other, and the sandbox is then replaced. */
const FORMAT = 1;

const text = (most: number): z.ZodMiniString<string> => z.string().check(z.maxLength(most));
const list = <Item extends z.ZodMiniType>(item: Item): z.ZodMiniArray<Item> =>
  z.array(item).check(z.maxLength(2 * MAX_ENTRIES));
const path = text(1024);

const ENDED = z.object({
  status: z.literal('ended'),
  result: z.object({
    output: text(2 * MAX_OUTPUT_CHARACTERS),
    exitCode: z.optional(z.int()),
    stopped: z.optional(text(4000)),
    cwd: z.string(),
  }),
  changes: z.optional(
    z.object({
      removed: list(path),
      written: list(
        z.object({ path, size: z.optional(z.int().check(z.gte(0))), executable: z.optional(z.boolean()) }),
      ),
      /** Of the written files, if they are small. */
      contents: z.optional(list(z.string())),
    }),
  ),
});
const DONE = z.object({ status: z.literal('done') });
const REPLIES = {
  prepare: z.object({ status: z.literal('prepared'), needs: list(path) }),
  put: DONE,
  run: z.union([z.object({ status: z.literal('running') }), ENDED]),
  get: z.object({ status: z.literal('read'), contents: list(z.string()) }),
  stop: DONE,
};

interface Requests {
  /** Says what the workspace holds, and learns which files the guest lacks. */
  prepare: { entries: Entry[]; keptSerial?: number };
  put: { pieces: (Range & { base64: string })[] };
  /** Starts the code unless it has started, and waits a few seconds for its end. */
  run: { program: Program; limits: Record<string, number> };
  get: { ranges: Range[] };
  stop: object;
}

export type Ended = z.infer<typeof ENDED>;
export type Guest = <Name extends keyof Requests>(
  operation: Name,
  input: Requests[Name],
) => Promise<z.infer<(typeof REPLIES)[Name]>>;

/** Another instance, or a change to the files, came first. The call is looked up again. */
export class Overtaken extends Error {}

export function guestClient(
  machines: Machines,
  machine: Machine,
  standing: Standing,
  signal: AbortSignal,
): Guest {
  return async (operation, input) => {
    const { ticket, serial, isStarted } = standing;
    const request = { format: FORMAT, ticket, serial, isStarted, operation, ...input };
    const reply = (await machines.send(machine, request, signal)) as {
      status?: unknown;
      problem?: unknown;
    } | null;
    if (reply?.status === 'stale') throw new Overtaken();
    const { data } = REPLIES[operation].safeParse(reply);
    if (data) return data as never;
    throw new SandboxLost(
      typeof reply?.problem === 'string' ? reply.problem.slice(0, 300) : 'Its reply made no sense.',
    );
  };
}
