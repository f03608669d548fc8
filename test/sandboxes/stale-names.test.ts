import { dirname } from 'node:path';
import { expect, it, vi } from 'vitest';
import { conversation } from './conversation.ts';

const host = vi.hoisted(() => ({ isReading: false }));

// As an NFS client does, this one remembers that a call's record was missing until its folder is opened again.
vi.mock('node:fs/promises', async (original) => {
  const real: any = await original();
  const missing = new Set<string>();
  return {
    ...real,
    open(path, ...rest) {
      if (host.isReading) for (const each of missing) if (dirname(each) === path) missing.delete(each);
      return real.open(path, ...rest);
    },
    async readFile(path, ...rest) {
      if (missing.has(path)) throw Object.assign(new Error('Cached'), { code: 'ENOENT' });
      return real.readFile(path, ...rest).catch((error) => {
        if (String(path).includes('/calls/')) missing.add(path);
        throw error;
      });
    },
  };
});

it('finds the result that another instance committed, and does not open the call again', async () => {
  const { direct } = conversation();
  const ask = async (operation, input) =>
    ((await direct({ format: 1, contextKey: 'one', operation, input })) as any).result;
  const open = () =>
    ask('openCall', { callKey: 'a', program: {}, spare: { ticket: 't', plan: { kind: 'local' } } });
  const result = { output: 'once', exitCode: 0, cwd: '/work' };
  const { ledgerId } = await open();
  await ask('closeCall', { standing: { ledgerId, ticket: 't', serial: 1, isStarted: false }, result });
  host.isReading = true;
  expect(await open()).toEqual({ result });
});
