import { A2AAgent } from 'a2a-cdk/client';
import { defineAgent } from 'a2a-cdk/runtime';

export default defineAgent({
  name: 'relay',
  description: 'Passes its message on to the next agent that the message names, and lists who called each.',
  async execute({ text, caller }) {
    const [next, ...rest] = text.split(' ');
    if (next === 'stop') return caller.id;
    return `${caller.id} > ${(await A2AAgent.connected(next).invoke(rest.join(' '))).text}`;
  },
});
