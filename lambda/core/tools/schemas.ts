import type { ToolSpec } from '../contracts/model.ts';
import type { Schema, Tool } from '../contracts/tool.ts';

const specs = new WeakMap<Schema, ToolSpec['inputSchema']>();

export function specOf({ name, description, input }: Pick<Tool, 'name' | 'description' | 'input'>): ToolSpec {
  let inputSchema = specs.get(input);
  if (!inputSchema)
    specs.set(input, (inputSchema = input['~standard'].jsonSchema.input({ target: 'draft-2020-12' })));
  return { name, description, inputSchema };
}

/** Why a schema cannot be a tool's input or an agent's output. */
export function schemaProblem(input: Schema): string | undefined {
  if (!input?.['~standard']?.jsonSchema)
    return "must be a Standard Schema that gives JSON Schema, such as z.object() from 'zod' (not 'zod/mini'). For a plain JSON Schema, use z.fromJSONSchema().";
  const { type } = specOf({ name: '', description: '', input }).inputSchema;
  return type === 'object' ? undefined : 'must describe an object.';
}

export async function validate<Output>(schema: Schema<Output>, value: unknown): Promise<Output> {
  const result = await schema['~standard'].validate(value);
  if (!result.issues) return result.value;
  const problems = result.issues.map(({ path = [], message }) => {
    const field = path
      .map((segment) => String(typeof segment === 'object' ? segment.key : segment))
      .join('.');
    return field ? `${field}: ${message}` : message;
  });
  throw new Error(`Invalid input. ${problems.join('; ')}`);
}
