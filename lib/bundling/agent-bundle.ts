import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, extname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { FileSystem } from 'aws-cdk-lib';
import { TOOL_NEEDS, type ToolNeeds } from '../permissions/tool-permissions.ts';
import type { BundleSettings } from './inputs/options.ts';
import { packageModule } from './inputs/package-files.ts';
import type { BundleReport, BundleRequest } from './write-bundle.ts';

export interface AgentBundle {
  /** Holds `index.mjs`, which exports `api` and `worker`. */
  readonly folder: string;
  /** The built-in tools that the agent uses. */
  readonly tools: ToolNeeds[];
  /** Whether the agent uses `mcp()`. */
  readonly servesMcp: boolean;
  /** What was left out, and why. */
  readonly warnings: string[];
  /** Removes the folder. */
  readonly discard: () => void;
}

/** Bundles the agent with our handlers. It does not run the agent's code. */
export function bundleAgent(entry: string, settings: BundleSettings = {}): AgentBundle {
  const folder = FileSystem.mkdtemp('a2a-agent-');
  const discard = (): void => rmSync(folder, { recursive: true, force: true });
  try {
    const { inputs, warnings } = runBundler({ entry, folder, settings, cpu: 'arm64' });
    const servesMcp = inputs.includes(packageModule('lambda/endpoints/mcp/mcp'));
    return { folder, discard, warnings, tools: toolsIn(inputs), servesMcp };
  } catch (error) {
    discard();
    throw error;
  }
}

/** A constructor cannot wait, and esbuild takes plugins only from a caller that can. So another process calls it. */
function runBundler(request: BundleRequest): BundleReport {
  const script = packageModule('lib/bundling/bundler-process');
  const loader = script.endsWith('.ts')
    ? [`--import=${pathToFileURL(createRequire(script).resolve('tsx')).href}`]
    : [];
  const output = execFileSync(process.execPath, [...loader, script], {
    input: JSON.stringify(request),
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  // A module that NODE_OPTIONS preloads may print too.
  const outcome = JSON.parse(output.trimEnd().split('\n').at(-1)!) as BundleReport | { problem: string };
  if ('problem' in outcome) throw new Error(outcome.problem);
  return outcome;
}

function toolsIn(inputs: string[]): ToolNeeds[] {
  const toolsFolder = dirname(packageModule('lambda/tools/index'));
  return inputs
    .filter((path) => dirname(path) === toolsFolder)
    .flatMap((path) => TOOL_NEEDS[basename(path, extname(path))] ?? []);
}
