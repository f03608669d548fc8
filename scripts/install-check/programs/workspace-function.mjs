// Runs Python and the shell in the workspace function's code, which is in the folder that the argument names.
import assert from 'node:assert/strict';
import { mkdtempSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { SAMPLES } from './samples.mjs';

process.env.A2A_SESSION_DIR = mkdtempSync(resolve('workspaces-'));
const { handler } = await import(pathToFileURL(join(process.argv[2], 'index.mjs')).href);

for (const [index, { language, source, output }] of SAMPLES.entries()) {
  const input = { callKey: `call-${index}`, program: { language, source, reset: false, timeoutSeconds: 60 } };
  const { result } = await handler({ format: 1, contextKey: 'one', operation: 'run', input });
  assert.match(result.output, output);
}
