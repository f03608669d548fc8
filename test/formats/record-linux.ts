// node test/formats/record-linux.ts <name>. It needs bubblewrap, and pandas in the first python3 on PATH.
import { globSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { StoreUnavailable } from '../../lambda/core/errors.ts';
import { localMachines } from '../../lambda/workspace/linux/local/local-machines.ts';
import { runInLinux } from '../../lambda/workspace/linux/run-call.ts';
import { localWorkspaces } from '../../lambda/workspace/local.ts';

const root = mkdtempSync(join(tmpdir(), 'a2a-record-'));
const workspace = localWorkspaces(root)('one');
const run = (callId, language, source, machines = localMachines) =>
  workspace.run(
    `${callId}#0`,
    { language, source, reset: false, timeoutSeconds: 60 },
    new AbortController().signal,
    runInLinux(machines),
  );

await run('shell', 'shell', 'mkdir notes; cd notes; WORD=plum; say() { echo "<$1>"; }; echo pear | tee a');
await run(
  'python',
  'python',
  'import numpy\nzeros, numbers = numpy.zeros(8192), (n for n in [1])\ndef twice(n): return 2 * n',
);
// Its process dies once this call is marked as started.
const dying = {
  ...localMachines,
  send: (...given) =>
    given[1].operation === 'run'
      ? Promise.reject(new StoreUnavailable('died'))
      : localMachines.send(...(given as [any, any, any])),
};
await run('open', 'shell', 'touch late', dying).catch(() => {});

const paths = globSync(['one/{shell,repl}/**', 'one/.a2a/{linux,calls}/*'], { cwd: root }).filter((path) =>
  statSync(join(root, path)).isFile(),
);
const contentOf = (path) => {
  const bytes = readFileSync(join(root, path));
  return path.endsWith('ledger.json')
    ? Buffer.from(bytes.toString().replace(/"host":"[^"]*"/, '"host":"recorded"'))
    : bytes;
};
const files = Object.fromEntries(
  paths.toSorted().map((path) => [path, gzipSync(contentOf(path)).toString('base64')]),
);
writeFileSync(
  join(import.meta.dirname, `../fixtures/formats/linux/${process.argv[2]}.json`),
  `${JSON.stringify(files, null, 2)}\n`,
  { flag: 'wx' },
);
rmSync(root, { recursive: true });
