import { mkdtemp, realpath, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { BuildFailure } from 'esbuild';
import type { Fields } from '../../../lambda/client/loose-json.ts';
import { isObject } from '../../../lambda/core/json-shape.ts';
import { messageOf } from '../../exit.ts';
import type { Check } from './case.ts';

/** Loads the users' checks, each module once. */
export class CheckLoader {
  readonly #modules = new Map<string, Promise<Fields>>();

  /** `name` is `path#export`, with the path relative to `folder`. */
  async load(name: string, folder: string): Promise<Check> {
    const [, path = name, member = 'default'] = /^(.+)#([^#/\\]+)$/.exec(name) ?? [];
    const given = resolve(folder, path.replaceAll('\\', '/'));
    if (!(await stat(given).catch(() => undefined))?.isFile())
      throw new Error(
        `There is no file at ${given}. Name a check as ./checks.ts#name, relative to the cases file.`,
      );
    const file = await realpath(given);
    if (!this.#modules.has(file)) this.#modules.set(file, importBundled(file, path));
    const exported = await this.#modules.get(file)!;

    const run = Object.hasOwn(exported, member) ? exported[member] : undefined;
    if (typeof run === 'function') return { name, run: run as Check['run'] };
    const others = Object.keys(exported).filter((key) => typeof exported[key] === 'function');
    const fix = others.length > 0 ? `After the #, name one of ${others.join(', ')}.` : 'Export one.';
    throw new Error(`${path} exports no function named ${member}. ${fix}`);
  }
}

/** Bundled as an agent is, since Node cannot import all TypeScript by itself. */
async function importBundled(file: string, name: string): Promise<Fields> {
  const { buildInPlace } = await import('../../dev/build-in-place.ts');
  const { PackageScans } = await import('../../../lib/bundling/survey/survey.ts');
  const { code } = await buildInPlace(file, {}, new PackageScans()).catch((cause: Partial<BuildFailure>) => {
    const [first] = cause.errors ?? [];
    const where =
      first?.location && `${first.location.file}:${first.location.line}:${first.location.column + 1}: `;
    throw new Error(`${name} does not build. Mend it: ${where ?? ''}${first?.text ?? messageOf(cause)}`, {
      cause,
    });
  });
  const folder = await mkdtemp(join(tmpdir(), 'a2a-checks-'));
  try {
    const bundle = join(folder, 'checks.mjs');
    await writeFile(bundle, code);
    const exported = (await import(pathToFileURL(bundle).href)) as Fields;
    // CommonJS has all its exports under the default one.
    return isObject(exported.default) ? { ...exported, ...exported.default } : { ...exported };
  } catch (cause) {
    throw new Error(`${name} failed as it loaded. Mend it: ${messageOf(cause)}`, { cause });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
