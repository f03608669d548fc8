import { dirname, join, sep } from 'node:path';
import type { AnyNode, CallExpression, Identifier, NewExpression } from 'acorn';
import { fullAncestor } from 'acorn-walk';

/** Stands for a part of a path that is known only at run time. */
export const UNKNOWN = '\0';
/** Goes before a path that was built from the module's own. */
export const OWN = '\x01';
/** What `import.meta` has been replaced by. */
export const META = '__a2aMeta';

export type InitializerOf = (variable: Identifier) => AnyNode | undefined;

/** The last name in a callee, such as `join` in `path.join(…)`. */
export function nameOf(node: AnyNode): string | undefined {
  if (node.type === 'Identifier') return node.name;
  if (node.type === 'MemberExpression') return node.computed ? undefined : nameOf(node.property);
  return node.type === 'CallExpression' || node.type === 'NewExpression' ? nameOf(node.callee) : undefined;
}

/** Finds the expression that a variable starts as. A parameter has none, nor has text that may be changed. */
export function initializersIn(tree: AnyNode): InitializerOf {
  const declared = new Map<string, { scope: AnyNode; initializer?: AnyNode }[]>();
  const declare = (id: AnyNode, scope: AnyNode, initializer?: AnyNode): void => {
    if (id.type !== 'Identifier') return;
    if (!declared.has(id.name)) declared.set(id.name, []);
    declared.get(id.name)!.push({ scope, initializer });
  };
  fullAncestor(tree, (node, _, ancestors) => {
    if ('params' in node)
      for (const param of node.params) declare(param.type === 'AssignmentPattern' ? param.left : param, node);
    if (node.type !== 'VariableDeclaration') return;
    const scope = ancestors.findLast(({ type }) => /^(Program|Block|For)/.test(type))!;
    for (const { id, init } of node.declarations) {
      const mayChange = node.kind !== 'const' && init?.type === 'Literal';
      declare(id, scope, mayChange ? undefined : (init ?? undefined));
    }
  });
  return ({ name, start }) =>
    (declared.get(name) ?? [])
      .filter(({ scope }) => scope.start <= start && start < scope.end)
      .sort((a, b) => b.scope.start - a.scope.start || a.scope.end - b.scope.end)[0]?.initializer;
}

/** Works out the text of an expression, treating a file's URL as its path. */
export function evaluator(file: string, initializerOf: InitializerOf): (node: AnyNode) => string {
  const values = new Map<AnyNode, string>();
  const onOwn = (path: string, change: (path: string) => string): string =>
    path.startsWith(OWN) ? OWN + change(path.slice(1)) : UNKNOWN;

  function called(node: CallExpression | NewExpression): string {
    const [first = UNKNOWN, ...rest] = node.arguments.map(valueOf);
    switch (nameOf(node)) {
      case 'URL':
        if (!rest[0]) return first;
        return onOwn(rest[0], (base) =>
          join(base.endsWith(sep) ? base : dirname(base), first, /(^|\/)\.\.?$/.test(first) ? sep : ''),
        );
      case 'join':
      case 'resolve':
      case 'normalize':
        return onOwn(first, (path) => join(path, ...rest));
      case 'dirname':
        return onOwn(first, dirname);
      case 'fileURLToPath':
      case 'pathToFileURL':
      case 'String':
        return first;
      case 'toString':
        return node.callee.type === 'MemberExpression' ? valueOf(node.callee.object) : UNKNOWN;
      default:
        return UNKNOWN;
    }
  }

  function evaluate(node: AnyNode): string {
    switch (node.type) {
      case 'Literal':
        return typeof node.value === 'string' ? node.value : UNKNOWN;
      case 'TemplateLiteral':
        return node.quasis
          .map(
            ({ value }, at) =>
              (value.cooked ?? '') + (node.expressions[at] ? valueOf(node.expressions[at]) : ''),
          )
          .join('');
      case 'BinaryExpression':
        return node.operator === '+' ? valueOf(node.left) + valueOf(node.right) : UNKNOWN;
      case 'Identifier': {
        if (node.name === META) return OWN + file;
        const initializer = initializerOf(node);
        return initializer ? valueOf(initializer) : UNKNOWN;
      }
      case 'MemberExpression': {
        const property = nameOf(node) ?? '';
        if (['href', 'pathname'].includes(property)) return valueOf(node.object);
        if (nameOf(node.object) !== META) return UNKNOWN;
        if (property === 'dirname') return OWN + dirname(file);
        return ['url', 'filename'].includes(property) ? OWN + file : UNKNOWN;
      }
      case 'CallExpression':
      case 'NewExpression':
        return called(node);
      default:
        return UNKNOWN;
    }
  }

  function valueOf(node: AnyNode): string {
    // Set first, which ends a loop through variables.
    if (!values.has(node)) values.set(node, UNKNOWN).set(node, evaluate(node));
    return values.get(node)!;
  }
  return valueOf;
}
