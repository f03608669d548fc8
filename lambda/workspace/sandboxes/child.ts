import { MAX_OUTPUT_CHARACTERS } from '../limits.ts';
import type { Job, Outcome } from './job.ts';
import { runPython } from './python.ts';
import { runShell } from './shell.ts';

function clip(output: string): string {
  const excess = output.length - MAX_OUTPUT_CHARACTERS;
  if (excess <= 0) return output;
  const half = MAX_OUTPUT_CHARACTERS / 2;
  return `${output.slice(0, half)}\n[${excess} characters of output were left out]\n${output.slice(-half)}`;
}

async function run(job: Job): Promise<Outcome> {
  const outcome = await (job.language === 'python' ? runPython(job) : runShell(job));
  outcome.result.output = clip(outcome.result.output).toWellFormed();
  return outcome;
}

// The parent ends this process once it has the outcome. If the parent dies first, nobody else would.
process.once('disconnect', () => process.kill(process.pid, 'SIGKILL'));
process.on('message', (job: Job) => void run(job).then((outcome) => process.send?.(outcome)));
