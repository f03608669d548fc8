import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, onTestFinished, vi } from 'vitest';
import { onAbort } from '../../lambda/core/clock.ts';
import { validate } from '../../lambda/core/tools/schemas.ts';
import { linuxSandbox, pythonRepl, shell } from '../../lambda/tools/index.ts';
import { workspaceClient } from '../../lambda/workspace/client.ts';
import { chooseMachines } from '../../lambda/workspace/linux/run-call.ts';
import { serveRequest } from '../../lambda/workspace/operations.ts';
import type { Transport } from '../../lambda/workspace/protocol.ts';
import { type FakeMicrovms, startMicrovms } from '../rig/microvms/microvms.ts';
import { withoutTls } from '../rig/without-tls.mjs';
import { describeLinux, putFirstOnPath } from '../support/linux-programs.ts';
import { temporaryRoot } from '../workspace/temporary-root.ts';

export const MIB = 1024 * 1024;
export const LINUX_KINDS = ['bubblewrap', 'MicroVM'];
/** Set while the MicroVM's tests run. */
export const service: { fake?: FakeMicrovms } = {};

/** Runs the same tests in each kind of sandbox. */
export function describeEach(kinds: string[], tests: (converse: typeof conversation, kind: string) => void) {
  for (const kind of kinds) {
    const isLinux = kind !== 'interpreters';
    (isLinux ? describeLinux : describe)(`in ${kind}`, () => {
      beforeAll(async () => {
        if (kind === 'bubblewrap') putFirstOnPath();
        if (kind !== 'MicroVM') return;
        // The SDK's client is made once, and keeps its first address.
        const fake = (service.fake ??= await startMicrovms());
        fake.rates.RunMicrovm = 1000;
        vi.stubEnv('AWS_ENDPOINT_URL_LAMBDA_MICROVMS', fake.url);
        vi.stubEnv('A2A_LINUX_SANDBOX', JSON.stringify(fake.settings));
        vi.stubGlobal('fetch', withoutTls(fetch));
        return () => void (vi.unstubAllGlobals(), vi.unstubAllEnvs());
      });
      tests((options) => conversation({ isLinux, ...options }), kind);
    });
  }
  afterAll(() => service.fake?.close());
}

/** One context, whose requests cross a wire as they do to the workspace function. A tool's error is given as text. */
export function conversation({
  isLinux = true,
  root = temporaryRoot(),
  quotaBytes = 512 * MIB,
  key = 'one',
} = {}) {
  const wired = (value) => JSON.parse(JSON.stringify(value));
  const direct: Transport = async (request) =>
    wired(await serveRequest({ root, quotaBytes }, wired(request)));
  const requests: any[] = [];
  // As on Lambda, an invocation carries on when its caller leaves.
  const workspace = workspaceClient(key, (request, signal) => {
    requests.push(request);
    return new Promise((resolve, reject) => {
      void direct(request).then(resolve, reject).finally(onAbort(signal, reject));
    });
  });
  const [shown, published]: any[][] = [[], []];

  const caller =
    (makeTool, field) =>
    async (
      source: string,
      { timeoutSeconds = 60, callId = randomUUID(), signal, ...input }: any = {},
    ): Promise<string> => {
      const tool = makeTool({ timeoutSeconds, ...(isLinux && { sandbox: linuxSandbox() }) });
      const turn = {
        callId,
        workspace,
        signal: signal ?? new AbortController().signal,
        show: (part) => shown.push(part),
        publish: async ({ parts }) => published.push(...parts),
      };
      return tool
        .run(await validate(tool.input, { [field]: source, ...input }), turn)
        .catch((error) => `Error: ${error.message}`);
    };

  /** Ends the sandbox, as a restart or the service does. */
  async function lose() {
    const { result: machine }: any = await direct({
      format: 1,
      contextKey: key,
      operation: 'machine',
      input: {},
    });
    if (machine) await (await chooseMachines()).end(machine);
  }
  onTestFinished(lose);

  return {
    root,
    workspace,
    direct,
    requests,
    shown,
    published,
    lose,
    python: caller(pythonRepl, 'code'),
    bash: caller(shell, 'command'),
    text: async (path) =>
      workspace.read(`shell/${path}`).then((bytes) => bytes && Buffer.from(bytes).toString()),
    files: async () => (await workspace.list('shell')).map(({ path }) => path.slice('shell/'.length)),
  };
}

/** What the code printed, without our notes. */
export const printed = (result: string) => result.replaceAll(/^\[[A-Z].*\]$\n?/gm, '').trimEnd();
