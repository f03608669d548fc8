// The scripted agent that the A2A compatibility kit (a2aproject/a2a-tck) drives. The start of a message's id
// chooses what it does. docs/reference/protocol.md shows how to run the kit against it.
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, type Part, type Turn } from 'a2a-cdk/runtime';

const FILE = { filename: 'output.txt', mediaType: 'text/plain' };

const publishing = (part: Part) => async (turn: Turn) => {
  await turn.publish({ parts: [part] });
};

// The first match wins, so a longer prefix stands before a shorter one.
const scripts: [prefix: string, script: (turn: Turn) => Promise<string | void>][] = [
  ['tck-input-required', (turn) => turn.askForInput('What should happen next?')],
  ['tck-auth-required', (turn) => turn.askForCredentials('Sign in, then send another message.')],
  ['tck-reject-task', (turn) => turn.reject('This agent declines the work.')],
  ['tck-artifact-text', publishing({ text: 'Generated text content' })],
  ['tck-artifact-file-url', publishing({ url: 'https://example.com/output.txt', ...FILE })],
  ['tck-artifact-file', publishing({ raw: new TextEncoder().encode('Generated file content'), ...FILE })],
  ['tck-artifact-data', publishing({ data: { key: 'value', count: 42 } })],
  ['tck-delayed-complete', (turn) => sleep(2000, 'Done, after a while.', { signal: turn.signal })],
  [
    'tck-stream-artifact-chunked',
    async (turn) => {
      const artifactId = await turn.publish({ parts: 'chunk-1 ', lastChunk: false });
      await turn.publish({ artifactId, parts: 'chunk-2', append: true, lastChunk: true });
    },
  ],
];

export default defineAgent({
  name: 'conformance',
  description: 'Acts out the scenarios of the A2A compatibility kit.',
  extendedCard: { description: 'Acts out the scenarios of the A2A compatibility kit, for known callers.' },
  // The kit asks for that card, and sends no credential.
  publicExtendedCard: true,
  // The kit sends one message id many times, and expects a new task each time.
  deduplicateMessages: false,
  // The kit also registers a webhook on example.com, which is stored and must never be called.
  outbound: { allowLoopback: true, allowedHosts: ['localhost', '127.0.0.1'] },
  directReply: ({ messageId }) =>
    messageId.startsWith('tck-message-response') ? 'Direct message response' : undefined,
  execute(turn) {
    const script = scripts.find(([prefix]) => turn.messageId.startsWith(prefix))?.[1];
    return script ? script(turn) : 'Done.';
  },
});
