// `npx cdk deploy` puts this agent on AWS. Edit it, and deploy again.
import { defineAgent } from 'a2a-cdk/runtime';
import { pythonRepl, shell } from 'a2a-cdk/tools';

export default defineAgent({
  name: 'assistant',
  description: 'A general assistant that can run Python and shell commands on the files you send it.',
  systemPrompt:
    'You are a helpful assistant. Use python_repl for calculations and data, and shell for text files. ' +
    'Both keep their files for the whole conversation, and neither can reach the network.',
  tools: [pythonRepl(), shell()],
  history: { summarize: true },
});
