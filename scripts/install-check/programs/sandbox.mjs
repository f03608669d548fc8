// Runs Python and the shell as an embedded agent does.
import assert from 'node:assert/strict';
import { defineAgent } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { linuxSandbox, pythonRepl, shell } from 'a2a-cdk/tools';
import { SAMPLES } from './samples.mjs';

for (const { language, source, output } of SAMPLES) {
  const call =
    language === 'python'
      ? { tool: 'python_repl', input: { code: source } }
      : { tool: 'shell', input: { command: source } };
  const agent = defineAgent({
    name: 'runner',
    description: 'Runs a program.',
    model: scriptedModel([call, ({ lastText }) => lastText]),
    tools: [pythonRepl(), shell()],
  });
  assert.match((await agent.invoke('Run it.')).text, output);
}

// The guest program's files must be in the package. Outside CI, a machine may lack bubblewrap.
const linux = defineAgent({
  name: 'linux',
  description: 'Runs a program.',
  model: scriptedModel([
    { tool: 'python_repl', input: { code: 'import sqlite3; 6 * 7' } },
    ({ lastText }) => lastText,
  ]),
  tools: [pythonRepl({ sandbox: linuxSandbox() })],
});
assert.match((await linux.invoke('Run it.')).text, process.env.CI ? /^42$/ : /^42$|to confine code/);
