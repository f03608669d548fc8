import { useAwsFlags } from '../aws.ts';
import { EXIT, messageOf, usageError } from '../exit.ts';
import { resolveTarget, type TargetFlags } from '../remote/target.ts';
import { oneLine, Terminal } from '../terminal.ts';
import { type Check, fail, type Finding, skip } from './check.ts';

export interface DoctorFlags extends TargetFlags {
  model?: string | false;
  sandbox: boolean;
  qualifier: string;
  message?: string;
}

const AGENT_FLAGS = ['apiKey', 'token', 'tokenUrl', 'iam', 'onBehalfOf', 'message'] as const;

export async function doctor(url: string | undefined, flags: DoctorFlags): Promise<number> {
  const terminal = new Terminal();
  const checks = await checksFor(url, flags, terminal);
  const width = Math.max(...checks.map(({ name }) => name.length));
  const findings: (Finding & { name: string })[] = [];

  for (const check of checks) {
    const { name, needs = [] } = check;
    const unmet = findings.find((found) => needs.includes(found.name) && found.status === 'fail');
    const finding = unmet
      ? skip(`Not checked, since ${unmet.name} failed.`)
      : await terminal
          .waitingFor(`Checking ${name}`, () => check.run())
          .catch((error) => fail(messageOf(error)));
    findings.push({ name, ...finding });
    if (flags.json) continue;
    terminal.line(`${finding.status.padEnd(4)}  ${name.padEnd(width)}  ${oneLine(finding.detail, 1000)}`);
    if (finding.fix) terminal.line(`${''.padEnd(width + 8)}${finding.fix}`);
  }

  const passed = findings.every(({ status }) => status !== 'fail');
  if (flags.json) terminal.json({ ok: passed, checks: findings });
  return passed ? EXIT.ok : EXIT.failed;
}

async function checksFor(url: string | undefined, flags: DoctorFlags, terminal: Terminal): Promise<Check[]> {
  if (!flags.sandbox && flags.stack === undefined) throw usageError('--no-sandbox needs --stack.');
  if ((url ?? flags.stack ?? flags.server) === undefined) {
    if (AGENT_FLAGS.some((name) => flags[name] !== undefined))
      throw usageError(
        'To test an agent, give its URL or --stack. With neither, doctor checks the AWS account.',
      );
    useAwsFlags(flags);
    return (await import('./account-checks.ts')).accountChecks(flags);
  }
  if (flags.model !== undefined)
    throw usageError('--model and --no-model are for the account check. Leave out the URL or --stack.');
  const target = await resolveTarget(url, flags, terminal);
  const checks = (await import('./agent-checks.ts')).agentChecks(target, flags.message);
  if (flags.stack === undefined) return checks;
  const stack = flags.stack.trim();
  const deployed = await (await import('../remote/stack.ts')).findDeployedAgent(stack, flags.server);
  const { stackChecks } = await import('./stack/stack-checks.ts');
  return [
    ...checks,
    // The agent may never call one of these, and its own answers show whether it works.
    ...(await import('./model-checks.ts')).modelChecks(deployed.models, () => true),
    ...(await stackChecks(stack, deployed.url, target, flags.sandbox)),
  ];
}
