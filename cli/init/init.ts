import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { shellQuote } from '../../lambda/tools/common/shell-quote.ts';
import { CliError, usageError } from '../exit.ts';
import { completeManifest, installedSpec, readManifest } from './manifest.ts';
import { packageSource } from './package-source.ts';

export interface InitFlags {
  from?: string;
  json?: boolean;
}

/** These refer to one another, so none may exist yet. */
const CORE_FILES = ['agent.ts', 'stack.ts', 'app.ts', 'cdk.json', 'test/agent.test.ts'];
/** The user's own are kept. */
const OTHER_FILES = ['evals/cases.yaml', 'tsconfig.json', 'README.md', '.gitignore'];

export function init(given: string, { from, json }: InitFlags): void {
  const folder = resolve(given);
  const exists = (file: string): boolean => existsSync(join(folder, file));
  const taken = CORE_FILES.filter(exists);
  if (taken.length > 0) {
    throw new CliError(
      `${folder} already has ${taken.join(', ')}, so nothing was written. Name a new folder, as in "a2a-cdk init my-agent".`,
    );
  }

  const manifestPath = join(folder, 'package.json');
  const existing = readManifest(manifestPath);
  const installed = installedSpec(existing, 'a2a-cdk');
  if (installed && from !== undefined)
    throw usageError(`${manifestPath} already takes a2a-cdk from ${installed}. Leave --from out.`);
  const source = installed ? { spec: installed } : packageSource(folder, from);
  const names = namesFor(folder);

  const files = [...CORE_FILES, ...OTHER_FILES.filter((file) => !exists(file))];
  for (const file of files) {
    // npm drops a file named .gitignore from a package, and the build compiles one named .ts.
    const template = readFileSync(
      join(import.meta.dirname, 'template', `${basename(file).replace(/^\./, '')}.txt`),
      'utf8',
    );
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(
      join(folder, file),
      template.replaceAll('{{name}}', names.agent).replaceAll('{{stack}}', names.stack),
    );
  }
  const manifest = completeManifest(
    existing ?? { name: names.agent, private: true, type: 'module' },
    source.spec,
  );
  writeFileSync(manifestPath, `${JSON.stringify(manifest, null, 2)}\n`);
  files.push('package.json', ...(source.file ? [source.file] : []));

  const path = relative('.', folder);
  const steps = [...(path ? [`cd ${shellQuote(path)}`] : []), 'npm install', 'npm test', 'npm run dev'];
  console.log(
    json
      ? JSON.stringify({ folder, files }, null, 2)
      : `Wrote ${files.join(', ')}.\n\nNext:\n${steps.map((step) => `  ${step}`).join('\n')}`,
  );
}

/** From the folder's name, made fit for npm, CloudFormation and a string literal. */
function namesFor(folder: string): { agent: string; stack: string } {
  const plain = basename(folder).normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase().slice(0, 60);
  const found = plain.match(/[a-z\d]+/g) ?? ['my', 'agent'];
  // A stack's name starts with a letter, and a package cannot depend on its own name.
  const words = /^\d|^a2a-cdk$/.test(found.join('-')) ? ['agent', ...found] : found;
  return {
    agent: words.join('-'),
    stack: words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join(''),
  };
}
