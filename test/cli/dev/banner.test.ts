import { agUi, mcp } from 'a2a-cdk/endpoints';
import { defineAgent } from 'a2a-cdk/runtime';
import { expect, it } from 'vitest';
import { formatBanner } from '../../../cli/dev/banner.ts';

const url = 'http://127.0.0.1:9000/desk/';

function addressesOf(options: object) {
  const agent = defineAgent({ name: 'desk', description: 'Greets.', execute: () => 'Hello.', ...options });
  const banner = formatBanner([{ agent, url, localUrl: url }], { dataDir: 'here', apiKeys: new Map() });
  return banner.match(/^ {2}(MCP|AG-UI) .*/gm);
}

it("prints the address of each of the agent's endpoints", () => {
  expect(addressesOf({ endpoints: [mcp(), agUi()] })).toEqual([
    `  MCP      ${url}mcp`,
    `  AG-UI    ${url}ag-ui`,
  ]);
  expect(addressesOf({})).toBeNull();
});
