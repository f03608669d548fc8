import * as z from 'zod/mini';
import english from 'zod/v4/locales/en.js';
import type { Schema } from '../../core/contracts/tool.ts';

/** Makes a tool's input of a zod/mini schema, which spares the default agent the load of all of zod. */
export function miniInput<Output>(schema: z.ZodMiniType<Output>): Schema<Output> {
  const error = english().localeError;
  return {
    '~standard': {
      version: 1,
      vendor: 'a2a-cdk',
      validate(value) {
        const result = schema.safeParse(value, { error });
        return result.success ? { value: result.data } : { issues: result.error.issues };
      },
      jsonSchema: {
        input: ({ target }) => z.toJSONSchema(schema, { target, io: 'input' }),
        output: ({ target }) => z.toJSONSchema(schema, { target, io: 'output' }),
      },
    },
  };
}
