// The refunds example's own stack and bundles. The tests share one order, so they run in order.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it, onTestFinished, vi } from 'vitest';
import { RefundsStack } from '../../examples/stacks/refunds.ts';
import { cli } from '../cli/run-cli.ts';
import { deployed } from '../docs/stand-ins.ts';
import { answerOf, type Caller, sendRequest, stateOf, textOf } from '../rig/caller.ts';
import { startRig } from '../rig/rig.ts';
import { synthesize } from '../rig/synthesize.ts';

const SLOW = { timeout: 60_000 };

const assembly = mkdtempSync(join(tmpdir(), 'a2a-refunds-'));
await synthesize(
  ({ node, account, region }) => new RefundsStack(node.scope!, 'Refunds', { env: { account, region } }),
  assembly,
);
const rig = await startRig({ stack: { assembly, name: 'Refunds' } });
afterAll(async () => {
  await rig.close();
  rmSync(assembly, { recursive: true, force: true });
});

// Each model passes on the order that its message names, and repeats the result.
rig.bedrock.script = ({ system }, { text, toolResults }) => {
  const order = /A-\d+/.exec(text)?.[0];
  if (toolResults[0] || !order) return toolResults[0]?.text ?? 'Hello.';
  return system?.[0].text?.startsWith('You help customers')
    ? { tool: 'refunds', input: { message: order } }
    : { tool: 'refund', input: { order } };
};

const [front, refunds] = [rig.server('Front'), rig.server('Refunds')];
const frontId = refunds.api.resource.properties.Environment.Variables.FRONT_CALLER_ID;
const customer = (name: string) => front.caller({ name });
/** Calls the refunds agent as the front agent does. */
const behindFront = (id: string, instance?: string) =>
  refunds.caller({ name: frontId, instance, headers: { 'A2A-On-Behalf-Of': JSON.stringify({ id }) } });
const refundsMade = () => rig.logs.flatMap(({ line }) => /Refunded A-\d+ to [\w-]+/.exec(line) ?? []);

/** The manager has only the stack's name. */
async function manager(...args: string[]) {
  await deployed(rig.outputs, { [rig.outputs.RefundsApiKeySecret]: refunds.apiKey('manager-1') });
  vi.stubGlobal('fetch', rig.fetch);
  onTestFinished(() => void vi.unstubAllGlobals().unstubAllEnvs());
  const { code, out, err } = await cli([
    'approvals',
    ...args,
    '--stack',
    'MyAgent',
    '--server',
    'Refunds',
    '--json',
  ]);
  expect([code, err]).toEqual([0, '']);
  return JSON.parse(out);
}

async function askForRefund(name: string, order: string) {
  const { id } = await customer(name).submit(`Refund ${order}`);
  const status = async () => textOf((await customer(name).get(id)).status.message);
  await expect.poll(status, SLOW).toContain('waits for managers to approve refund');
  const { approvals } = await manager('list');
  expect(approvals).toHaveLength(1);
  return { id, approval: approvals[0] };
}

async function ended(caller: Caller, id: string) {
  await expect.poll(async () => stateOf(await caller.get(id)), SLOW).toBe('COMPLETED');
  return caller.get(id);
}

let asked: Awaited<ReturnType<typeof askForRefund>>;

it('shows the manager the customer and the exact input', async () => {
  asked = await askForRefund('customer-17', 'A-1001');

  expect(asked.approval).toMatchObject({
    tool: 'refund',
    input: { order: 'A-1001' },
    caller: { id: frontId, onBehalfOf: { id: 'customer-17' } },
  });
  expect(Date.parse(asked.approval.expiresAt) - Date.parse(asked.approval.requestedAt)).toBe(2 * 86_400_000);
});

it('tells the customer what their task waits for', async () => {
  vi.stubGlobal('fetch', rig.fetch);
  onTestFinished(() => void vi.unstubAllGlobals());

  const { err } = await cli([
    'tasks',
    'get',
    front.publicUrl,
    asked.id,
    '--api-key',
    front.apiKey('customer-17'),
  ]);

  expect(err).toBe('… refunds waits for managers to approve refund.\n');
});

