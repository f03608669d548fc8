import { readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  ADAPTERS,
  findFramework,
  FRAMEWORKS,
  installProblem,
  packagesOf,
} from '../../../lib/bundling/frameworks/frameworks.ts';
import { pathFrom } from '../../../lib/bundling/inputs/installed-packages.ts';
import type { AgentBundlingOptions } from '../../../lib/bundling/inputs/options.ts';
import { surveyAgent } from '../../../lib/bundling/survey/survey.ts';
import { scratchFolder } from '../../support/scratch.ts';

const STRANDS = '@strands-agents/sdk';
const [GRAPH, CORE] = packagesOf('langgraph');

/** As CommonJS, it seems to have whatever an adapter imports. */
const fake = (name: string, { version = '99.0.0', under = '', ...manifest }: Record<string, any> = {}) => ({
  [`${under}node_modules/${name}/package.json`]: JSON.stringify({
    version,
    exports: { '.': './index.js', './*': './index.js' },
    ...manifest,
  }),
  [`${under}node_modules/${name}/index.js`]: `'use strict'; module.exports = {};`,
});

const using = (...specifiers: string[]) =>
  specifiers.map((specifier, at) => `export * as m${at} from '${specifier}';`).join('');

/** Gives the packages' files that would be bundled, by their paths from the project. */
async function survey(project: string, options: AgentBundlingOptions = {}) {
  const { inputs, warnings, used } = await surveyAgent(join(project, 'agent.ts'), options);
  const bundled = Object.keys(inputs).filter((path) => path.includes('node_modules'));
  return {
    bundled: bundled.sort(),
    warnings,
    folders: [...new Set(used.map(({ root }) => pathFrom(project, root)))],
  };
}

describe('package.json', () => {
  const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

  it.each(ADAPTERS)('exports %s, and lets any version of its framework be installed, or none', (adapter) => {
    expect(manifest.exports[`./${adapter}`].default).toBe(`./dist/entries/${adapter}.js`);
    for (const name of packagesOf(adapter))
      expect([manifest.peerDependencies[name], manifest.peerDependenciesMeta[name]]).toEqual([
        '*',
        { optional: true },
      ]);
    expect(installProblem(adapter, findFramework(adapter, resolve('.')))).toBeUndefined();
  });
});

describe('the version of a framework', () => {
  const oldest = FRAMEWORKS['ai-sdk'].ai;
  const problemWith = (version: string) =>
    installProblem('ai-sdk', findFramework('ai-sdk', scratchFolder(fake('ai', { version }))));

  it.each([oldest, '7.100.0', '10.0.0', '8.0.0-beta.1'])('may be %s', (version) => {
    expect(problemWith(version)).toBeUndefined();
  });

  it.each(['6.99.0', '7.0.0-beta.1'])('may not be %s', (version) => {
    expect(problemWith(version)).toBe(
      `a2a-cdk/ai-sdk needs ai ${oldest} or later, and ${version} is installed. Run "npm install ai@^${oldest}".`,
    );
  });

  it("is the project's, though the kit can see a newer one", async () => {
    const project = scratchFolder({
      'agent.ts': using('a2a-cdk/langgraph'),
      ...fake(CORE, { version: '0.3.0' }),
    });
    await expect(survey(project)).rejects.toThrow(
      /agent\.ts.*langgraph [\d.]+ or later, and it is not installed.*core [\d.]+ or later, and 0\.3\.0 is installed/,
    );
  });
});

describe("an adapter's framework", () => {
  const agent = { 'agent.ts': using('a2a-cdk/strands', STRANDS) };

  it("is the agent's copy, and not the kit's own", async () => {
    expect(await survey(scratchFolder({ ...agent, ...fake(STRANDS) }))).toEqual({
      bundled: [`node_modules/${STRANDS}/index.js`],
      folders: [],
      warnings: [],
    });
  });

  it('is the folder that the agent ships', async () => {
    const project = scratchFolder({ ...agent, ...fake(STRANDS) });
    expect(await survey(project, { nodeModules: [STRANDS] })).toEqual({
      bundled: [],
      folders: [`node_modules/${STRANDS}`],
      warnings: [],
    });
  });

  it("is a layer's, which need not be installed", async () => {
    expect((await survey(scratchFolder(agent), { externalModules: [STRANDS] })).bundled).toEqual([]);
  });

  it('brings the peers that the project itself cannot see, as under pnpm', async () => {
    const under = 'node_modules/.store/graph/';
    const project = scratchFolder({
      'agent.ts': using('a2a-cdk/langgraph'),
      'node_modules/@langchain/.keep': '',
      ...fake(GRAPH, { under, peerDependencies: { [CORE]: '*' } }),
      ...fake(CORE, { under }),
    });
    symlinkSync(
      join(project, under, 'node_modules', GRAPH),
      join(project, 'node_modules', GRAPH),
      'junction',
    );
    expect((await survey(project)).bundled).toEqual(
      [CORE, GRAPH].map((name) => `${under}node_modules/${name}/index.js`),
    );
  });

  it.each([
    ['import', using('a2a-cdk/strands', STRANDS), 'index.js'],
    ['require', `exports.both = [require('a2a-cdk/strands'), require('${STRANDS}')];`, 'required.js'],
  ])('is the build that the agent gets by %s', async (_, source, file) => {
    const project = scratchFolder({
      'agent.ts': source,
      ...fake(STRANDS, {
        exports: { '.': { require: './required.js', default: './index.js' }, './*': './index.js' },
      }),
      [`node_modules/${STRANDS}/required.js`]: `'use strict'; module.exports = {};`,
    });
    expect((await survey(project)).bundled).toEqual([`node_modules/${STRANDS}/${file}`]);
  });
});

describe('a second copy', () => {
  const copies = { ...fake(STRANDS), ...fake(STRANDS, { under: 'team/' }) };

  it('is refused if the adapter would have to serve both', async () => {
    const files = {
      'agent.ts': using('a2a-cdk/strands', './team/helper.ts'),
      'team/helper.ts': using('a2a-cdk/strands'),
    };
    await expect(survey(scratchFolder({ ...files, ...copies }))).rejects.toThrow(
      /agent\.ts and .*helper\.ts import a2a-cdk\/strands, but have different copies of @strands-agents\/sdk/,
    );
  });

  it('is refused if a layer would bring it', async () => {
    const project = scratchFolder({ 'agent.ts': using('a2a-cdk/langgraph'), ...fake(CORE) });
    await expect(survey(project, { externalModules: [GRAPH] })).rejects.toThrow(
      `${GRAPH} is external, and would not use the bundle's copy of ${CORE}.`,
    );
  });

  it('is named if another module loads it', async () => {
    const files = {
      'agent.ts': using('a2a-cdk/strands', './team/helper.ts'),
      'team/helper.ts': using(STRANDS),
    };
    expect((await survey(scratchFolder({ ...files, ...copies }))).warnings).toEqual([
      expect.stringMatching(/loads @strands-agents\/sdk more than once: .*and from .*team/),
    ]);
  });

  it('is named if a folder needs what is also bundled', async () => {
    const project = scratchFolder({
      'agent.ts': using('a2a-cdk/strands'),
      ...fake(STRANDS),
      ...fake('plugin', { dependencies: { [STRANDS]: '*' } }),
    });
    const { warnings } = await survey(project, { nodeModules: ['plugin'], inlineModules: [STRANDS] });
    expect(warnings).toEqual([expect.stringContaining('as a folder')]);
  });
});
