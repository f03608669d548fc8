// Preloaded into a function. Samples its main thread from one invocation's end to a later one's, or from its import.
import { writeFileSync } from 'node:fs';
// The runtime's own import, which is no part of the function's.
// oxlint-disable-next-line import/no-unassigned-import
import 'node:http';
import { Session } from 'node:inspector';

const { file, after, until } = JSON.parse(process.env.BENCH_PROFILE);
const session = new Session();
session.connect();

function start() {
  session.post('Profiler.enable');
  session.post('Profiler.setSamplingInterval', { interval: 200 });
  session.post('Profiler.start');
}

if (after === undefined) start();
let invocations = 0;
const cpuUsage = process.cpuUsage.bind(process);
// The rig's runtime asks for this before each event.
process.cpuUsage = () => {
  if (invocations === after) start();
  if (invocations++ === until)
    session.post('Profiler.stop', (_, { profile }) => writeFileSync(file, JSON.stringify(profile)));
  return cpuUsage();
};
