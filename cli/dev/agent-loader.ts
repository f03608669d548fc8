import { randomUUID } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as esbuild from 'esbuild';
import { type Agent, isAgent } from '../../lambda/agent/define-agent.ts';
import { unlessAborted } from '../../lambda/client/transport/retry.ts';
import type { AgentBundlingOptions } from '../../lib/bundling/inputs/options.ts';
import { nodeBuildOptions } from '../../lib/bundling/survey/agent-imports.ts';
import { PackageScans } from '../../lib/bundling/survey/survey.ts';
import { CliError, messageOf } from '../exit.ts';
import { ownFrames } from '../own-frames.ts';
import { buildInPlace, forgetPackages } from './build-in-place.ts';

/** Bundles an agent's file as a deployment does, and imports the result afresh each time. */
export class AgentLoader {
  readonly #entry: string;
  readonly #folder: string;
  readonly #bundling: AgentBundlingOptions;
  readonly #scans = new PackageScans();
  #watcher: esbuild.BuildContext | undefined;

  /** Bundles are written to `folder`, unless they look packages up as they run. */
  constructor(entry: string, folder: string, bundling: AgentBundlingOptions) {
    this.#entry = realpathSync(entry);
    this.#folder = folder;
    this.#bundling = bundling;
  }

  /** The entry's path, as the user would type it. */
  get name(): string {
    return relative('.', this.#entry);
  }

  /** Calls `onChange` after each change to the entry or to a file that it imports. */
  async watch(onChange: () => void): Promise<void> {
    const first = Promise.withResolvers<void>();
    let builds = 0;
    const report: esbuild.Plugin = {
      name: 'report',
      setup(build) {
        build.onResolve({ filter: /^a2a-cdk\// }, () => ({ external: true }));
        build.onEnd(() => (builds++ > 0 ? onChange() : first.resolve()));
      },
    };
    this.#watcher = await esbuild.context({
      ...nodeBuildOptions(this.#entry, this.#bundling),
      plugins: [report],
    });
    await this.#watcher.watch();
    await first.promise;
  }

  /** `signal` gives up on code that awaits something at its top level. */
  async load(signal: AbortSignal = new AbortController().signal): Promise<Agent> {
    const { name } = this;
    const { code, survey } = await buildInPlace(this.#entry, this.#bundling, this.#scans).catch(
      async (failure: Partial<esbuild.BuildFailure>) => {
        if (!failure.errors) throw failure;
        const details = await esbuild.formatMessages(failure.errors.map(withOwnAdvice), { kind: 'error' });
        throw new CliError(`${name} does not build.\n${details.join('').trimEnd()}`);
      },
    );
    for (const warning of survey.warnings) console.error(warning);
    forgetPackages(survey.unbundled);

    // Node looks a package up from the bundle, and the data folder may be outside the project.
    const looksUp =
      this.#bundling.externalModules || [...survey.located.values()].some((each) => each.loadsByName);
    const file = join(looksUp ? dirname(this.#entry) : this.#folder, `agent-${randomUUID()}.mjs`);
    await writeFile(file, code);
    let exported: { default?: unknown } | undefined;
    try {
      ({ default: exported } = (await unlessAborted(import(pathToFileURL(file).href), signal)) as {
        default?: { default?: unknown };
      });
    } catch (cause) {
      const frames = ownFrames(cause instanceof Error ? cause.stack : '');
      throw new CliError([`${name} failed as it loaded.`, messageOf(cause), ...frames].join('\n'), { cause });
    } finally {
      await rm(file, { force: true });
    }
    // Compiled CommonJS nests its default export.
    const agent = [exported, exported?.default].find(isAgent);
    if (!agent)
      throw new CliError(
        `The default export of ${name} is not an agent. End the file with: export default defineAgent({ ... })`,
      );
    return agent;
  }

  async close(): Promise<void> {
    await this.#watcher?.dispose();
  }
}

/** esbuild's own advice is about its options, which a user of `dev` does not have. */
function withOwnAdvice(message: esbuild.Message): esbuild.Message {
  const advise = (text: string): esbuild.Message => ({ ...message, notes: [{ text, location: null }] });
  if (/^Could not resolve "[^./]/.test(message.text))
    return advise('Check its name, or add it with "npm install".');
  if (message.text.startsWith('No loader is configured'))
    return advise('Name one with --loader, as in --loader .md=text.');
  if (
    /^No matching export in ".*lib\/index\.[jt]s"/.test(message.text) &&
    /['"]a2a-cdk['"]/.test(message.location?.lineText ?? '')
  ) {
    return advise(
      "'a2a-cdk' holds the constructs. An agent imports from 'a2a-cdk/runtime', 'a2a-cdk/tools', 'a2a-cdk/endpoints' and 'a2a-cdk/client'.",
    );
  }
  return message;
}
