import type { CardOptions } from '../../agent/options.ts';
import type { SendRequest, WirePart } from '../../core/wire.ts';
import { Refusal } from '../../tasks/refusal.ts';

/** Holds a message to the media types that the agent named. Where it named none, anything goes. */
export function checkModes(request: SendRequest, agent: CardOptions): SendRequest {
  const { defaultInputModes, defaultOutputModes, skills = [] } = agent;
  if (defaultInputModes) {
    const taken = [...new Set([...defaultInputModes, ...skills.flatMap((skill) => skill.inputModes ?? [])])];
    const types = request.message.parts.map(mediaTypeOf);
    const index = types.findIndex((type) => !taken.some((mode) => covers(mode, type)));
    if (index >= 0) {
      const field = `message.parts[${index}].mediaType`;
      const problem = `${field} is ${types[index]}, but this agent takes ${taken.join(', ')}.`;
      throw new Refusal('CONTENT_TYPE_NOT_SUPPORTED', problem, field);
    }
  }
  const accepted = request.configuration?.acceptedOutputModes;
  if (defaultOutputModes && accepted?.length) {
    const given = [
      ...new Set([...defaultOutputModes, ...skills.flatMap((skill) => skill.outputModes ?? [])]),
    ];
    if (!accepted.some((wanted) => given.some((mode) => covers(wanted, mode) || covers(mode, wanted)))) {
      const field = 'configuration.acceptedOutputModes';
      const problem = `${field} has nothing that this agent gives: ${given.join(', ')}.`;
      throw new Refusal('CONTENT_TYPE_NOT_SUPPORTED', problem, field);
    }
  }
  return request;
}

function mediaTypeOf(part: WirePart): string {
  if (part.mediaType) return part.mediaType;
  if ('text' in part) return 'text/plain';
  return 'data' in part ? 'application/json' : 'application/octet-stream';
}

function covers(range: string, mediaType: string): boolean {
  const [type, subtype] = split(range);
  const [otherType, otherSubtype] = split(mediaType);
  return (type === '*' || type === otherType) && (subtype === '*' || subtype === otherSubtype);
}

/** Many clients write a bare `text`, which is read as `text/*`. */
function split(mediaType: string): [string, string] {
  const [type = '', subtype = '*'] = mediaType.replace(/;.*/s, '').trim().toLowerCase().split('/');
  return [type, subtype];
}
