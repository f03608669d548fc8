import { defineAgent } from 'a2a-cdk/runtime';
import { linuxSandbox, pythonRepl } from 'a2a-cdk/tools';

export default defineAgent({
  name: 'Analyst',
  description: 'Analyses spreadsheets.',
  tools: [pythonRepl({ sandbox: linuxSandbox() })],
});
