import type { Schema } from '../contracts/tool.ts';

/** An object with one field of text. Written out, so that an agent with no schema library ships none. */
export function oneTextField<Name extends string>(
  name: Name,
  description?: string,
): Schema<Record<Name, string>> {
  const jsonSchema = (): Record<string, unknown> => ({
    type: 'object',
    properties: { [name]: { type: 'string', ...(description && { description }) } },
    required: [name],
  });
  return {
    '~standard': {
      version: 1,
      vendor: 'a2a-cdk',
      jsonSchema: { input: jsonSchema, output: jsonSchema },
      validate(input) {
        const text = (input as Record<string, unknown> | null)?.[name];
        return typeof text === 'string' && text.trim()
          ? { value: { [name]: text } as Record<Name, string> }
          : { issues: [{ path: [name], message: 'Expected text that is not blank' }] };
      },
    },
  };
}
