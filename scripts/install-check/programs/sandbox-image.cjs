// Synthesizes the analyst example from the install, with the CommonJS build, and looks into its image.
const assert = require('node:assert/strict');
const { cpSync, globSync, readFileSync } = require('node:fs');
const { A2AServer } = require('a2a-cdk');
const { App, Stack } = require('aws-cdk-lib');

cpSync('node_modules/a2a-cdk/examples/analyst.ts', 'agents/analyst.ts');
const app = new App({ outdir: 'analyst.out' });
new A2AServer(new Stack(app, 'Analyst'), 'Agent', { entry: 'agents/analyst.ts' });
app.synth();

assert.match(readFileSync('analyst.out/Analyst.template.json', 'utf8'), /AWS::Lambda::MicrovmImage/);
for (const file of ['Dockerfile', 'kit/linux/guest/main.py', 'kit/sandboxes/python/repl_pickler.py'])
  assert.equal(globSync(`analyst.out/asset.*/${file}`).length, 1, `The image has no ${file}.`);
const scripts = globSync('analyst.out/asset.*/*.mjs').map((path) => readFileSync(path, 'utf8'));
assert.ok(
  scripts.some((code) => code.includes('x-aws-proxy-auth')),
  "The agent's bundle cannot reach a MicroVM.",
);
