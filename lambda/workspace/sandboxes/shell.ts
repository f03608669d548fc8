import { Bash, defineCommand } from 'just-bash';
import { asStored } from '../../core/record-format.ts';
import { workspaceFormat } from '../formats.ts';
import { inMib, MAX_FILE_BYTES, MIB } from '../limits.ts';
import { WORK_MOUNT } from '../protocol.ts';
import { DraftFs } from './draft-fs.ts';
import { isOverdue, type Job, type Outcome, outOfTime } from './job.ts';
import { splitCommandWord } from './split-command.ts';

const MAX_VARIABLES_BYTES = MIB;
/** The defaults stop awk and cut at 100,000 rows, which is an ordinary file. Time and heap still bound the work. */
const MAX_ROWS = 10_000_000;
const LIMITS = {
  maxStringLength: MAX_FILE_BYTES,
  maxCommandCount: 1_000_000,
  maxLoopIterations: MAX_ROWS,
  maxAwkIterations: MAX_ROWS,
  maxSedIterations: MAX_ROWS,
  maxJqIterations: MAX_ROWS,
  maxArrayElements: MAX_ROWS,
  maxCsvRows: MAX_ROWS,
  maxWorkUnits: 100 * MAX_ROWS,
};
/** just-bash's exit code for a limit other than time. */
const OVER_LIMIT = 126;
/** Leaves out special parameters, and those that describe options, which a new shell does not have. */
const KEPT_VARIABLE = /^(?!SHELLOPTS$|BASHOPTS$|OPTIND$)[A-Za-z_]\w*$/;

/** A pipeline's stages run one after another, and just-bash's own `yes` would write MAX_ROWS lines and fill the heap. */
const yes = defineCommand('yes', async (words) => {
  const line = `${words.join(' ') || 'y'}\n`;
  const count = Math.min(1_000_000, Math.ceil((8 * MIB) / line.length));
  return { stdout: line.repeat(count), stderr: '', exitCode: 0 };
});

interface ShellState {
  variables: Record<string, string>;
}

const STATE_FORMAT = workspaceFormat<ShellState>("The shell's state", { readers: { 1: asStored } });

/** just-bash blames a missing python3 on a web browser, and a model that lacks a program tries to install it. */
function explained(output: string): string {
  const plain = output.replaceAll(/^(bash: \S+: command not) available in browser .*/gm, '$1 found');
  // These three parse their text themselves, out of reach of `splitCommandWord`.
  if (/^bash: [^\s:]+ .*: command not found$/m.test(plain))
    return `${plain.trimEnd()}\n[Inside eval, source and ./script, this shell takes a command from a variable as one word. Write eval "$command", or run the script with bash.]`;
  if (!/^bash: \S+: command not found$/m.test(plain)) return plain;
  return `${plain.trimEnd()}\n[Nothing can be installed in this shell. \`ls /bin\` lists its commands.]`;
}

export async function runShell(job: Job): Promise<Outcome> {
  const fs = new DraftFs(job.folder);
  const stored = job.state && (JSON.parse(Buffer.from(job.state).toString()) as object);
  const bash = new Bash({
    fs,
    cwd: WORK_MOUNT,
    env: { HOME: WORK_MOUNT },
    customCommands: [yes],
    executionLimits: {
      ...LIMITS,
      maxExecutionTimeMs: job.timeoutSeconds * 1000,
      maxSqliteTimeoutMs: job.timeoutSeconds * 1000,
    },
  });
  bash.registerTransformPlugin(splitCommandWord);

  const startedAt = Date.now();
  try {
    const saved = stored && STATE_FORMAT.open(stored);
    const lastCwd = saved?.variables.PWD;
    const cwd = lastCwd && (await fs.exists(lastCwd)) ? lastCwd : WORK_MOUNT;
    const { stdout, stderr, exitCode, env } = await bash.exec(job.source, {
      cwd,
      env: { ...saved?.variables, PWD: cwd },
      rawScript: true,
    });
    const result = { output: explained(stdout + stderr), cwd: env.PWD ?? cwd };
    const variables = Object.fromEntries(Object.entries(env).filter(([name]) => KEPT_VARIABLE.test(name)));
    const state = Buffer.from(STATE_FORMAT.write({ variables }));

    let stopped = fs.overflow;
    if (exitCode !== 0 && isOverdue(job, startedAt)) stopped = outOfTime(job);
    else if (exitCode === OVER_LIMIT && /limit|too many|maximum/i.test(stderr))
      stopped ??= 'It passed a limit of the shell.';
    else if (state.length > MAX_VARIABLES_BYTES) {
      stopped ??= `Its variables hold more than ${inMib(MAX_VARIABLES_BYTES)}. Unset the large ones, or use files.`;
    }
    if (stopped) return { result: { ...result, stopped } };
    return { result: { ...result, exitCode }, files: await fs.changes(), state };
  } catch (error) {
    // A refused redirect is thrown, not reported as an exit code.
    return { result: { output: '', cwd: WORK_MOUNT, stopped: fs.overflow ?? (error as Error).message } };
  }
}
