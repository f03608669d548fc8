import { defineAgent } from 'a2a-cdk/runtime';
import { linuxSandbox, pythonRepl, shell } from 'a2a-cdk/tools';

const sandbox = linuxSandbox();

export default defineAgent({
  name: 'linux',
  description: 'Runs code in a MicroVM.',
  strictToolPolicy: true,
  tools: [pythonRepl({ sandbox }), shell({ sandbox })],
  access: { operators: ({ id }) => id === 'ops' },
});
