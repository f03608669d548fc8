// The console of `a2a-cdk dev` as a process of its own, with agents that are files.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { AUDIENCE, startIssuer } from '../../http/auth/issuer.ts';
import { startBedrockMock } from '../../rig/bedrock/bedrock-mock.ts';
import { listen } from '../../rig/loopback.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { NO_CHROMIUM } from '../../tools/support/remote-chromium.ts';
import { ROOT, startDev } from '../dev/start-dev.ts';
import { cli } from '../run-cli.ts';
import { consoleInChromium } from './in-chromium.ts';

const containing = (text: string) => expect.stringContaining(text);
const matching = (pattern: RegExp) => expect.stringMatching(pattern);

const agentFile = (name: string, options: string) => `import { A2AAgent } from 'a2a-cdk/client';
import { defineAgent } from 'a2a-cdk/runtime';
export default defineAgent({ name: '${name}', description: 'A sample.', ${options} });`;

describe.skipIf(NO_CHROMIUM)('the console of a dev process', () => {
  const ui = consoleInChromium();
  const { texts, expectTexts, say } = ui;

  it('shows a syntax error in either agent with its file and line, and then that the reload worked', async () => {
    const back = (answer: string) => agentFile('back', `execute: () => ${answer}`);
    const folder = scratchFolder({
      'front.ts': agentFile(
        'front',
        `execute: async (turn) => (await A2AAgent.connected('back').invoke('Hi')).text`,
      ),
      'back.ts': back("'One'"),
    });
    const dev = await startDev(folder, ['front.ts', 'back.ts']);
    expect(dev.output()).toContain(`back is listening at ${dev.url}agents/back/`);
    await ui.page.goto(dev.url);
    await say('Hi');
    await expectTexts('.agent', ['One']);
    expect(await texts('#loads')).toEqual(['']);

    writeFileSync(join(folder, 'back.ts'), back('+'));
    await expectTexts('#loads .error', [matching(/^back was not reloaded.*back\.ts:3:\d+/s)]);
    await ui.page.reload();
    await expectTexts('#loads .error', [containing('back.ts:3:')]);
    writeFileSync(join(folder, 'back.ts'), `\n\nthrow new Error('No config');\n${back("'Two'")}`);
    await expectTexts('#loads .error', [matching(/No config.*back\.ts:3:/s)]);
    writeFileSync(join(folder, 'back.ts'), back("'Two'"));
    await expectTexts('#loads > *', [matching(/^Reloaded back at /)]);

    await say('Hi');
    await expectTexts('.agent', ['One', 'Two']);
    expect(await texts('#loads')).toEqual(['']);
  });

  it("outlives a turn's timer that throws and its dropped promise, and shows both", async () => {
    const execute = `execute() { setTimeout(() => { throw new Error('Late'); }); Promise.reject(new Error('Dropped')); return 'Hi'; }`;
    await ui.page.goto((await startDev(scratchFolder({ 'agent.ts': agentFile('one', execute) }), [])).url);

    await say('Hi');

    await expectTexts('.problem.error', [
      matching(/^Unhandled rejection.*Dropped/s),
      matching(/^Uncaught exception.*Late/s),
    ]);
  });

  it('says why an agent that loaded did not start', async () => {
    const folder = scratchFolder({ 'agent.ts': agentFile('one', `execute: () => 'Hi'`) });
    await ui.page.goto((await startDev(folder, [])).url);
    await expectTexts('#connection', ['Connected']);

    writeFileSync(join(folder, '.env'), 'A2A_RETENTION_DAYS=never');
    await expectTexts('#loads .error', [containing('retentionDays is NaN')]);
    writeFileSync(join(folder, '.env'), '');

    await expectTexts('#connection, #loads > *', ['Connected', containing('Reloaded one')]);
  });

  it('shows that Bedrock has no credentials, and the fix', async () => {
    const bedrock = await startBedrockMock();
    onTestFinished(() => bedrock.close());
    const folder = scratchFolder({ 'agent.ts': agentFile('one', '') });
    const unset = Object.keys(process.env).filter((name) => name.startsWith('AWS_'));
    const dev = await startDev(folder, [], {
      ...Object.fromEntries(unset.map((name) => [name, undefined])),
      AWS_CONFIG_FILE: join(folder, 'none'),
      AWS_SHARED_CREDENTIALS_FILE: join(folder, 'none'),
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_ENDPOINT_URL: bedrock.url,
    });
    await ui.page.goto(dev.url);

    await say('Hi');

    await expectTexts('.problem.error', [
      matching(/CredentialsProviderError.*Fix: .*aws login.*--model-url/s),
    ]);
    expect(bedrock.calls).toEqual([]);
  });

  it("signs a web app's user in, and the console's, with a token of the issuer", async () => {
    const [issuer, site] = await Promise.all([
      startIssuer(),
      listen((_, response) => response.end('A web app')),
    ]);
    onTestFinished(() => void Promise.all([issuer.close(), site.close()]));
    const folder = scratchFolder({
      'agent.ts': agentFile('one', 'execute: ({ caller }) => `Hi ${caller.claims.name}`'),
    });
    const flags = ['--jwt-issuer', issuer.url, '--jwt-audience', AUDIENCE, '--cors', site.url];
    const dev = await startDev(folder, flags);
    const token = await issuer.token({ name: 'Alice' });
    const fromWebApp = (path: string, bearer: string) =>
      ui.page.evaluate(
        ([url, authorization]) =>
          fetch(url, {
            method: 'POST',
            headers: { authorization, 'a2a-version': '1.0', 'content-type': 'application/json' },
            body: JSON.stringify({
              message: { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'From the app' }] },
            }),
          }).then(async (response) => `${response.status} ${await response.text()}`),
        [dev.url + path, `Bearer ${bearer}`],
      );

    await ui.page.goto(site.url);
    expect(await fromWebApp('message:send', token)).toMatch(/^200 .*Hi Alice/);
    expect(await fromWebApp('message:send', await issuer.token({ aud: 'other' }))).toMatch(/^401 /);
    expect(await fromWebApp('console/skip', token)).toMatch(/^404 .*Nothing is served/);

    await ui.page.goto(dev.url);
    await expectTexts('#connection', ['Enter a token.']);
    await ui.enterKey(`Bearer ${token}`);
    await expectTexts('#caller, #tasks .title', ['Calling as alice', 'From the app']);
  });

  it('saves a conversation as a case that eval passes, and fails once the agent changes', async () => {
    const source = (word: string) => `import { defineAgent, tool } from 'a2a-cdk/runtime';
      import { scriptedModel } from 'a2a-cdk/testing';
      import * as z from ${JSON.stringify(join(ROOT, 'node_modules/zod/index.js'))};
      const refund = tool({ name: 'refund', description: 'Refunds.', needsApproval: true, input: z.object({ order: z.string() }), run: () => 'ok' });
      const calls = ['A-1', 'A-2'].map((order) => ({ tool: 'refund', input: { order } }));
      export default defineAgent({ name: 'one', description: 'A sample.', tools: [refund],
        directReply: ({ text, parts }) => (parts.length > 1 ? '${word}: ' + parts[1].raw.length : undefined),
        model: scriptedModel(({ lastText }) => (/refund$/i.test(lastText) ? { calls } : 'Done.\\nexpect: # no')) });`;
    const folder = scratchFolder({ 'agent.ts': source('size'), 'changed.ts': source('length') });
    const { page } = ui;
    await page.goto((await startDev(folder, ['agent.ts'])).url);
    await say('#1: refund');
    await page.getByLabel('Deny refund (2 of 2)').click();
    await expectTexts('.waiting code', ['refund (1 of 2)']);
    await page.getByLabel('Approve refund').click();
    await expectTexts('.outcome .badge', ['completed']);
    await page.setInputFiles('#files', {
      name: 'a.bin',
      mimeType: 'application/x-own',
      buffer: Buffer.from([0, 255]),
    });
    await say('true');
    await expectTexts('.agent:last-child', ['size: 2']);
    await say('Refund');
    await expectTexts('.outcome .badge', ['completed', 'input required']);
    await ui.click('Start another task');
    await say('007');
    await expectTexts('.outcome .badge', ['completed', 'input required', 'completed']);

    const { name, content } = await ui.downloadOf(() => ui.click('Save as a case'));

    expect(name).toBe('1-refund.yaml');
    expect(String(content)).toMatch(/tools:\s+- refund\s+# The model answered: "Done.\\nexpect: # no"/);
    writeFileSync(join(folder, name), content);
    const evaluate = (entry: string) => cli(['eval', join(folder, name), join(folder, entry)]);
    expect(await evaluate('agent.ts')).toMatchObject({ code: 0 });
    expect(await evaluate('changed.ts')).toMatchObject({ code: 1, out: containing('length: 2') });
  });
});
