// Runs each framework's agent from an install of the packed package: npm run check:frameworks
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root, runChecks, runQuietly } from './checks/steps.mjs';

const folder = mkdtempSync(join(tmpdir(), 'a2a-cdk-packed-'));
process.on('exit', () => rmSync(folder, { recursive: true }));
runQuietly('npm', ['pack', '--pack-destination', folder], { cwd: root });
runChecks('test/frameworks', { PACKED_KIT: join(folder, readdirSync(folder)[0]) });
