import { mkdirSync, readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { sweep } from '../../../lambda/workspace/files/sweep.ts';
import { localWorkspaces } from '../../../lambda/workspace/local.ts';
import { temporaryRoot } from '../temporary-root.ts';

async function idleWorkspace(root, key, days) {
  const workspace = localWorkspaces(root)(key);
  await workspace.write('a', key);
  const time = new Date(Date.now() - days * 86_400_000);
  utimesSync(join(root, key, '.a2a/used'), time, time);
  return workspace;
}

describe('the sweep', () => {
  it('removes only workspaces that have been idle past the retention and its margin', async () => {
    const root = temporaryRoot();
    await idleWorkspace(root, 'expired', 32.1);
    await idleWorkspace(root, 'in-margin', 31.9);
    await (await idleWorkspace(root, 'kept-alive', 40)).keepAlive();
    await (await idleWorkspace(root, 'just-read', 40)).read('a');
    mkdirSync(join(root, `.trash-${crypto.randomUUID()}/half-removed`), { recursive: true });
    mkdirSync(join(root, 'not-ours'));
    utimesSync(join(root, 'not-ours'), 0, 0);
    writeFileSync(join(root, 'file'), '');

    expect(await sweep(root, 30)).toEqual({ removed: 2, failed: 0, unvisited: 0 });
    expect(readdirSync(root).sort()).toEqual(['file', 'in-margin', 'just-read', 'kept-alive', 'not-ours']);
  });

  it('stops at its deadline, and refuses a retention that is no number', async () => {
    const root = temporaryRoot();
    await idleWorkspace(root, 'expired', 99);
    expect(await sweep(root, 30, Date.now())).toEqual({ removed: 0, failed: 0, unvisited: 1 });
    await expect(sweep(root, NaN)).rejects.toThrow('must be positive');
    expect(await sweep(join(root, 'absent'), 30)).toEqual({ removed: 0, failed: 0, unvisited: 0 });
  });
});
