import { HumanInTheLoop } from '@strands-agents/sdk/vended-interventions/hitl';
import { serve } from 'a2a-cdk/runtime';
import { expect, it, onTestFinished } from 'vitest';
import { paying, REFUNDS, setUp } from '../../adapters/strands/set-up.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { cli } from '../run-cli.ts';

it.each([
  [true, 1],
  [false, 0],
])("answers Strands' own request for approval with approve: %s", async (approve, payments) => {
  const { pay, tools } = paying();
  const { agent } = await setUp(REFUNDS, () => ({ tools, interventions: [new HumanInTheLoop()] }));
  const server = await serve(agent, { port: 0, dataDir: scratchFolder(), handleSignals: false });
  onTestFinished(() => server.close(0));
  const turns = [
    { send: 'go', expect: { state: 'input-required' } },
    { approve, expect: { text: 'Done.' } },
  ];
  const folder = scratchFolder({ 'c.json': JSON.stringify({ cases: [{ name: 'Refund', turns }] }) });

  const { code, out } = await cli(['eval', folder, server.url]);

  expect({ code, out }).toEqual({ code: 0, out: expect.stringContaining('1 of 1 run passed') });
  expect(pay).toHaveBeenCalledTimes(payments);
});
