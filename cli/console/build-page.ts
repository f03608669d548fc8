import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { CODE_EXTENSION } from '../own-package.ts';

export interface Page {
  html: string;
  headers: Record<string, string>;
}

const SOURCE = join(import.meta.dirname, 'page');

/** One document with its script and style inline. Its policy names them by hash, so nothing else can run. */
export async function buildPage(): Promise<Page> {
  const [shell, script, style] = await Promise.all([
    readFile(join(SOURCE, 'index.html'), 'utf8'),
    bundle(`main${CODE_EXTENSION}`),
    bundle('style.css'),
  ]);
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "connect-src 'self'",
    "img-src 'self' data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ];
  return {
    html: shell.replace(
      '</head>',
      () => `<style>${style}</style><script type="module">${script}</script></head>`,
    ),
    headers: {
      'content-type': 'text/html; charset=utf-8',
      'content-security-policy': policy.join('; '),
      'cross-origin-opener-policy': 'same-origin',
      'referrer-policy': 'same-origin',
    },
  };
}

async function bundle(file: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [join(SOURCE, file)],
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
    tsconfigRaw: {},
  });
  return outputFiles.map(({ text }) => text).join('');
}

const hashOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
