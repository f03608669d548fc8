// Against the deployed bundles, behind the gateway.
import { join } from 'node:path';
import { A2AServer, AgentAuth } from 'a2a-cdk';
import { expect, it, onTestFinished, vi } from 'vitest';
import { closedAfterTest, deployed } from '../../docs/stand-ins.ts';
import { startRig } from '../../rig/rig.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { cli } from '../run-cli.ts';

const CASES = `
cases:
  - name: Tools
    turns:
      - { send: refund A, expect: { state: input-required, tools: [] } }
      - { approve: true, expect: { tools: [{ name: refund, input: { id: A } }] } }
  - name: Crash
    turns: [send: crash]
`;

it("shows a stack's tools and errors to its operator, and to no other caller", async () => {
  const props = {
    entry: join(import.meta.dirname, 'shop.ts'),
    auth: AgentAuth.apiKey({ callers: ['operator', 'alice'] }),
  };
  const rig = closedAfterTest(await startRig({ stack: (stack) => new A2AServer(stack, 'Agent', props) }));
  await deployed(rig.outputs);
  vi.stubGlobal('fetch', rig.fetch);
  onTestFinished(() => void vi.unstubAllGlobals().unstubAllEnvs());
  const folder = scratchFolder({ 'c.yaml': CASES });
  const as = (name: string) =>
    cli(['eval', folder, '--stack', 'MyAgent', '--api-key', rig.server().apiKey(name)]);

  const [other, operator] = [await as('alice'), await as('operator')];

  expect(operator.out).toMatch(/^pass .* Tools$/m);
  expect(operator.out).toContain('Cause: Error: The secret is out.');
  expect(other.out).toMatch(/ERROR Tools.*\n.*cannot be seen/);
  expect(other.out).not.toContain('secret');
  expect(await rig.denied()).toEqual([]);
});
