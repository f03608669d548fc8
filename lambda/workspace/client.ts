import { createHash, randomUUID } from 'node:crypto';
import type { Workspace, WorkspaceEntry } from '../core/contracts/workspace.ts';
import { willResume } from '../core/errors.ts';
import { inOrder } from '../core/in-order.ts';
import { REQUEST_FORMAT } from './formats.ts';
import { checkFileSize, CHUNK_BYTES, WorkspaceError } from './limits.ts';
import type { Ask, InputOf, OperationName, Program, ResultOf, RunResult, Transport } from './protocol.ts';

export interface SandboxWorkspace extends Workspace {
  /** Postpones the sweep of a workspace that exists. */
  keepAlive(): Promise<void>;
  /** Removes the workspace, with our own records in it. Safe to repeat, also after a crash half way. */
  erase(): Promise<void>;
  /** Reads it without postponing its sweep. */
  passive(): Pick<Workspace, 'read' | 'list'>;
  /** Runs a program at most once for each `callId`. A repeat gets the first result. */
  run(callId: string, program: Program, signal: AbortSignal, runner?: Runner): Promise<RunResult>;
}

export interface RunRequest {
  callKey: string;
  program: Program;
}

/** Runs a program somewhere other than beside the files. It sees to a cancel itself. */
export type Runner = (ask: Ask, request: RunRequest, signal: AbortSignal) => Promise<RunResult>;

/** What ends a context's sandbox, which holds a copy of its files. Code that can start one adds it. */
export const beforeErasure = new Set<(ask: Ask) => Promise<void>>();

const TRANSFER_TRIES = 3;

/** The methods use no `this`, so a copy made by spreading works. */
export function workspaceClient(contextKey: string, transport: Transport): SandboxWorkspace {
  async function call<Name extends OperationName>(
    operation: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
  ): Promise<ResultOf<Name>> {
    const reply = await transport(REQUEST_FORMAT.stamp({ contextKey, operation, input }), signal);
    if ('refusal' in reply) throw new WorkspaceError(reply.refusal);
    return reply.result;
  }

  async function download(path: string): Promise<Uint8Array | undefined | 'changed'> {
    const first = await call('read', { path, offset: 0 });
    if (!first) return undefined;
    const content = new Uint8Array(first.size);
    content.set(Buffer.from(first.base64, 'base64'));
    for (let offset = CHUNK_BYTES; offset < first.size; offset += CHUNK_BYTES) {
      const chunk = await call('read', { path, offset });
      if (chunk?.version !== first.version) return 'changed';
      content.set(Buffer.from(chunk.base64, 'base64'), offset);
    }
    return content;
  }

  async function upload(path: string, content: Buffer): Promise<boolean> {
    const uploadId = randomUUID();
    for (let offset = 0; offset === 0 || offset < content.length; offset += CHUNK_BYTES) {
      const base64 = content.toString('base64', offset, offset + CHUNK_BYTES);
      if ((await call('write', { path, uploadId, offset, size: content.length, base64 })) === 'lost')
        return false;
    }
    return true;
  }

  async function run(
    callId: string,
    program: Program,
    signal: AbortSignal,
    runner?: Runner,
  ): Promise<RunResult> {
    const callKey = createHash('sha256')
      .update(JSON.stringify([callId, program]))
      .digest('hex');
    if (runner) return runner(call, { callKey, program }, signal);
    try {
      // The other side waits for the lock before it says `busy`, so this does not spin.
      for (;;) {
        const result = await call('run', { callKey, program }, signal);
        if (result !== 'busy') return result;
        signal.throwIfAborted();
      }
    } catch (error) {
      if (!signal.aborted) throw error;
      // Dropping a request does not stop its invocation. That suits a turn that will resume and ask again.
      if (!willResume(signal.reason))
        await Promise.allSettled([call('cancel', { callKey }, AbortSignal.timeout(5000))]);
      throw signal.reason;
    }
  }

  return {
    async read(path): Promise<Uint8Array | undefined> {
      for (let tries = 0; tries < TRANSFER_TRIES; tries++) {
        const content = await download(path);
        if (content !== 'changed') return content;
      }
      throw new WorkspaceError(`${JSON.stringify(path)} kept changing while it was read.`);
    },
    async write(path, content): Promise<void> {
      checkFileSize(path, Buffer.byteLength(content));
      const bytes = Buffer.from(content);
      for (let tries = 0; tries < TRANSFER_TRIES; tries++) if (await upload(path, bytes)) return;
      throw new WorkspaceError(`The upload of ${JSON.stringify(path)} kept being interrupted.`);
    },
    list: (path = ''): Promise<WorkspaceEntry[]> => call('list', { path }),
    async remove(path): Promise<void> {
      await call('remove', { path });
    },
    async keepAlive(): Promise<void> {
      await call('keepAlive', {});
    },
    async erase(): Promise<void> {
      for (const end of beforeErasure) await end(call);
      await call('erase', {});
    },
    passive: () =>
      workspaceClient(contextKey, (request, signal) => transport({ ...request, isPassive: true }, signal)),
    // The lock alone would not keep the order of a model's calls.
    run: (callId, program, signal, runner): Promise<RunResult> =>
      inOrder(`sandbox ${contextKey}`, signal, () => run(callId, program, signal, runner)),
  };
}
