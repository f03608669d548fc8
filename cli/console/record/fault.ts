import { join } from 'node:path';
import { shorten } from '../../../lambda/core/text.ts';
import { RULES } from '../../../lambda/models/bedrock/error-rules.ts';
import { describeError, type ErrorDescription } from '../../../lambda/telemetry/describe-error.ts';
import { ownFrames } from '../../own-frames.ts';
import type { Fault } from '../replies.ts';

const MAX_MESSAGE_CHARACTERS = 4000;
const MAX_FRAMES = 5;
const OF_CREDENTIALS =
  /CredentialsProvider|TokenProvider|ExpiredToken|UnrecognizedClient|InvalidClientTokenId/;
const ON_THIS_MACHINE =
  'Under dev, your own AWS credentials call Bedrock, so they need the access. Restart dev after changing them, or use --model-url and --model to do without AWS.';

function fixOf(chain: ErrorDescription[]): string | undefined {
  const types = chain.map(({ type }) => type).join(' ');
  const given = chain.find(({ fix }) => fix);
  // A framework's model, or a tool's own client, has no fix of its own.
  if (!given)
    return OF_CREDENTIALS.test(types)
      ? RULES.find(({ name, says }) => !says && name.test(types))?.fix
      : undefined;
  // The fix for denied access is mostly about the stack, so what holds here comes first.
  if (given.type === 'ModelError' && types.includes('AccessDenied')) return `${ON_THIS_MACHINE} ${given.fix}`;
  if (given.type === 'ModelError' && OF_CREDENTIALS.test(types)) return `${given.fix} ${ON_THIS_MACHINE}`;
  return given.fix === given.message ? undefined : given.fix;
}

export function faultOf(error: unknown): Fault {
  const chain = [describeError(error, true)];
  for (let link = chain[0]?.cause; link; link = link.cause) chain.push(link);
  // Strands' wrapper of a tool's error only repeats it.
  const told = chain.filter(({ message, cause }) => !cause || message !== `Error: ${cause.message}`);
  const [first, ...causes] = told.map(({ type, message }) => ({
    name: type,
    message: shorten(String(message ?? ''), MAX_MESSAGE_CHARACTERS),
  }));
  const frames = chain.map(({ stack }) => ownFrames(String(stack))).find((found) => found.length > 0) ?? [];
  return {
    ...first!,
    fix: fixOf(chain),
    frames: frames
      .slice(0, MAX_FRAMES)
      .map((frame) => frame.trim().replace('file://', '').replace(join(process.cwd(), '/'), '')),
    causes: causes.map(({ name, message }) => `${name}: ${message}`),
  };
}
