import { A2AAgent } from 'a2a-cdk/client';
import { stubConnection } from 'a2a-cdk/testing';
import { mcpTools, pythonRepl } from 'a2a-cdk/tools';
import { expect, it, onTestFinished, vi } from 'vitest';
import { agentWith } from '../support/agents.ts';
import { startMcpServer } from '../tools/support/mcp-server.ts';
import aiSdk from './support/ai-sdk.ts';
import { serverWith } from './support/conformance.ts';
import langGraph from './support/langgraph.ts';
import { replies, resultsIn } from './support/scripts.ts';
import strands from './support/strands.ts';

const call = (name: string, input: object) => ({ toolCalls: [{ name, input }] });

it.each([
  ['fromAiSdk', aiSdk],
  ['fromStrands', strands],
  ['fromLangGraph', langGraph],
])('%s uses Python, an MCP server and a remote agent, each once through a pause', async (_, framework) => {
  const mcp = await startMcpServer();
  const bill = vi.fn();
  const billing = agentWith({
    async execute(turn) {
      await turn.step('bill', () => void bill());
      return `Billed on ${(await turn.ask('day', 'Which day?')).text}.`;
    },
  });
  const stub = await stubConnection('billing', billing);
  const { url, requests } = await serverWith(
    replies(
      call('python_repl', { code: 'total = 6 * 7' }),
      call('counter_add', { amount: 2 }),
      call('billing', { message: 'Bill it.' }),
      call('python_repl', { code: 'print(total)' }),
      call('counter_add', { amount: 1 }),
      { text: 'Done.' },
    ),
  );
  const agent = agentWith({
    tools: [
      pythonRepl(),
      mcpTools({ name: 'counter', url: mcp.url }),
      A2AAgent.connected('billing').asTool(),
    ],
    execute: framework({ url }),
  });
  onTestFinished(async () => {
    await agent.close();
    await Promise.all([stub.close(), mcp.close()]);
  });

  const { text, taskId } = await agent.invoke('go');
  expect(text).toBe('Which day?');
  expect((await agent.invoke('Monday', { taskId })).text).toBe('Done.');

  expect(resultsIn(requests.at(-1)!).slice(1).join('\n')).toMatch(
    /total 2[^]*Billed on Monday[^]*42[^]*total 3/,
  );
  expect([requests.length, bill.mock.calls.length]).toEqual([6, 1]);
});
