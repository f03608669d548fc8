import { cpSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { A2AServerProps } from 'a2a-cdk';
import { bin, ROOT, run, write } from '../../scripts/install-check/commands.mjs';
import { ACCOUNT, REGION } from '../rig/template.ts';

const { devDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

/** A project outside the checkout, which has installed the packed kit as a user's would. */
export class Project {
  readonly folder: string;

  constructor(folder: string, ...packages: string[]) {
    this.folder = folder;
    cpSync(join(import.meta.dirname, 'agents'), folder, { recursive: true });
    write(folder, {
      'package.json': { type: 'module' },
      'app.mjs': `
        import { A2AServer } from 'a2a-cdk';
        import { App, Stack } from 'aws-cdk-lib';

        const { env, outdir, props } = JSON.parse(process.argv[2]);
        const app = new App({ outdir });
        new A2AServer(new Stack(app, 'Rig', { env }), 'Agent', props);
        app.synth();`,
    });
    this.install(
      ...packages,
      ...['typescript', '@types/node'].map((name) => `${name}@${devDependencies[name]}`),
    );
  }

  install(...packages: string[]): void {
    run(this.folder, 'npm', 'install', ...packages);
  }

  node(...args: string[]): string {
    return run(this.folder, process.execPath, ...args);
  }

  cli(...args: string[]): string {
    return run(this.folder, bin(this.folder, 'a2a-cdk'), ...args);
  }

  /** With the settings of a project that `a2a-cdk init` makes. */
  checkTypes(file: string): void {
    const { compilerOptions } = JSON.parse(
      readFileSync(join(ROOT, 'cli/init/template/tsconfig.json.txt'), 'utf8'),
    );
    write(this.folder, { 'tsconfig.json': { compilerOptions, files: [file] } });
    run(this.folder, bin(this.folder, 'tsc'));
  }

  /** Returns the folder of the cloud assembly. */
  synthesize(props: Partial<A2AServerProps>): string {
    const outdir = mkdtempSync(join(this.folder, 'cdk.out-'));
    const env = { account: ACCOUNT, region: REGION };
    this.node('app.mjs', JSON.stringify({ env, outdir, props: { workspace: false, ...props } }));
    return outdir;
  }
}
