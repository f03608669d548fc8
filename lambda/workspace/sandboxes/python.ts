import { readFile } from 'node:fs/promises';
import { Bash } from 'just-bash';
import { MAX_FILE_BYTES, MAX_OUTPUT_CHARACTERS, MIB } from '../limits.ts';
import { WORK_MOUNT } from '../protocol.ts';
import { DraftFs } from './draft-fs.ts';
import { isOverdue, type Job, type Outcome, outOfTime } from './job.ts';

/** Holds our Python modules and what they exchange with us. It exists only in this process's memory. */
const KIT = '/.repl';
/** The version of the saved variables, which repl_state.py writes and reads. */
const STATE_FORMAT = 1;
const MODULES = ['repl_call', 'repl_execute', 'repl_files', 'repl_pickler', 'repl_state'];
/** just-bash moves a file to Python in one piece, of at most 8 MiB. */
const PIECE_BYTES = 8 * MIB;
const MAX_STATE_BYTES = 32 * MIB;

/** Lets repl_files.py move larger files: `pieces/<n>` is piece n of the file that `pieces/of` names. */
class PiecewiseFs extends DraftFs {
  #whole = '';
  #content: Uint8Array | undefined;

  override async readFileBuffer(path: string, seen?: Set<string>): Promise<Uint8Array> {
    const offset = this.#offsetOf(path);
    if (offset === undefined) return super.readFileBuffer(path, seen);
    this.#content ??= await super.readFileBuffer(this.#whole);
    return this.#content.subarray(offset, offset + PIECE_BYTES);
  }

  override async writeFile(...[path, content, options]: Parameters<DraftFs['writeFile']>): Promise<void> {
    if (path === `${KIT}/pieces/of`) {
      this.#whole = Buffer.from(content).toString();
      this.#content = undefined;
    } else if (path === `${KIT}/pieces/more`) await this.appendFile(this.#whole, content);
    else await super.writeFile(path, content, options);
  }

  #offsetOf(path: string): number | undefined {
    const index = path.startsWith(`${KIT}/pieces/`) ? Number(path.split('/').at(-1)) : NaN;
    return Number.isInteger(index) ? index * PIECE_BYTES : undefined;
  }
}

export async function runPython(job: Job): Promise<Outcome> {
  const fs = new PiecewiseFs(job.folder);
  for (const name of MODULES) {
    fs.writeFileSync(`${KIT}/${name}.py`, await readFile(new URL(`python/${name}.py`, import.meta.url)));
  }
  for (let piece = 0; piece * PIECE_BYTES < MAX_FILE_BYTES; piece++)
    fs.writeFileSync(`${KIT}/pieces/${piece}`, '');
  for (const name of ['of', 'more']) fs.writeFileSync(`${KIT}/pieces/${name}`, '');
  if (job.state) fs.writeFileSync(`${KIT}/state`, job.state);
  const call = {
    source: job.source,
    format: STATE_FORMAT,
    maxFileBytes: MAX_FILE_BYTES,
    maxStateBytes: MAX_STATE_BYTES,
    maxOutputBytes: MAX_OUTPUT_CHARACTERS - 4000, // Leaves room for our own notes.
  };
  fs.writeFileSync(`${KIT}/call.json`, JSON.stringify(call));

  const bash = new Bash({
    fs,
    cwd: WORK_MOUNT,
    env: { HOME: WORK_MOUNT },
    python: true,
    executionLimits: { maxPythonTimeoutMs: job.timeoutSeconds * 1000, maxOutputSize: MIB },
  });
  const boot = `sys.dont_write_bytecode = True; sys.path.insert(0, "/host${KIT}"); import repl_call; repl_call.main()`;
  const startedAt = Date.now();
  const { stdout, stderr, exitCode } = await bash.exec(`python3 -c '${boot}'`);

  if (fs.overflow || !(await fs.exists(`${KIT}/ended.json`))) {
    const cause = stderr.slice(-2000).trim() || 'Very deep recursion can do this: try a loop.';
    const early = `Python ended early, with exit code ${exitCode}. ${cause}`;
    return {
      result: {
        output: stdout,
        cwd: WORK_MOUNT,
        stopped: fs.overflow ?? (isOverdue(job, startedAt) ? outOfTime(job) : early),
      },
    };
  }
  const ended = JSON.parse(await fs.readFile(`${KIT}/ended.json`)) as Omit<Outcome['result'], 'output'>;
  const result = { output: stdout + stderr, cwd: ended.cwd };
  if (ended.stopped) return { result: { ...result, stopped: ended.stopped } };
  return {
    result: { ...result, exitCode: ended.exitCode },
    files: await fs.changes(),
    state: await fs.readFileBuffer(`${KIT}/state`),
  };
}
