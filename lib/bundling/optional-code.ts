import type { Metafile } from 'esbuild';
import type { AgentCode } from './agent-code.ts';
import { packageModule } from './inputs/package-files.ts';

const MCP_ENDPOINT = 'lambda/endpoints/mcp/serve';

/**
 * Our large modules that only some agents load. esbuild treats every `import()` as an entry point, even in code
 * that it drops, and would keep whatever these share with the rest, such as most of zod.
 */
const LAZY_MODULES = [
  'lambda/client/card/card-signature',
  MCP_ENDPOINT,
  'lambda/http/auth/jwt-verifier',
  'lambda/http/card/kms-key',
  'lambda/stores/aws/aws-storage',
  'lambda/stores/embedded/embedded-storage',
  'lambda/tools/agentcore/sdk',
  'lambda/tools/browser/page-actions',
  'lambda/tools/browser/screen-actions',
  'lambda/tools/browser/visit',
  'lambda/tools/code-interpreter/actions',
  'lambda/tools/mcp/calls',
  'lambda/tools/mcp/direct-tools',
  'lambda/tools/memory/titan',
  'lambda/workspace/linux/run-call',
];

/** The SDK loads these only when the environment has no credentials, and on Lambda it always has. */
const LATER_CREDENTIAL_SOURCES = [
  '@aws-sdk/credential-provider-http',
  '@aws-sdk/credential-provider-ini',
  '@aws-sdk/credential-provider-process',
  '@aws-sdk/credential-provider-sso',
  '@aws-sdk/credential-provider-web-identity',
  '@aws-sdk/nested-clients/sso-oidc',
  '@smithy/credential-provider-imds',
];

/** By the name of the option or function that needs them. */
const MODULES_OF_NAMES = {
  operators: ['lambda/http/admin/actions', 'lambda/tasks/operators/operator-service'],
  linuxSandbox: ['lambda/workspace/linux/ledger/index'],
};

/** Tree shaking cannot see an option, but code that sets one has its name, unless that code is outside the bundle. */
export function codeOfUnusedOptions({ scripts }: AgentCode, hasOutsideCode: boolean): string[] {
  // The first build imports every export of ours, used or not.
  const bodies = [...scripts.values()].map((code) =>
    code.replaceAll(/^import \{[^}]*\} from "a2a-shared:/gm, ''),
  );
  const mayUse = (name: string): boolean => hasOutsideCode || bodies.some((code) => code.includes(name));
  return Object.entries(MODULES_OF_NAMES).flatMap(([name, modules]) =>
    mayUse(name) ? [] : modules.map(packageModule),
  );
}

/** What a first build leaves out. */
export function optionalCode(): string[] {
  return [...LAZY_MODULES.map(packageModule), ...LATER_CREDENTIAL_SOURCES];
}

/**
 * What the next build may leave out, or undefined if this one lacks nothing. An agent that lacks only the MCP
 * endpoint gets only that, which spares it 180 KB. Any other is built again in full.
 */
export function stillOptional(outputs: Metafile['outputs'][string][]): string[] | undefined {
  const lacked = outputs
    .flatMap(({ imports }) => imports.filter(({ external }) => external))
    .filter(({ path, kind }) =>
      LATER_CREDENTIAL_SOURCES.some((name) => path.startsWith(name))
        ? kind !== 'dynamic-import'
        : LAZY_MODULES.some((name) => path.includes(name)),
    );
  if (lacked.length === 0) return undefined;
  return lacked.every(({ path }) => path.includes(MCP_ENDPOINT))
    ? optionalCode().filter((path) => path !== packageModule(MCP_ENDPOINT))
    : [];
}
