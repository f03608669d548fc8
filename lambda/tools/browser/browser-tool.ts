import type { Tool } from '../../core/contracts/tool.ts';
import { type OptionNames, refuseUnknownOptions } from '../../core/known-options.ts';
import { tool } from '../../core/tools/define-tool.ts';
import { OUTBOUND_OPTIONS } from '../../outbound/outbound.ts';
import { AGENTCORE_OPTIONS } from '../agentcore/client.ts';
import { checkRange } from '../common/arguments.ts';
import type { BrowserOptions } from './host.ts';

const OPTIONS: OptionNames<BrowserOptions> = {
  ...AGENTCORE_OPTIONS,
  runOn: true,
  width: true,
  height: true,
  outbound: true,
  headless: true,
  executablePath: true,
  chromiumArgs: true,
};

/** How many clones use each context's browser. A sub-agent that ends must not close its parent's. */
const clones = new Map<string, number>();

async function release(contextKey: string): Promise<void> {
  const left = (clones.get(contextKey) ?? 1) - 1;
  if (left > 0) return void clones.set(contextKey, left);
  clones.delete(contextKey);
  await (await import('./visit.ts')).releaseBrowser(contextKey);
}

/** What `browser` and `use_computer` have in common: they take the same options, and share one session. */
export function browserTool<Input>(
  options: BrowserOptions,
  definition: Pick<Tool<Input>, 'name' | 'description' | 'input' | 'run'>,
): Tool<Input> {
  const { name } = definition;
  refuseUnknownOptions(name, options, OPTIONS);
  refuseUnknownOptions('outbound', options.outbound, OUTBOUND_OPTIONS);
  checkRange(name, 'width', options.width, 800, 1920);
  checkRange(name, 'height', options.height, 600, 1080);
  checkRange(name, 'sessionSeconds', options.sessionSeconds, 60, 28_800);
  if (options.runOn && !['agentcore', 'local'].includes(options.runOn))
    throw new TypeError(`${name}: runOn is 'agentcore' or 'local'.`);
  return tool({
    ...definition,
    scope: 'per-context',
    cloneForContext({ contextKey }) {
      clones.set(contextKey, (clones.get(contextKey) ?? 0) + 1);
      return { cleanup: () => release(contextKey) };
    },
  });
}
