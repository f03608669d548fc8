// What a guardrail decided, and its check of the tool inputs that reach the caller, which Converse skips.
import type { GuardrailAssessment } from '@aws-sdk/client-bedrock-runtime';
import type { Json } from '../../core/content.ts';
import type { ModelReply, ModelRequest, ReplyBlock } from '../../core/contracts/model.ts';
import { log } from '../../telemetry/log.ts';
import type { Connection } from './connection.ts';
import type { BedrockGuardrail } from './options.ts';

/** Between the values of one input. JSON's own escapes would hide words from the guardrail. */
const SEPARATOR = '\n\u241E\n';

/** Bedrock reports a mask and a block alike, as an intervention. One that names no action counts as a block. */
export function onlyMasked(assessments: GuardrailAssessment[]): boolean {
  const policies = assessments.flatMap((assessment) => Object.entries(assessment));
  const taking = (action: string): string[] =>
    policies
      .filter(([, found]) => JSON.stringify(found ?? null).includes(`"action":"${action}"`))
      .map(([name]) => name);
  const blocking = taking('BLOCKED');
  if (blocking.length === 0 && taking('ANONYMIZED').length > 0) return true;
  // What matched is content, so only the policies' kinds are logged.
  log.warn('The guardrail blocked a message or an answer', { policies: [...new Set(blocking)] });
  return false;
}

/** Gives the reply with those inputs masked, or as a filtered one. */
export async function guardCalls(
  reply: ModelReply,
  { tools, signal }: ModelRequest,
  { id, version }: BedrockGuardrail,
  connection: Connection,
): Promise<ModelReply> {
  const blocked = (text: string): ModelReply => ({
    content: [{ type: 'text', text }],
    stopReason: 'filtered',
    usage: reply.usage,
  });
  const content: ReplyBlock[] = [];
  for (const block of reply.content) {
    content.push(block);
    if (block.type !== 'tool-call') continue;
    const tool = tools.find(({ name }) => name === block.name);
    if (!tool?.reachesCaller) continue;
    const schema = JSON.stringify(tool.inputSchema);
    const written: string[] = [];
    mapWritten(block.input, schema, (text) => (written.push(text), text));
    const text = written.join(SEPARATOR).toWellFormed();
    if (!text.trim()) continue;

    const request = { guardrailIdentifier: id, guardrailVersion: version, content: [{ text: { text } }] };
    const checked = await connection.applyGuardrail({ ...request, source: 'OUTPUT' }, signal);
    if (checked.action === 'NONE') continue;
    const output = (checked.outputs ?? []).map((piece) => piece.text).join('');
    if (!onlyMasked(checked.assessments ?? [])) return blocked(output);
    const masked = output.split(SEPARATOR);
    if (masked.length !== written.length) return blocked('The guardrail masked too much of the answer.');
    const pieces = masked.values();
    const input = mapWritten(block.input, schema, () => pieces.next().value ?? '');
    content[content.length - 1] = { ...block, input };
  }
  return { ...reply, content };
}

/** Visits what the model chose: strings, numbers, and the keys that the schema does not name. */
function mapWritten(value: Json, schema: string, change: (text: string) => string): Json {
  if (typeof value === 'string' || typeof value === 'number') {
    const changed = change(String(value));
    return changed === String(value) ? value : changed;
  }
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => mapWritten(item, schema, change));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      schema.includes(JSON.stringify(key)) ? key : change(key),
      mapWritten(item, schema, change),
    ]),
  );
}
