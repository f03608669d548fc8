import { beforeErasure, type Runner } from '../workspace/client.ts';
import { memoryBytes } from '../workspace/linux/limits.ts';
import { type MicrovmSettings, microvmSettings } from '../workspace/linux/microvm/settings.ts';
import type { Program } from '../workspace/protocol.ts';
import { type LinuxSandbox, type SandboxParts, sandboxParts } from './sandbox-tool.ts';

const load = (): Promise<typeof import('../workspace/linux/run-call.ts')> =>
  import('../workspace/linux/run-call.ts');

const runner: Runner = async (...call) => {
  const { chooseMachines, runInLinux } = await load();
  return runInLinux(await chooseMachines())(...call);
};

// On loading, not in `linuxSandbox`: the instance that erases a context may never have made its tools.
beforeErasure.add(async (ask) => {
  const { chooseMachines, endSandbox } = await load();
  await endSandbox(await chooseMachines(), ask);
});

const NETWORKS = {
  none: 'There is no network, so nothing can be installed.',
  internet: 'It can reach the internet.',
  vpc: "It can reach the operator's private network.",
};

function describe(language: Program['language'], settings?: MicrovmSettings): string {
  const packages = settings
    ? ['pandas', 'numpy', 'matplotlib', 'openpyxl', ...settings.packages].join(', ')
    : "this machine's packages, which usually include pandas, numpy, matplotlib and openpyxl";
  const own = {
    python: [
      `Runs Python, with ${packages}, and returns what it prints and the value of its last expression.`,
      'Variables, imports and files under /work last for the whole conversation.',
      "People's spreadsheets vary: before you compute, check the sheets, header row, number formats, total rows and labels that differ only in case or spaces.",
    ],
    shell: [
      `Runs a bash command or script, and returns its output. It has the usual Unix tools, and python3 with ${packages}.`,
      'Files under /work, the working directory, variables and functions last for the whole conversation. Processes end with their call.',
    ],
  };
  return [
    ...own[language],
    'It starts in /work, and attached files are in attachments/. /tmp is for scratch, and may be emptied between calls.',
    'To make a chart, save it as a PNG file, then list it in show to look at it, and in publish to send it to the caller.',
    NETWORKS[settings?.network ?? 'none'],
  ].join(' ');
}

/**
 * Real Python and bash for `pythonRepl` and `shell`, with a sandbox for each context. On AWS that is a Lambda MicroVM,
 * which the `linuxSandbox` prop of `A2AServer` sets up. Elsewhere it is this machine's own programs, confined by the
 * kernel.
 */
export function linuxSandbox(): LinuxSandbox;
export function linuxSandbox(...options: unknown[]): LinuxSandbox {
  if (options.length > 0) {
    throw new TypeError(
      'linuxSandbox() takes no options. Set packages, memory and network with the linuxSandbox prop of A2AServer.',
    );
  }
  // A wrong setting fails at start-up, and not in a turn.
  memoryBytes();
  const parts: SandboxParts = { runner, describe: (language) => describe(language, microvmSettings()) };
  const sandbox = { kind: 'linux' } as const;
  sandboxParts.set(sandbox, parts);
  return sandbox;
}
