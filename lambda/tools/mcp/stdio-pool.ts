import { hash } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import type { Turn } from '../../core/contracts/turn.ts';
import { log } from '../../telemetry/log.ts';
import { type Connection, explainedError } from './connection.ts';
import { secondsOf, type StdioServer } from './server.ts';
import { ServerProcess } from './stdio-process.ts';

const DEFAULT_MAX_PROCESSES = 4;

interface Slot {
  name: string;
  key: string;
  process: ServerProcess;
  /** The contexts that keep the process alive. */
  holders: Set<string>;
  requests: number;
  /** A process that has only listed its tools remembers nothing that a context would miss. */
  called: boolean;
  /** Set from when the process is told to end. It counts toward the limit until it is gone. */
  ending?: Promise<void>;
}

/** In order of last use. They belong to this process and not to a tool, since a factory makes new tools for each context. */
const slots = new Set<Slot>();
const changes = new EventEmitter().setMaxListeners(0);

export const processKey = ({ name, command, args, cwd }: StdioServer): string =>
  `a2a-cdk/mcp-process:${name}:${hash('sha256', JSON.stringify([command, args, cwd])).slice(0, 12)}`;

// The variables are left out of `processKey`, which is stored with the conversation.
const slotKey = (server: StdioServer, contextKey: string): string =>
  JSON.stringify([processKey(server), server.env, server.shared || contextKey]);

/** Runs `work` on the context's process, and starts one if there is none. */
export async function inProcess<Result>(
  server: StdioServer,
  purpose: 'list' | 'call',
  turn: Turn,
  notes: Set<string>,
  work: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  const slot = await acquire(server, turn);
  try {
    return await slot.process.use(server, turn, async (connection) => {
      const earlier = turn.state.get<string>(processKey(server));
      slot.called ||= purpose === 'call';
      if (purpose === 'call' && earlier !== slot.process.id) {
        if (earlier) notes.add(`Note: ${server.name} was started again, and what it kept in memory is gone.`);
        await turn.state.set(processKey(server), slot.process.id);
      }
      return work(connection);
    });
  } finally {
    slot.requests--;
    if (slots.delete(slot)) slots.add(slot);
    void endIfUnwanted(slot);
    changes.emit('change');
  }
}

/** Ends the context's process, unless another context holds it too. */
export async function leaveProcess(server: StdioServer, contextKey: string): Promise<void> {
  const key = slotKey(server, contextKey);
  const held = [...slots].filter((slot) => slot.key === key);
  for (const slot of held) slot.holders.delete(contextKey);
  await Promise.all(held.map(endIfUnwanted));
}

async function acquire(server: StdioServer, { contextKey, signal }: Turn): Promise<Slot> {
  const { name, maxProcesses = DEFAULT_MAX_PROCESSES } = server;
  const key = slotKey(server, contextKey);
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), secondsOf(server) * 1000);
  try {
    for (;;) {
      const all = [...slots].filter((slot) => slot.name === name);
      let slot = all.find((each) => each.key === key && each.process.usable);
      if (!slot && all.length < maxProcesses) {
        slot = {
          name,
          key,
          process: new ServerProcess(server),
          holders: new Set(),
          requests: 0,
          called: false,
        };
        slots.add(slot);
      }
      all.filter(({ process }) => !process.usable).forEach((dead) => void endIfUnwanted(dead));
      if (slot) {
        slot.requests++;
        slot.holders.add(contextKey);
        return slot;
      }
      if (!all.some(({ ending }) => ending !== undefined)) makeRoom(all);
      await once(changes, 'change', { signal: AbortSignal.any([signal, patience.signal]) }).catch(() => {
        throw explainedError(
          `all ${maxProcesses} of its processes stayed busy. Raise maxProcesses, or set shared.`,
        );
      });
    }
  } finally {
    clearTimeout(timer);
  }
}

function makeRoom(all: Slot[]): void {
  const idle = all.filter(({ requests }) => requests === 0);
  const slot = idle.find(({ called }) => !called) ?? idle[0];
  if (!slot) return;
  if (slot.called)
    log.info("An MCP server's idle process was ended at maxProcesses", { mcpServer: slot.name });
  slot.holders.clear();
  void endIfUnwanted(slot);
}

async function endIfUnwanted(slot: Slot): Promise<void> {
  if (slot.requests > 0 || (slot.holders.size > 0 && slot.process.usable)) return;
  await (slot.ending ??= slot.process.end().then(() => {
    slots.delete(slot);
    changes.emit('change');
  }));
}
