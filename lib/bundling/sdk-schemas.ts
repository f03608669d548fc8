import { readFile } from 'node:fs/promises';
import { type AnyNode, parse } from 'acorn';
import type { Plugin } from 'esbuild';

const SCHEMAS = /[\\/]@aws-sdk[\\/]client-[^\\/]+[\\/]dist-es[\\/]schemas[\\/]schemas_\d+\.js$/;

/**
 * An AWS client has the shapes of all its operations in one module, with keys such as `{ [_h]: … }`. esbuild keeps
 * every shape that has one, since computing a key might run code. With the keys spelled out, it drops the unused.
 */
export const sdkSchemas: Plugin = {
  name: 'sdk-schemas',
  setup(builder) {
    builder.onLoad({ filter: SCHEMAS, namespace: 'file' }, async ({ path }) => ({
      contents: withLiteralKeys(await readFile(path, 'utf8')),
    }));
  },
};

/** Puts the string of a top-level constant in place of each key that names it. */
export function withLiteralKeys(source: string): string {
  const strings = new Map<string, string>();
  let [result, copiedTo] = ['', 0];

  // It enters no function or block, where the name might mean something else.
  function visit(node: AnyNode | null | undefined): void {
    if (node?.type === 'ExportNamedDeclaration') visit(node.declaration);
    else if (node?.type === 'ArrayExpression') node.elements.forEach(visit);
    else if (node?.type === 'ObjectExpression') node.properties.forEach(visit);
    else if (node?.type === 'VariableDeclaration') {
      for (const { id, init } of node.declarations) {
        const isString = init?.type === 'Literal' && typeof init.value === 'string';
        if (isString && node.kind === 'const' && id.type === 'Identifier') strings.set(id.name, init.raw!);
        visit(init);
      }
    } else if (node?.type === 'Property') {
      const { key } = node;
      if (node.computed && key.type === 'Identifier' && strings.has(key.name)) {
        result += source.slice(copiedTo, key.start) + strings.get(key.name)!;
        copiedTo = key.end;
      }
      visit(node.value);
    }
  }

  try {
    parse(source, { ecmaVersion: 'latest', sourceType: 'module' }).body.forEach(visit);
  } catch {
    // esbuild may know syntax that acorn does not.
    return source;
  }
  return result + source.slice(copiedTo);
}
