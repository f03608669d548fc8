import type { Tool } from '../core/contracts/tool.ts';
import { inOrder } from '../core/in-order.ts';
import { type OptionNames, refuseUnknownOptions } from '../core/known-options.ts';
import { tool } from '../core/tools/define-tool.ts';
import { AGENTCORE_OPTIONS } from './agentcore/client.ts';
import { interpreterInput } from './code-interpreter/input.ts';
import { type CodeInterpreterOptions, DEFAULT_RUN_SECONDS } from './code-interpreter/options.ts';
import { checkRange } from './common/arguments.ts';
import { withNotes } from './common/result-text.ts';

export type { CodeInterpreterOptions };

const OPTIONS: OptionNames<CodeInterpreterOptions> = {
  ...AGENTCORE_OPTIONS,
  timeoutSeconds: true,
  needsApproval: true,
};
/** Time to start a session before the code runs, and to stop it afterwards. */
const MARGIN_SECONDS = 60;

/** Runs code and commands in a Bedrock AgentCore session, which is a virtual machine of the context's own. */
export function codeInterpreter(options: CodeInterpreterOptions = {}): Tool {
  refuseUnknownOptions('codeInterpreter', options, OPTIONS);
  checkRange('codeInterpreter', 'sessionSeconds', options.sessionSeconds, 60, 28_800);
  const { timeoutSeconds = DEFAULT_RUN_SECONDS } = options;
  checkRange('codeInterpreter', 'timeoutSeconds', timeoutSeconds, 1, 600);
  return tool({
    name: 'code_interpreter',
    description:
      'Run Python, JavaScript, TypeScript or shell commands in a remote machine that is private to this conversation. ' +
      'Variables and files last until the session expires, and you are told when it has. ' +
      'Attached files are not there until upload_file copies them in. read_file shows you a text or an image, and publish_file sends a file to the caller. ' +
      `Each command runs in a new bash. After ${timeoutSeconds} seconds, Python and commands are interrupted, while JavaScript and TypeScript end the session, as reset does.`,
    input: interpreterInput(),
    timeoutSeconds: timeoutSeconds > DEFAULT_RUN_SECONDS ? timeoutSeconds + MARGIN_SECONDS : undefined,
    needsApproval: options.needsApproval,
    scope: 'per-context',
    // A clone holds nothing: the session's id is in the context's state, where every instance finds it.
    cloneForContext: () => ({}),
    run: (input, turn) =>
      inOrder(`code_interpreter ${turn.contextKey}`, turn.signal, async () => {
        const { perform } = await import('./code-interpreter/actions.ts');
        return withNotes((notes) => perform(input, options, turn, notes));
      }),
  });
}
