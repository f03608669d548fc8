import { scriptedModel, testTask } from 'a2a-cdk/testing';
import { expect, it } from 'vitest';
import { agentWith, toolWith } from '../support/agents.ts';

const deciding = ({ parts }, ...decisions: boolean[]) => [
  {
    data: {
      approvals: decisions.map((approved, at) => ({ id: parts.at(-1).data.approvals[at].id, approved })),
    },
  },
];

it.each([
  [[true], 'Yes.'],
  [[false], 'No.'],
  [[true, false], 'Yes to 1 of the 2.'],
])('gives the model the decisions %j in words, with no id', async (decisions, text) => {
  const model = scriptedModel([{ calls: decisions.map(() => ({ tool: 'act' })) }, 'Done.']);
  const task = testTask(agentWith({ model, tools: [toolWith({ needsApproval: true })] }));
  await task.send(deciding(await task.send('Go'), ...decisions));
  expect(model.requests.at(-1)!.messages.at(-1)!.content.at(-1)).toEqual({ type: 'text', text });
});

it("keeps a decision in words in an execute's history", async () => {
  const agent = agentWith({
    async execute(turn) {
      if (turn.text === 'Go') return `${await turn.approve('pay', {})}`;
      return JSON.stringify((await turn.history()).at(-2)!.content);
    },
  });
  const asked = await agent.invoke('Go', { contextId: 'c' });
  await agent.invoke(deciding(asked, true), { contextId: 'c', taskId: asked.taskId });
  expect((await agent.invoke('Recall', { contextId: 'c' })).text).toBe('[{"type":"text","text":"Yes."}]');
});

it('leaves alone other data under the same key', async () => {
  const model = scriptedModel([{ tool: 'ask_caller', input: { question: 'Who has signed?' } }, 'Done.']);
  const task = testTask(agentWith({ model }));
  await task.send('Go');
  await task.send([{ data: { approvals: [{ by: 'legal', status: 'granted' }] } }]);
  expect(JSON.stringify(model.requests.at(-1)!.messages.at(-1))).toContain('granted');
});
