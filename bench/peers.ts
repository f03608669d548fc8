import { execFileSync, execSync } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Duration, type Stack } from 'aws-cdk-lib';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { build } from 'esbuild';
import { sdkSchemas } from '../lib/bundling/sdk-schemas.ts';
import { sdkVersions } from '../lib/bundling/sdk-versions.ts';

const FOLDER = join(import.meta.dirname, 'peers');
const MODULES = join(FOLDER, 'node_modules');

const NAMES = ['empty', 'sdk-calls', 'bare', 'sdk', 'strands'] as const;

export type PeerName = (typeof NAMES)[number];

function install(): void {
  const record = join(MODULES, '.package-lock.json');
  if (existsSync(record) && statSync(record).mtimeMs >= statSync(join(FOLDER, 'package-lock.json')).mtimeMs)
    return;
  execSync('npm ci --ignore-scripts --no-audit --no-fund', { cwd: FOLDER, stdio: ['ignore', 2, 2] });
}

export function peerVersion(name: string): string {
  return JSON.parse(readFileSync(join(FOLDER, 'package-lock.json'), 'utf8')).packages[`node_modules/${name}`]
    .version;
}

/** With the settings of our own bundle. */
async function bundle(name: PeerName, outdir: string): Promise<void> {
  const isOurs = name === 'sdk-calls';
  await build({
    entryPoints: { index: join(FOLDER, isOurs ? '../sdk-calls.ts' : `${name}.mjs`) },
    plugins: isOurs ? [sdkSchemas, sdkVersions] : [],
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    target: 'node24',
    mainFields: ['module', 'main'],
    banner: { js: "import{createRequire as __r}from'node:module';const require=__r(import.meta.url);" },
    // Strands imports its optional packages lazily, and they are not installed.
    external: ['@aws-sdk/client-bedrock-agent*', '@aws/bedrock-token-generator', '@tobilu/qmd'],
    logLevel: 'error',
  });
}

/** Resolves to a function that adds each peer to a stack, as a function whose construct id is its name. */
export async function buildPeers(directory: string): Promise<(stack: Stack) => void> {
  install();
  for (const name of NAMES) await bundle(name, join(directory, name));
  const database = join(directory, 'tasks.db');
  const migrate = join(MODULES, 'a2a-sdk-v1/dist/cli/a2a_db.js');
  execFileSync(process.execPath, [migrate, 'upgrade', '--url', `sqlite:${database}`]);
  return (stack) => addPeers(stack, directory, database);
}

function addPeers(stack: Stack, directory: string, database: string): void {
  const environment = {
    PEERS_MANIFEST: join(FOLDER, 'package.json'),
    DATABASE_FILE: database,
    SESSIONS_BUCKET: new Bucket(stack, 'PeerSessions').bucketName,
  };
  for (const name of NAMES) {
    const code = lambda.Code.fromAsset(join(directory, name));
    const settings = { code, handler: 'index.handler', runtime: lambda.Runtime.NODEJS_24_X, environment };
    new lambda.Function(stack, name, { ...settings, timeout: Duration.minutes(5) });
  }
}
