import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { conversation, printed } from '../sandboxes/conversation.ts';
import { describeLinux, putFirstOnPath } from '../support/linux-programs.ts';

describeLinux("a Linux sandbox's recorded workspace", () => {
  it('gives back its results and variables, and does not run its open call', async () => {
    putFirstOnPath();
    const { root, bash, python, files } = conversation();
    const recorded = JSON.parse(
      readFileSync(join(import.meta.dirname, '../fixtures/formats/linux/linux-1.json'), 'utf8'),
    );
    for (const [path, content] of Object.entries<string>(recorded)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), gunzipSync(Buffer.from(content, 'base64')));
    }

    expect(await bash('touch late', { callId: 'open' })).toContain('lost during this call');
    expect(printed(await bash('say $WORD; cat a'))).toBe('<plum>\npear');
    expect(await files()).toEqual(['notes/a']);
    // Python 3.11 recorded them, and no other can read its functions.
    const result = await python('import sys; print(sys.version[:5], "twice" in dir() and twice(len(zeros)))');
    expect(result).toMatch(
      result.includes('\n3.11.')
        ? /are lost: numbers \(generator\).*\n3.11. 16384$/
        : /another version of Python.*Lost: numpy, zeros, twice, numbers/,
    );
  });
});
