// Compares the built package's public API with the reports in api/. With --update, rewrites them.
// Either way, it fails on a public type that is not exported and on a public member with no doc comment.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';

const root = join(import.meta.dirname, '..');
const update = process.argv.includes('--update');
const scratch = mkdtempSync(join(tmpdir(), 'a2a-api-'));
const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const entries = Object.entries(exports).flatMap(([path, target]) => {
  const types = target.types ?? target.default?.types;
  return types ? [{ name: path === '.' ? 'constructs' : path.slice(2), types: join(root, types) }] : [];
});

// Found in a node_modules, the runtime is another package, whose types an adapter need not export again.
const installed = join(scratch, 'node_modules/a2a-cdk');
mkdirSync(dirname(installed));
symlinkSync(join(root, 'dist'), installed, 'junction');
const compilerOptions = {
  module: 'nodenext',
  types: ['node'],
  paths: { 'a2a-cdk/runtime': [join(installed, 'lambda/runtime.d.ts')] },
};

const quiet = { default: { logLevel: 'none' } };
const refused = {
  'ae-forgotten-export': { logLevel: 'error', addToApiReportFile: false },
  'ae-undocumented': { logLevel: 'error', addToApiReportFile: false },
};
const configs = entries.map(({ name, types }) =>
  ExtractorConfig.prepare({
    packageJsonFullPath: join(root, 'package.json'),
    configObject: {
      projectFolder: root,
      mainEntryPointFilePath: types,
      newlineKind: 'lf',
      compiler: {
        overrideTsconfig: { compilerOptions, files: [types] },
      },
      apiReport: {
        enabled: true,
        reportFileName: name,
        reportFolder: join(root, 'api'),
        reportTempFolder: scratch,
        // A type that an export mentions is public, whether or not it has been given a name.
        includeForgottenExports: true,
      },
      messages: { extractorMessageReporting: { ...quiet, ...refused }, tsdocMessageReporting: quiet },
    },
  }),
);

mkdirSync(join(root, 'api'), { recursive: true });
const compilerState = CompilerState.create(configs[0], {
  additionalEntryPoints: entries.map(({ types }) => types),
});
const problems = [];
const changed = entries.filter(({ name }, index) => {
  const messageCallback = (message) => {
    message.handled = true;
    if (message.logLevel === 'error') problems.push(`${name}: ${message.formatMessageWithLocation(root)}`);
  };
  return Extractor.invoke(configs[index], { compilerState, localBuild: update, messageCallback })
    .apiReportChanged;
});
rmSync(scratch, { recursive: true });

const names = changed.map(({ name }) => name).join(', ');
if (names && update) console.log(`Updated the API reports of: ${names}.`);
if (names && !update) {
  problems.push(
    `The public API has changed in: ${names}. If that is meant, run "npm run api" and commit api/.`,
  );
}
if (problems.length > 0) {
  console.error(problems.join('\n'));
  process.exit(1);
}
if (!names) console.log('The API reports are current.');
