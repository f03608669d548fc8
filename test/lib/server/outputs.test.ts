import { CfnOutput } from 'aws-cdk-lib';
import { expect, it, onTestFinished, vi } from 'vitest';
import { findDeployedAgent } from '../../../cli/remote/stack.ts';
import { startAccountMock } from '../../cli/account-mock.ts';
import { addServer, newStack, read } from '../stacks.ts';

function stackWith(...ids: string[]) {
  const stack = newStack();
  for (const id of ids) addServer(stack, {}, id);
  return stack;
}

const urlNames = (stack) =>
  Object.keys(read(stack).json.Outputs)
    .filter((name) => name.endsWith('Url'))
    .sort();

it('keeps the plain names where nothing clashes', () => {
  expect(urlNames(stackWith('Gift', 'gift-shop'))).toEqual([
    'GiftCardUrl',
    'GiftUrl',
    'giftshopCardUrl',
    'giftshopUrl',
  ]);
});

it("gives way to the stack's own output", () => {
  const stack = stackWith('Agent');
  new CfnOutput(stack, 'AgentUrl', { value: 'mine' });

  expect(read(stack).json.Outputs.AgentUrl).toEqual({ Value: 'mine' });
  expect(urlNames(stack).join()).toMatch(/^Agent([0-9A-F]{8})CardUrl,Agent\1Url,AgentUrl$/);
});

it('keeps the plain names when only that of the models is taken', () => {
  const stack = stackWith('Agent');
  new CfnOutput(stack, 'AgentBedrockModels', { value: 'mine' });
  expect(urlNames(stack)).toEqual(['AgentCardUrl', 'AgentUrl']);
});

it.each([
  ['Gift', 'GiftCard'],
  ['GiftCard', 'Gift'],
  ['giftshop', 'gift-shop'],
  ['Gift', 'GiftCardCard'],
])('lets --stack find both %s and %s, and the first keeps its names', async (...ids) => {
  const stack = newStack();
  for (const id of ids) addServer(stack, { basePath: id }, id);
  const outputs = Object.entries<any>(read(stack).json.Outputs).map(([name, { Value }]) => [
    name,
    Value.replace(/[<>]/g, ''),
  ]);
  const aws = await startAccountMock(
    () => ({ stacks: { Shop: Object.fromEntries(outputs) }, denied: [] }) as any,
  );
  onTestFinished(() => aws.close());
  vi.stubEnv('AWS_ENDPOINT_URL', aws.url);

  expect(Object.fromEntries(outputs)[`${ids[0]}Url`]).toMatch(new RegExp(`/${ids[0]}/$`));
  for (const id of ids) expect((await findDeployedAgent('Shop', id)).url).toMatch(new RegExp(`/${id}/$`));
  await expect(findDeployedAgent('Shop')).rejects.toThrow(/--server: \w+, \w+\.$/);
});