it('lets neither the customer nor the front agent approve', async () => {
  const { id, taskId } = asked.approval;
  const answers = ['yes', [{ data: { approvals: [{ id, approved: true }] } }]];
  for (const answer of answers) {
    await expect(customer('customer-17').send(answer, { taskId: asked.id })).rejects.toMatchObject({
      code: -32004,
    });
    await expect(behindFront('customer-17').send(answer, { taskId })).rejects.toMatchObject({ code: -32004 });
  }

  const approveAs = async ({ headers }: Caller) => {
    const request = { method: 'POST', headers: { ...headers, 'content-type': 'application/json' } };
    return (await fetch(`${refunds.url}approvals/${id}`, { ...request, body: '{"approved":true}' })).status;
  };
  const callers = [customer('customer-17'), refunds.caller({ name: frontId }), behindFront('manager-1')];
  expect(await Promise.all(callers.map(approveAs))).toEqual([401, 403, 403]);
  expect((await manager('get', id)).state).toBe('pending');
  expect(refundsMade()).toEqual([]);
});

it("keeps two customers from each other's tasks and orders", async () => {
  const { taskId } = asked.approval;
  const notFound = { code: -32001 };
  await expect(customer('customer-42').get(asked.id)).rejects.toMatchObject(notFound);
  for (const other of [behindFront('customer-42'), refunds.caller({ name: frontId })]) {
    await expect(other.get(taskId)).rejects.toMatchObject(notFound);
    await expect(other.cancel(taskId)).rejects.toMatchObject(notFound);
    expect((await other.call('ListTasks', {})).tasks).toEqual([]);
  }
  expect(stateOf(await behindFront('customer-17').get(taskId))).toBe('AUTH_REQUIRED');

  const { id } = await customer('customer-42').submit('Refund A-1001');
  expect(answerOf(await ended(customer('customer-42'), id))).toContain('This customer has no order A-1001.');
});

it('ends the front task by itself once a manager approves, on instances that never saw it', async () => {
  await Promise.all([front.api.killAll(), refunds.api.killAll()]);

  expect(await manager('approve', asked.approval.id)).toMatchObject({
    state: 'approved',
    decidedBy: 'manager-1',
  });

  const task = await ended(customer('customer-17'), asked.id);
  expect(answerOf(task)).toBe('Refunded $40 for A-1001.');
  expect(refundsMade()).toEqual(['Refunded A-1001 to customer-17']);
  const { metadata } = await behindFront('customer-17').get(asked.approval.taskId);
  expect(task.metadata.downstreamUsage).toEqual(metadata.usage);
});

it('does not refund again, or ask again, in a second conversation', async () => {
  const { id } = await customer('customer-17').submit('Refund A-1001');

  expect(answerOf(await ended(customer('customer-17'), id))).toContain('Refunded $40 for A-1001.');
  expect(refundsMade()).toHaveLength(1);
  expect((await manager('list')).approvals).toEqual([]);
});

it("carries a denial's reason back to the customer", async () => {
  const { id, approval } = await askForRefund('customer-42', 'A-1002');

  await manager('deny', approval.id, '--reason', 'It was used.');

  expect(answerOf(await ended(customer('customer-42'), id))).toContain('It was used.');
  expect(refundsMade()).toHaveLength(1);
});

it('refuses a flood over all instances, while another customer passes', async () => {
  const replies: Response[] = [];
  for (let sent = 0; sent < 14; sent++) {
    const reply = await behindFront('customer-99', sent % 2 ? 'a' : 'b').post(
      'SendMessage',
      sendRequest('Hello'),
    );
    await reply.clone().text();
    replies.push(reply);
  }

  expect(replies.map(({ status }) => status)).toEqual([...Array(10).fill(200), ...Array(4).fill(429)]);
  expect(Number(replies[13].headers.get('retry-after'))).toBeGreaterThan(0);
  expect(await replies[13].text()).toContain('10 messages a minute');
  expect(answerOf(await behindFront('customer-42', 'a').send('Hello'))).toBe('Hello.');
  await expect
    .poll(async () => (await behindFront('customer-99', 'b').call('ListTasks', {})).tasks)
    .toHaveLength(10);
});

it('has made no call that IAM or Bedrock would refuse', async () => {
  expect(await rig.denied()).toEqual([]);
  expect(rig.bedrock.calls.flatMap(({ refusals }) => refusals)).toEqual([]);
});
