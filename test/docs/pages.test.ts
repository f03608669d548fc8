import { spawnSync } from 'node:child_process';
import { existsSync, globSync, rmSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { blocksOf, folderInCheckout, read, root, write } from './markdown.ts';

const pages = globSync(['*.md', 'docs/**/*.md'], { cwd: root });
const prose = (page: string) => read(page).replaceAll(/^```[^]*?^```/gm, '');

// Each page has a folder, where a block that names its file can be imported by the others.
const snippets = pages.flatMap((page) =>
  blocksOf(page)
    .filter(({ language }) => language === 'ts')
    .map(({ code, file }, index, blocks) => {
      const isFirstOfName = file && blocks.findIndex((block) => block.file === file) === index;
      return { file: join(page.replaceAll(/\W/g, '-'), isFirstOfName ? file : `${index + 1}.ts`), code };
    }),
);

let folder: string;
beforeAll(() => {
  folder = folderInCheckout();
  for (const { file, code } of snippets) write(join(folder, file), `${code}\nexport {};\n`);
});
afterAll(() => rmSync(folder, { recursive: true }));

it('compiles every TypeScript block', () => {
  const include = ['**/*.ts', '../../lambda/**/*.d.ts'];
  write(join(folder, 'tsconfig.json'), JSON.stringify({ extends: '../../tsconfig.json', include }));
  const { stdout, status } = spawnSync(join(root, 'node_modules/.bin/tsc'), ['-p', folder], {
    encoding: 'utf8',
  });
  expect(snippets.length).toBeGreaterThan(20);
  expect([stdout, status]).toEqual(['', 0]);
});

it('runs the blocks that check themselves', async () => {
  // examples.test.ts runs those that need a test runner.
  const checking = snippets.filter(
    ({ code }) => /node:assert|await checkSessionStore/.test(code) && !code.includes('node:test'),
  );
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

it("lists every page in the manual's index, which the README links to", () => {
  const index = 'docs/README.md';
  const manual = pages.filter((page) => page.startsWith('docs/') && page !== index);
  expect(manual.filter((page) => !read(index).includes(`](${relative('docs', page)})`))).toEqual([]);
  expect(read('README.md')).toContain(`](${index})`);
});

it('says that nothing has run on AWS in the README and on the testing page, and nowhere else', () => {
  const denial = String.raw`\b(no|none|not|nothing|never|neither)\b`;
  const verb = String.raw`[^.|\n]*\b(run|ran|tried|tested|checked|measured|deployed)( \w+)?`;
  const statement = new RegExp(
    String.raw`(${denial}${verb}|\bnever) (on|to|against) (real )?AWS\b(?!')`,
    'gi',
  );
  // A link to the testing page may be worded as its heading is.
  const ownWords = (page: string) =>
    prose(page)
      .replaceAll(/\[[^\]]*\]\([^)]*testing\.md#what-has-never-run-on-aws\)/g, '')
      .replaceAll(/\]\([^)]*\)/g, ']')
      .replaceAll(/(?<!\n)\n(?=\w)/g, ' ');
  const found = pages.flatMap(
    (page) =>
      ownWords(page)
        .match(statement)
        ?.map((words) => ({ page, words })) ?? [],
  );
  const places = ['README.md', 'docs/testing.md'];
  expect(found.filter(({ page }) => !places.includes(page))).toEqual([]);
  expect(places.filter((place) => !found.some(({ page }) => page === place))).toEqual([]);
});

it('lists every environment variable in the reference', () => {
  const source = globSync('{cli,lambda,lib}/**/*.ts', { cwd: root }).map(read).join('\n');
  const variables = new Set<string>(source.match(/\bA2A_(?!CLIENT\b|SERVER\b|JSON\b)[A-Z_]+/g));
  expect(
    [...variables].filter((name) => !read('docs/reference/environment.md').includes(`\`${name}\``)),
  ).toEqual([]);
});

it('maps the steps of a turn to files that exist', () => {
  const [table] = /^\| Step [^]*?\n\n/m.exec(read('docs/architecture.md'))!;
  const paths = [...table.matchAll(/`([^`]+)`/g)].map(([, path]) => `lambda/${path}`);
  expect(paths.length).toBeGreaterThan(20);
  expect(paths.filter((path) => !existsSync(join(root, path)))).toEqual([]);
});
