import { parseJson } from '../../../../lambda/client/loose-json.ts';
import type { A2AAgentOptions } from '../../../../lambda/client/options.ts';
import {
  type MicrovmSettings,
  SETTINGS_VARIABLE,
} from '../../../../lambda/workspace/linux/microvm/settings.ts';
import { type Check, type Finding, skip } from '../../check.ts';
import { readOnlyCheck } from '../aws-call.ts';
import type { DeployedServer } from '../deployed-server.ts';
import { functionVariable } from '../function-variable.ts';
import { checkAgentUse } from './agent-use.ts';
import { checkBase, checkImage } from './image-checks.ts';
import { Trial } from './trial.ts';

/** What only AWS can show about a Linux sandbox. `mayStart` allows the checks that are billed. */
export function sandboxChecks(server: DeployedServer, target: A2AAgentOptions, mayStart: boolean): Check[] {
  let reading: ReturnType<typeof functionVariable> | undefined;
  const withSettings = (name: string, check: (settings: MicrovmSettings) => Promise<Finding>): Check =>
    readOnlyCheck(name, async () => {
      const setting = await (reading ??= functionVariable(server, SETTINGS_VARIABLE));
      return typeof setting === 'string' ? check(parseJson(setting) as MicrovmSettings) : setting;
    });
  const free = [
    withSettings('sandbox image', ({ start }) => checkImage(start)),
    withSettings('sandbox base', ({ start }) => checkBase(start)),
  ];
  if (!mayStart)
    return [...free, { name: 'sandbox start', run: () => Promise.resolve(skip('Not asked for.')) }];

  const trial = new Trial();
  const steps = ['retry', 'python', 'network', 'credentials', 'resume', 'end'] as const;
  return [
    ...free,
    // Before the trial, so that nothing starts while an interrupted one is being ended.
    { name: 'sandbox use', needs: ['card', 'sandbox image'], run: () => checkAgentUse(target) },
    { ...withSettings('sandbox start', (settings) => trial.start(settings)), needs: ['sandbox image'] },
    ...steps.map((step) => readOnlyCheck(`sandbox ${step}`, () => trial[step]())),
  ];
}
