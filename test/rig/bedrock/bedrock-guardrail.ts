/** A scripted guardrail, as ConverseStream and ApplyGuardrail report it. */
import { violation } from './bedrock-request.ts';
import type { Step } from './bedrock-stream.ts';

const IDENTIFIER = /^([a-z0-9]+|arn:aws(-[^:]+)?:bedrock:[a-z0-9-]{1,20}:[0-9]{12}:guardrail\/[a-z0-9]+)$/;
const VERSION = /^([1-9][0-9]{0,7}|DRAFT)$/;

/** `block` is the guardrail's own message, and `mask` is the whole text after masking. */
export type Verdict = { block: string } | { mask: string } | undefined;
export type Guardrail = (text: string, source: 'INPUT' | 'OUTPUT') => Verdict;

type Finding = { text: string; block?: string; mask?: string };

function* enumProblems(field: string, value: string, allowed: string[]) {
  if (!allowed.includes(value)) yield violation(field, `satisfy enum value set: [${allowed.join(', ')}]`);
}

export function* guardrailConfigProblems(config: any) {
  const { trace = 'disabled', streamProcessingMode = 'sync' } = config;
  for (const [field, pattern] of Object.entries({
    guardrailIdentifier: IDENTIFIER,
    guardrailVersion: VERSION,
  })) {
    if (!pattern.test(config[field] ?? ''))
      yield violation(field, `satisfy regular expression pattern: ${pattern.source}`);
  }
  yield* enumProblems('guardrailConfig.trace', trace, ['enabled', 'disabled', 'enabled_full']);
  yield* enumProblems('guardrailConfig.streamProcessingMode', streamProcessingMode, ['sync', 'async']);
}

export function* applyGuardrailProblems(request: any) {
  yield* guardrailConfigProblems(request);
  yield* enumProblems('source', request.source, ['INPUT', 'OUTPUT']);
  yield* enumProblems('outputScope', request.outputScope ?? 'FULL', ['INTERVENTIONS', 'FULL']);
  if (!request.content) yield violation('content', 'not be null');
  if (request.content?.some(({ text, image }) => !image && typeof text?.text !== 'string')) {
    yield violation('content.member.text.text', 'not be null');
  }
}

/** The body of ApplyGuardrail's answer. */
export function applyGuardrail(guardrail: Guardrail, { content, source }: any) {
  const findings: Finding[] = content
    .flatMap((block) => block.text?.text ?? [])
    .map((text) => ({ text, ...guardrail(text, source) }));
  const units = Math.ceil(findings.reduce((sum, { text }) => sum + text.length, 0) / 1000);
  const intervened = findings.some((finding) => isBlocked(finding) || isMasked(finding));
  const texts = findings.some(isBlocked)
    ? [findings.find(isBlocked)!.block]
    : findings.map(({ text, mask }) => mask ?? text);
  return {
    action: intervened ? 'GUARDRAIL_INTERVENED' : 'NONE',
    actionReason: reasonFor(findings),
    outputs: intervened ? texts.map((text) => ({ text })) : [],
    assessments: [assess(findings)],
    usage: {
      topicPolicyUnits: units,
      contentPolicyUnits: 0,
      wordPolicyUnits: 0,
      sensitiveInformationPolicyUnits: units,
      sensitiveInformationPolicyFreeUnits: 0,
      contextualGroundingPolicyUnits: 0,
    },
  };
}

/** Guards one ConverseStream call. As on Bedrock, tool calls, tool results and thinking go unchecked. */
export function guardConversation(guardrail: Guardrail, { guardrailConfig, messages }: any) {
  const { guardrailIdentifier, trace = 'disabled', streamProcessingMode } = guardrailConfig;
  const id = guardrailIdentifier.split('/').at(-1);
  const blocks = messages.flatMap(({ content }) => content);
  const marked = blocks.flatMap((block) => block.guardContent?.text?.text ?? []);
  const texts: string[] = marked.length > 0 ? marked : blocks.flatMap((block) => block.text ?? []);
  const input: Finding[] = texts.map((text) => ({ text, ...guardrail(text, 'INPUT') }));
  const stop = { stopReason: 'guardrail_intervened' };
  const blocked = (message: string): Step[] => [{ reasoning: false }, message, stop];
  const traced = (output?: Finding): Step[] => {
    const found = {
      actionReason: reasonFor([...input, output ?? { text: '' }]),
      inputAssessment: { [id]: assess(input) },
      outputAssessments: output && { [id]: [assess([output])] },
    };
    return trace === 'disabled' ? [] : [{ trace: { guardrail: found } }];
  };
  const refusal = input.find(isBlocked)?.block;
  return {
    /** The whole reply, if the input is blocked. */
    insteadOfModel:
      refusal === undefined
        ? undefined
        : [...blocked(refusal), { usage: { inputTokens: 0, outputTokens: 0 } }, ...traced()],
    mask: (text: string) => input.find((finding) => finding.text === text)?.mask ?? text,
    filter(steps: Step[]): Step[] {
      const text = steps.filter((step) => typeof step === 'string').join('');
      const output: Finding = { text, ...(text ? guardrail(text, 'OUTPUT') : {}) };
      if (isBlocked(output)) return [...blocked(output.block!), ...traced(output)];
      // Bedrock does not mask a stream that it checks asynchronously.
      if (!isMasked(output) || streamProcessingMode === 'async') return [...steps, ...traced({ text })];
      const first = steps.findIndex((step) => typeof step === 'string');
      const others = steps.filter((step) => typeof step !== 'string') as Step[];
      return [...others.toSpliced(first, 0, output.mask!), stop, ...traced(output)];
    },
  };
}

const isBlocked = ({ block }: Finding) => block !== undefined;
const isMasked = ({ mask }: Finding) => mask !== undefined;

function reasonFor(findings: Finding[]): string {
  if (findings.some(isBlocked)) return 'Guardrail blocked.';
  return findings.some(isMasked) ? 'Guardrail masked.' : 'No action.';
}

/** A block is reported as a denied topic, and a mask as personal data whose `match` is the unmasked text. */
function assess(findings: Finding[]) {
  const topics = [{ name: 'scripted', type: 'DENY', action: 'BLOCKED', detected: true }];
  const piiEntities = findings
    .filter(isMasked)
    .map(({ text }) => ({ type: 'EMAIL', match: text, action: 'ANONYMIZED', detected: true }));
  return {
    ...(findings.some(isBlocked) && { topicPolicy: { topics } }),
    ...(piiEntities.length > 0 && { sensitiveInformationPolicy: { piiEntities, regexes: [] } }),
  };
}
