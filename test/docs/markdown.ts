import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

export const root = join(import.meta.dirname, '../..');
export const read = (path: string) => readFileSync(join(root, path), 'utf8');

export interface Block {
  language: string;
  code: string;
  /** The name that a first line such as `// agent.ts` gives it. */
  file?: string;
}

export function blocksOf(page: string): Block[] {
  return [...read(page).matchAll(/^```(\w*)\n([^]*?)^```/gm)].map(([, language, code]) => ({
    language,
    code,
    file: /^\/\/ ([\w/.-]+\.ts)\n/.exec(code)?.[1],
  }));
}

/** A new folder inside the checkout, so that code in it finds the checkout's packages. */
export function folderInCheckout(): string {
  mkdirSync(join(root, 'cdk.out'), { recursive: true });
  return mkdtempSync(join(root, 'cdk.out', 'docs-'));
}

export function write(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}
