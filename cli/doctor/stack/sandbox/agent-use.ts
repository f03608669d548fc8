import { createHash, randomUUID } from 'node:crypto';
import { A2AAgent } from '../../../../lambda/client/a2a-agent.ts';
import type { A2AAgentOptions } from '../../../../lambda/client/options.ts';
import { explainClientError } from '../../../remote/target.ts';
import { type Finding, ok, warn } from '../../check.ts';

const MAX_SECONDS = 180;

/**
 * Doctor's own VM starts under the user's credentials, so only the agent can show that its role is enough. A
 * policy simulator cannot: IAM's reference names no resource for lambda:PassNetworkConnector.
 */
export async function checkAgentUse(target: A2AAgentOptions): Promise<Finding> {
  const text = randomUUID();
  // No model can work this out, and no other sandbox has pandas.
  const code = `import hashlib, pandas; print(hashlib.sha256(b"${text}").hexdigest()[:12])`;
  const expected = createHash('sha256').update(text).digest('hex').slice(0, 12);
  const timeout = Math.min(target.timeout ?? Infinity, MAX_SECONDS);
  const result = await new A2AAgent({ ...target, timeout })
    .invoke(`Run this in your Python sandbox, and give me the output or the exact error.\n\n${code}`)
    .catch((error: unknown) => Promise.reject(explainClientError(error, target)));
  return result.text.includes(expected)
    ? ok('The agent ran code, so its role may start and reach a VM.')
    : warn(
        `The agent did not give the program's output. Its task is ${result.state}: ${result.text}`,
        "If it tried and was refused, the agent's log names the permission.",
      );
}
