import { testTask } from 'a2a-cdk/testing';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import order, { shop } from '../../examples/order.ts';

const DAY_SECONDS = 86_400;
const SHIPPED = { state: 'completed', text: 'Order A-1001 was shipped as TRK-7.' };
const REFUNDED = { state: 'failed', text: 'The warehouse did not ship A-1001, so it was refunded.' };

const services = {
  charge: vi.fn<typeof shop.charge>(async () => ({ payment: 'pay-1' })),
  refund: vi.fn<typeof shop.refund>(async () => {}),
  requestShipment: vi.fn<typeof shop.requestShipment>(async () => {}),
  email: vi.fn<typeof shop.email>(async () => {}),
};
const { charge, refund, requestShipment, email } = services;
Object.assign(shop, services);
beforeEach(() => Object.values(services).forEach((service) => service.mockClear()));

/** How often a service acts, given that it ignores a repeat with the same key and arguments. */
const effectsOf = ({ mock }: { mock: { calls: string[][] } }) => new Set(mock.calls.map(String)).size;

it('follows up a day after the warehouse posts to the address that it was given', async () => {
  const task = testTask(order);

  expect((await task.send('Order A-1001')).state).toBe('working');
  await task.deliver(requestShipment.mock.calls[0][1], { tracking: 'TRK-7' });
  expect((await task.skip({ seconds: DAY_SECONDS - 60 })).state).toBe('working');
  expect(email).not.toHaveBeenCalled();

  expect(await task.skip({ seconds: 60 })).toMatchObject(SHIPPED);
  expect(task.stepsRun).toEqual(['charge', 'request-shipment', 'follow-up']);
});

it('refunds after three days of silence, and refuses a later post', async () => {
  const task = testTask(order);
  await task.send('Order A-1001');
  expect((await task.skip({ seconds: 3 * DAY_SECONDS - 60 })).state).toBe('working');

  expect(await task.skip()).toMatchObject(REFUNDED);

  expect(refund).toHaveBeenCalledExactlyOnceWith('pay-1', expect.any(String));
  await expect(task.deliver('shipped', { tracking: 'TRK-7' })).rejects.toThrow('wrong, used or expired');
});

it('refunds when the warehouse posts anything but a shipment', async () => {
  const task = testTask(order);
  await task.send('Order A-1001');

  expect(await task.deliver('shipped', { error: 'Out of stock' })).toMatchObject(REFUNDED);
});

it('retries a charge with the same key', async () => {
  charge.mockRejectedValueOnce(new Error('Try again.'));

  expect((await testTask(order).send('Order A-1001')).state).toBe('working');

  expect([charge.mock.calls.length, effectsOf(charge)]).toEqual([2, 1]);
});

it('charges nothing for a message that names no order', async () => {
  expect((await testTask(order).send('Hello')).state).toBe('rejected');
  expect(charge).not.toHaveBeenCalled();
});

it('finds the order in a sentence, in any case', async () => {
  await testTask(order).send('Take my visa-4 card for a-1001, please.');
  expect(charge.mock.calls.map(([id]) => id)).toEqual(['A-1001']);
});

describe.each(['before', 'during', 'after'] as const)('after a crash %s', (moment) => {
  it.each(['charge', 'request-shipment', 'follow-up'])('%s, does everything once', async (step) => {
    const task = testTask(order);
    task.crashAt(step, moment);

    await task.send('Order A-1001');
    await task.deliver('shipped', { tracking: 'TRK-7' });

    expect(await task.skip()).toMatchObject(SHIPPED);
    expect([charge, requestShipment, refund].map(effectsOf)).toEqual([1, 1, 0]);
    expect(email).toHaveBeenCalledOnce();
  });

  it('refund, refunds once', async () => {
    const task = testTask(order);
    task.crashAt('refund', moment);

    await task.send('Order A-1001');

    expect(await task.skip()).toMatchObject(REFUNDED);
    expect([charge, refund].map(effectsOf)).toEqual([1, 1]);
  });
});
