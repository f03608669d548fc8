import type { Tool } from '../../core/contracts/tool.ts';
import { TOOL_OPTIONS } from '../../core/tools/define-tool.ts';
import { log } from '../../telemetry/log.ts';

const FIELDS = Object.keys(TOOL_OPTIONS) as (keyof Tool)[];
const GUARDS = ['approvedBy', 'approvalTimeoutSeconds', 'onceBy', 'onceForSeconds'] as const;

/** The fields that `source` has, with `source` as `this` to its methods. */
export function boundFields(source: Partial<Tool>, names = FIELDS): Partial<Tool> {
  return Object.fromEntries(
    names.flatMap((name) => {
      const value: unknown = Reflect.get(source, name);
      if (value === undefined) return [];
      return [[name, typeof value === 'function' && name !== 'input' ? value.bind(source) : value]];
    }),
  );
}

/** The source of a method or getter, in the object's class and those above it. */
function sourceOf(object: object | null, name: string): string {
  if (!object) return '';
  const own: { get?: unknown; value?: unknown } = Object.getOwnPropertyDescriptor(object, name) ?? {};
  const code = own.get ?? own.value;
  return `${typeof code === 'function' ? String(code) : ''}\n${sourceOf(Object.getPrototypeOf(object) as object | null, name)}`;
}

/** Whether a member uses a private one, itself or through others. Only its source tells, short of running it. */
function usesPrivate(object: object, name: string, seen = new Set<string>()): boolean {
  if (seen.has(name)) return false;
  seen.add(name);
  const used = sourceOf(object, name).matchAll(/\b(?:this|super)\.(#?[\w$]+)/g);
  return [...used].some(([, member = '']) => member.startsWith('#') || usesPrivate(object, member, seen));
}

/**
 * Takes each field from `changes`, else from `original`. An inherited method gets the result as `this`, so that it
 * sees the changes and keeps its own state. One that uses private members can run only on the original itself.
 */
export function deriveTool(original: Tool, changes: Partial<Tool>): Tool {
  const isPlain = Object.getPrototypeOf(changes) === Object.prototype;
  const fields = { ...changes, ...(isPlain ? {} : boundFields(changes)) };
  // A clone may be a whole tool, such as one of `asTool`, whose unset options must not take a guard away.
  for (const name of GUARDS) if (fields[name] === undefined) delete fields[name];
  const needOriginal = FIELDS.filter((name) => !(name in fields) && usesPrivate(original, name));
  // Such a field may be what keeps contexts apart, so it must not be passed over.
  const unseen = isPlain && Object.keys(changes).find((name) => !Object.hasOwn(TOOL_OPTIONS, name));
  if (unseen && needOriginal.length > 0) {
    log.warnOnce(
      `No method of the tool ${original.name} can reach both its private members and its clone's ${unseen}. Return a new instance from cloneForContext.`,
    );
  }
  const inherited = unseen ? {} : boundFields(original, needOriginal);
  return Object.create(original, Object.getOwnPropertyDescriptors({ ...inherited, ...fields })) as Tool;
}
