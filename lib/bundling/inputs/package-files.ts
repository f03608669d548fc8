import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

/**
 * The path of one of this package's modules, such as `lambda/runtime`: its TypeScript in a checkout, and its
 * compiled form under dist/.
 */
export function packageModule(name: string): string {
  // In the CommonJS build, import.meta is empty.
  const here = (import.meta.dirname as string | undefined) ?? __dirname;
  for (let folder = here; folder !== dirname(folder); folder = dirname(folder)) {
    const extension = ['.ts', '.js'].find((ending) => existsSync(join(folder, `lambda/runtime${ending}`)));
    if (extension) return join(folder, name + extension);
  }
  throw new Error(
    `a2a-cdk's own files were not found above ${here}. Do not bundle a2a-cdk into the CDK app.`,
  );
}

/** The folder that holds lambda/ and lib/. */
export function codeRoot(): string {
  return dirname(packageModule('index'));
}
