// Runs Python and the shell as an embedded agent does.
import assert from 'node:assert/strict';
import { defineAgent } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { pythonRepl, shell } from 'a2a-cdk/tools';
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
