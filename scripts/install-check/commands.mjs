import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';

export const ROOT = join(import.meta.dirname, '../..');

const TIMEOUT_MS = 600_000;

const env = {
  // `npm run` points npm and PATH at this checkout, which the projects must not lean on.
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(?!config_)|npm_config_local_prefix|AWS_)/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(delimiter)
    .filter((folder) => !folder.endsWith(join('node_modules', '.bin')))
    .join(delimiter),
  // npm 12 installs from git only when told to.
  npm_config_allow_git: 'all',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_prefer_offline: 'true',
  // Nothing here may reach AWS.
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_REGION: 'us-west-2',
  AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  CDK_DISABLE_VERSION_CHECK: '1',
  CDK_NOTICES: 'false',
};

export const bin = (project, name) => join(project, 'node_modules', '.bin', name);

/** Returns standard output, and throws with all output when the command fails. */
export function run(cwd, command, ...args) {
  const { status, stdout, stderr, error } = spawnSync(command, args, {
    cwd,
    env,
    encoding: 'utf8',
    timeout: TIMEOUT_MS,
  });
  if (status === 0) return stdout;
  throw new Error(`Failed in ${cwd}: ${command} ${args.join(' ')}\n${error?.message ?? stdout + stderr}`);
}

export function write(project, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(project, name)), { recursive: true });
    writeFileSync(join(project, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
}

/** Starts the project's own `dev`, and stops it once `use` has finished with its URL. */
export async function withDev(project, args, variables, use) {
  const dev = spawn(bin(project, 'a2a-cdk'), ['dev', ...args, '--port', '0', '--json'], {
    cwd: project,
    env: { ...env, ...variables },
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: TIMEOUT_MS,
  });
  const exited = once(dev, 'exit');
  try {
    const { value: line } = await createInterface({ input: dev.stdout })[Symbol.asyncIterator]().next();
    assert.ok(line, `dev did not start in ${project}.`);
    await use(JSON.parse(line).url);
  } finally {
    dev.kill();
    await exited;
  }
}

/** Calls the project's own `dev` with its own `send`. */
export function assertDevAnswers(project, message, answer) {
  return withDev(project, [], {}, async (url) => {
    assert.match(run(project, bin(project, 'a2a-cdk'), 'send', url, message), answer);
    assert.equal((await fetch(`${url}console`)).status, 200);
  });
}
