import { spawnSync } from 'node:child_process';
import { existsSync, globSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';

const root = dirname(import.meta.dirname);
const pages = globSync(['*.md', 'docs/**/*.md'], { cwd: root });
const read = (path: string) => readFileSync(join(root, path), 'utf8');
const prose = (page: string) => read(page).replaceAll(/^```[^]*?^```/gm, '');
const snippets = pages.flatMap((page) =>
  [...read(page).matchAll(/^```ts\n([^]*?)^```/gm)].map(([, code], index) => ({
    file: `${page.replaceAll(/\W/g, '-')}-${index + 1}.ts`,
    code: code!,
  })),
);

// Inside the checkout, so that the snippets find its packages.
let folder: string;
beforeAll(() => {
  mkdirSync(join(root, 'cdk.out'), { recursive: true });
  folder = mkdtempSync(join(root, 'cdk.out', 'docs-'));
  for (const { file, code } of snippets) writeFileSync(join(folder, file), `${code}\nexport {};\n`);
});
afterAll(() => rmSync(folder, { recursive: true }));

it('compiles every TypeScript block', () => {
  const include = ['*.ts', '../../lambda/**/*.d.ts'];
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ extends: '../../tsconfig.json', include }));
  const { stdout, status } = spawnSync(join(root, 'node_modules/.bin/tsc'), ['-p', folder], {
    encoding: 'utf8',
  });
  expect(snippets.length).toBeGreaterThan(20);
  expect([stdout, status]).toEqual(['', 0]);
});

it('runs the blocks that check themselves', async () => {
  const checking = snippets.filter(({ code }) => /node:assert|await checkSessionStore/.test(code));
  expect(checking.length).toBeGreaterThan(1);
  for (const { file } of checking) await import(join(folder, file));
});

it('links only to files and headings that exist', () => {
  const anchorsOf = (page: string) =>
    [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title!
        .toLowerCase()
        .replaceAll(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(join(root, target)) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

it('lists every page in the README, and every environment variable in the reference', () => {
  expect(pages.filter((page) => page !== 'README.md' && !read('README.md').includes(`(${page})`))).toEqual(
    [],
  );
  const source = globSync('{cli,lambda,lib}/**/*.ts', { cwd: root }).map(read).join('\n');
  const variables = new Set<string>(source.match(/\bA2A_(?!CLIENT\b|SERVER\b|JSON\b)[A-Z_]+/g));
  expect(
    [...variables].filter((name) => !read('docs/reference/environment.md').includes(`\`${name}\``)),
  ).toEqual([]);
});
