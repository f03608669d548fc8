// Real Python with pandas and matplotlib: a Lambda MicroVM for each context on AWS, and your own python3 elsewhere.
import { defineAgent } from 'a2a-cdk/runtime';
import { linuxSandbox, pythonRepl, shell } from 'a2a-cdk/tools';

const sandbox = linuxSandbox();

export default defineAgent({
  name: 'analyst',
  description: 'Analyses the spreadsheets that it is sent, and charts them.',
  systemPrompt: 'Work out every figure with Python. Look at each chart before you publish it.',
  tools: [pythonRepl({ sandbox }), shell({ sandbox })],
});
