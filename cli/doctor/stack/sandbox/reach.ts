// Judges what code can reach against what the stack grants.
import type { MicrovmSettings } from '../../../../lambda/workspace/linux/microvm/settings.ts';
import { fail, type Finding, ok, warn } from '../../check.ts';
import type { ReachReport } from './probes.ts';

export function judgeNetwork({ internet, dns }: ReachReport, { network }: MicrovmSettings): Finding {
  const seen = `Code ${internet ? 'reaches' : 'does not reach'} the internet, and ${dns ? 'resolves' : 'does not resolve'} public names.`;
  if (network === 'vpc') return ok(`${seen} Your VPC decides both.`);
  if (network === 'internet')
    return internet && dns ? ok(`${seen} The stack grants that.`) : warn(`${seen} The stack grants both.`);
  if (internet)
    return fail(
      `${seen} The stack grants no network.`,
      "Look for a route or a security group rule that was added to the sandbox's VPC.",
    );
  return dns
    ? fail(
        `${seen} Data can leave in a DNS query.`,
        "Block every name in the sandbox's VPC with Route 53 DNS Firewall.",
      )
    : ok(seen);
}

export function judgeCredentials({ credentials }: ReachReport, { start }: MicrovmSettings): Finding {
  const role = start.executionRoleArn;
  if (role)
    return credentials
      ? ok(`Code has AWS credentials. The stack grants it ${role}.`)
      : warn(`Code finds no AWS credentials, though the stack grants it ${role}.`);
  return credentials
    ? fail('Code finds AWS credentials, and the stack grants it none.', "Look at the image's variables.")
    : ok('Code finds no AWS credentials.');
}
