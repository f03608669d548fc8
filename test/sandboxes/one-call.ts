// A process that makes one shell call in the local Linux sandbox, and then has nothing left to do.
import { localMachines } from '../../lambda/workspace/linux/local/local-machines.ts';
import { runInLinux } from '../../lambda/workspace/linux/run-call.ts';
import { localWorkspaces } from '../../lambda/workspace/local.ts';

const [root, callId, source] = process.argv.slice(2);
const program = { language: 'shell' as const, source, reset: false, timeoutSeconds: 60 };
await localWorkspaces(root)('one').run(
  callId,
  program,
  new AbortController().signal,
  runInLinux(localMachines),
);
