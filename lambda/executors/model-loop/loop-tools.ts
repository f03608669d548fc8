// The two tools that the loop itself gives a model.
import { copyJson, type Json } from '../../core/content.ts';
import type { ToolSpec } from '../../core/contracts/model.ts';
import type { Tool } from '../../core/contracts/tool.ts';
import { oneTextField } from '../../core/tools/one-text-field.ts';
import { specOf } from '../../core/tools/schemas.ts';
import type { TurnRun } from '../../turn/turn-run.ts';
import { ASK_CALLER, FINAL_ANSWER } from './loop-tool-names.ts';

const askCaller: Tool<{ question: string }> = {
  name: ASK_CALLER,
  description:
    'Ask the caller a question and wait for the answer. Use it only when you cannot go on without the answer.',
  input: oneTextField('question'),
  idempotent: true,
  run: ({ question }, turn) => (turn.resumed ? "The caller's answer follows." : turn.askForInput(question)),
};

export function toolSpecs(run: TurnRun): ToolSpec[] {
  const own = loopTools(run).map((tool) => ({ ...specOf(tool), reachesCaller: true }));
  return [...run.instance.tools.map(specOf), ...own];
}

export function loopTools({ instance, checkpoint }: TurnRun): Tool[] {
  const { output, askCaller: mayAsk = true } = instance.behavior;
  const tools: Tool[] = mayAsk ? [askCaller] : [];
  if (output) {
    tools.push({
      name: FINAL_ANSWER,
      description: 'Give your final answer. The caller sees nothing else, and the turn ends.',
      input: output,
      idempotent: true,
      run(value) {
        const data = copyJson(value) as Json;
        checkpoint.ending ??= { state: 'completed', answer: [{ data, mediaType: 'application/json' }] };
        return 'Delivered.';
      },
    });
  }
  return tools;
}
