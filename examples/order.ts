// An order that charges, waits for a warehouse's webhook, and follows up a day later. It needs no AWS account:
// npm start -- examples/order.ts
import { defineAgent } from 'a2a-cdk/runtime';
import * as z from 'zod';

const DAY_SECONDS = 86_400;
const Shipment = z.object({ tracking: z.string() });

/** Stands for your own services. Those that take a key act once for each key. */
export const shop = {
  async charge(order: string, key: string): Promise<{ payment: string }> {
    console.log(`Charged ${order}.`);
    return { payment: `pay-${key.slice(0, 8)}` };
  },
  async refund(payment: string, _key: string): Promise<void> {
    console.log(`Refunded ${payment}.`);
  },
  // You play the warehouse. A real one gets the address in a request: it ends in a secret, so keep it out of logs.
  async requestShipment(order: string, webhook: string, _key: string): Promise<void> {
    console.log(`To ship ${order}: curl ${webhook} -d '{"tracking":"TRK-7"}'`);
  },
  async email(order: string, text: string): Promise<void> {
    console.log(`Emailed the buyer of ${order}: ${text}`);
  },
};

/** Handles one kind of error, and lets the others pass. A saved error keeps its name, and not its class. */
const ignore = (name: string) => (error: Error) => {
  if (error.name !== name) throw error;
};

export default defineAgent({
  name: 'order',
  description: 'Charges for an order, has it shipped, and follows up a day later.',
  async execute(turn) {
    const order =
      /\bA-\d+\b/.exec(turn.text.toUpperCase())?.[0] ?? turn.reject('Name an order, such as A-1001.');
    const repeatable = { idempotent: true, retries: 3 };

    const { payment } = await turn.step(
      'charge',
      ({ idempotencyKey }) => shop.charge(order, idempotencyKey),
      repeatable,
    );

    const shipped = await turn.callback('shipped', { timeoutSeconds: 3 * DAY_SECONDS });
    await turn.step(
      'request-shipment',
      ({ idempotencyKey }) => shop.requestShipment(order, shipped.url, idempotencyKey),
      repeatable,
    );
    await turn.progress(`Charged ${order}. Waiting for the warehouse.`);
    const shipment = Shipment.safeParse(await shipped.wait().catch(ignore('CallbackTimeout')));
    if (!shipment.success) {
      await turn.step('refund', ({ idempotencyKey }) => shop.refund(payment, idempotencyKey), repeatable);
      return turn.fail(`The warehouse did not ship ${order}, so it was refunded.`);
    }

    const { tracking } = shipment.data;
    await turn.progress(`Shipped ${order} as ${tracking}.`);
    await turn.sleep('delivery', { seconds: DAY_SECONDS });
    // The mail service takes no key. After a crash here, a missing email is better than a second one.
    await turn.step('follow-up', () => shop.email(order, 'Did it arrive?')).catch(ignore('OutcomeUnknown'));
    return `Order ${order} was shipped as ${tracking}.`;
  },
});
