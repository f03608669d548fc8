import { A2AAgent } from 'a2a-cdk/client';
import { defineAgent } from 'a2a-cdk/runtime';

export default defineAgent({
  name: 'relay',
  description: 'Calls the connected agent that its message names.',
  execute: async ({ text }) => (await A2AAgent.connected(text).invoke('Who calls?')).text,
});
