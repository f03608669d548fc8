import { randomBytes, randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { A2AServer, AgentAuth } from 'a2a-cdk';
import { afterAll, describe, expect, it } from 'vitest';
import { TwoAgentsStack } from '../../examples/stacks/two-agents.ts';
import { answerOf, stateOf } from '../rig/caller.ts';
import { startRig } from '../rig/rig.ts';
import { xray } from '../rig/services/xray.ts';
import { synthesize } from '../rig/synthesize.ts';
import { settled } from './support/conversation.ts';

const PREVIOUS_MODEL = 'global.anthropic.claude-sonnet-4-6';

// The example stack, and beside it two agents whose models a test can hold up.
const assembly = mkdtempSync(join(tmpdir(), 'a2a-two-agents-'));
await synthesize(({ node, account, region }) => {
  const stack = new TwoAgentsStack(node.scope, 'TwoAgents', { env: { account, region } });
  const server = (id, props) =>
    new A2AServer(stack, id, {
      entry: join(import.meta.dirname, 'support', `${id.toLowerCase()}-agent.ts`),
      ...props,
    });
  const packer = server('Packer', { workspace: false, auth: AgentAuth.iam(), models: [PREVIOUS_MODEL] });
  server('Planner', { auth: AgentAuth.apiKey({ callers: ['ann', 'bob'] }) }).connect('packer', packer);
}, assembly);

const exported = [];
const rig = await startRig({
  stack: { assembly, name: 'TwoAgents' },
  environment: { A2A_LEASE_SECONDS: '4' },
  services: { xray: { ...xray, answer: (request) => (exported.push(request.body), xray.answer(request)) } },
});
afterAll(async () => {
  await rig.close();

  rmSync(assembly, { recursive: true, force: true });
});

const [planner, packer] = [rig.server('Planner'), rig.server('Packer')];
const ann = (instance) => planner.caller({ name: 'ann', instance });

const use = (tool, input) => JSON.stringify({ tool, input });

/** The first agent's model makes the call that its message spells out, and repeats the result. `others` plays the rest. */
function script(others) {
  const asked = [];
  rig.bedrock.script = (request, call) => {
    if (/^(planner|You are a support agent)/.test(request.system?.[0].text ?? '')) {
      return call.toolResults[0]?.text ?? JSON.parse(call.text);
    }
    asked.push(call);
    return others(call, asked.length);
  };
  return asked;
}

describe('the two-agent example', () => {
  it('hands a lookup on with the key that connect() made, in one trace that holds no text', async () => {
    script(() => '');
    const traceId = randomBytes(16);
    const traceparent = `00-${traceId.toString('hex')}-${randomBytes(8).toString('hex')}-01`;
    const support = rig.server('Support');
    const task = await support
      .caller({ headers: { traceparent } })
      .send(use('orders', { message: 'A-1001' }));
    expect(answerOf(task)).toBe('Order A-1001: shipped');

    const inTrace = () =>
      Buffer.concat(exported.filter((batch) => batch.includes(traceId))).toString('latin1');
    for (const span of [
      'invoke_agent support',
      'a2a.client SendStreamingMessage',
      'invoke_agent order-status',
    ]) {
      await expect.poll(inTrace).toContain(span);
    }
    const recorded = Buffer.concat(exported).toString('latin1') + rig.logs.map(({ line }) => line).join('\n');
    for (const secret of ['A-1001', support.apiKey()]) expect(recorded).not.toContain(secret);

    const hub = await fetch(`${support.url}v1/agents`, { headers: { 'x-api-key': support.apiKey() } });
    expect((await hub.json()).agents).toEqual([
      { name: 'orders', description: 'Tells the status of an order.', url: rig.server('Orders').publicUrl },
    ]);
  });
});

describe('a call signed with SigV4', () => {
  async function startPacking(others) {
    const asked = script(others);
    const stream = ann('a').stream(use('packer', { message: 'Pack it' }));
    const { id } = await stream.task();
    await expect.poll(() => asked).toHaveLength(1);
    return { asked, id };
  }

  it('is reattached after the caller is killed, and the work is done once', async () => {
    const packed = Promise.withResolvers();
    const { asked, id } = await startPacking(() => ['Packing. ', { until: packed.promise }, 'Packed.']);
    await planner.api.killAll();
    const before = packer.api.invocations.length;
    // The card, and then two calls that find the task and follow it.
    await expect.poll(() => packer.api.invocations.length).toBeGreaterThan(before + 2);
    packed.resolve();
    expect(answerOf(await settled(ann('a'), id))).toBe('Packing. Packed.');
    expect(asked).toHaveLength(1);
  });

  it('gets the whole answer, and no withdrawn text, after the other agent is killed', async () => {
    const { id } = await startPacking((_, count) => (count === 1 ? ['Lost ', { hang: true }] : 'Packed.'));
    await packer.api.killAll();
    expect(answerOf(await settled(ann('b'), id))).toBe('Packed.');
  });

  it('is canceled from another instance', async () => {
    const { asked, id } = await startPacking(() => ({ hang: true }));
    expect(stateOf(await ann('b').cancel(id))).toBe('CANCELED');
    await expect.poll(() => asked[0].aborted).toBe(true);
    expect(asked).toHaveLength(1);
  });
});

const PLANS = [
  {
    tool: 'graph',
    id: { graph_id: 'plan' },
    create: {
      topology: {
        nodes: ['first', 'second'].map((id) => ({ id, system_prompt: 'Help.' })),
        edges: [{ from: 'first', to: 'second' }],
      },
    },
    run: { action: 'execute', task: 'graph' },
  },
  {
    tool: 'workflow',
    id: { workflow_id: 'plan' },
    create: {
      tasks: [
        { task_id: 'first', description: 'workflow' },
        { task_id: 'second', description: 'workflow', dependencies: ['first'] },
      ],
    },
    run: { action: 'start' },
  },
];

describe('the graph and workflow tools', () => {
  // Side by side, so that the test waits for one lease to run out and not for two.
  it('continue after a crash, and show their state on any instance but to no other context or caller', async () => {
    const textsOf = (tool) => asked.map(({ text }) => text).filter((text) => text.startsWith(tool));
    const asked = script(
      ({ text }) => ['One', { hang: true }, 'Two'][textsOf(text.split('\n')[0]).length - 1],
    );

    async function crashAndContinue({ tool, id, create, run }) {
      const contextId = randomUUID();
      const call = async (caller, input, context = contextId) =>
        answerOf(await caller.send(use(tool, { ...id, ...input }), { contextId: context }));
      await call(ann('b'), { action: 'create', ...create });

      const task = await ann(tool)
        .stream(use(tool, { ...id, ...run }), { contextId })
        .task();
      await expect.poll(() => textsOf(tool)).toHaveLength(2);
      await planner.api.instances.find(({ name }) => name === tool).kill();
      const report = answerOf(await settled(ann('b'), task.id));
      expect(report).toBe(
        '# plan: completed\n\n## first: completed\nOne\n\n## second (after first): completed\nTwo',
      );
      const second = `${tool}\nResult of first:\nOne`;
      expect(textsOf(tool)).toEqual([tool, second, second]);

      const unknown = `There is no ${tool} 'plan' (there are: none).`;
      expect(await call(ann('b'), { action: 'status' })).toBe(report);
      expect(await call(ann('b'), { action: 'status' }, randomUUID())).toBe(unknown);
      expect(await call(planner.caller({ name: 'bob', instance: 'b' }), { action: 'status' })).toBe(unknown);
    }
    await Promise.all(PLANS.map(crashAndContinue));
    expect(asked).toHaveLength(6);
  });
});

it('has kept an agent that names no model on the previous default, which alone its stack lists', () => {
  const calls = rig.bedrock.calls.filter(({ request }) => request.system?.[0].text.startsWith('packer'));
  expect(new Set(calls.map(({ request }) => request.modelId))).toEqual(new Set([PREVIOUS_MODEL]));
});

it('has made no call that IAM or Bedrock would refuse', async () => {
  expect(await rig.denied()).toEqual([]);
  expect(rig.bedrock.calls.flatMap(({ refusals }) => refusals)).toEqual([]);
});
