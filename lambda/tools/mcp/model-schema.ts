import { hash } from 'node:crypto';
import { isObject } from '../../core/json-shape.ts';
import { wellFormed } from '../../core/text.ts';
import { fieldsOf, resolve } from './flat-schema.ts';
import type { JsonObject } from './json.ts';
import { asSchema, described, type Relink, validSchema, validType } from './valid-schema.ts';

interface ModelSchema {
  schema: JsonObject;
  /** Gives the model's arguments the names that the server knows. */
  toServer(args: JsonObject): JsonObject;
}

/** What Claude takes as the name of an argument. It does not check the names inside an argument. */
const ARGUMENT_NAME = /^[\w.-]{1,64}$/;
/** Bounds the work. A schema can be this large only through definitions that it does not use. */
const MAX_SOURCE_CHARACTERS = 2_000_000;

/** A tool's input schema in a form that Bedrock takes. Throws the reason if it has none. */
export function modelSchema(inputSchema: unknown): ModelSchema {
  const root = asSchema(inputSchema);
  if (JSON.stringify(root).length > MAX_SOURCE_CHARACTERS)
    throw new RangeError(`Its schema is over ${MAX_SOURCE_CHARACTERS} characters long.`);
  const { schemas, required, choices } = fieldsOf(root);
  const takesObject = [validType(root.type) ?? 'object'].flat().includes('object');
  if (schemas.size === 0 && (!takesObject || typeof inputSchema === 'string'))
    throw new TypeError('Its schema does not describe an object.');

  const { relink, definitions } = references(root);
  const renamed = newNames([...schemas.keys()]);
  const properties = [...schemas].map(([name, forms]): [string, JsonObject] => {
    const distinct = [...new Map(forms.map((form) => [JSON.stringify(form), form])).values()];
    const field = validSchema(distinct.length === 1 ? distinct[0] : { anyOf: distinct }, relink);
    return [renamed.get(name) ?? name, described(field, renamed.has(name) ? [`(Stands for ${name})`] : [])];
  });
  const {
    allOf: _all,
    anyOf: _any,
    oneOf: _one,
    $ref,
    properties: given,
    required: _required,
    ...rest
  } = root;
  // What could not be read as fields is left for `validSchema` to put into the description.
  const unread = {
    $ref: resolve(root, $ref) ? undefined : $ref,
    properties: isObject(given) ? undefined : given,
  };
  const schema = {
    ...described(validSchema({ ...rest, ...unread, type: 'object' }, relink), choices),
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required: [...new Set(required.map((name) => renamed.get(name) ?? name))] }),
    ...definitions(),
  };
  const original = new Map([...renamed].map(([name, forModel]) => [forModel, name]));
  return {
    schema: wellFormed(schema),
    toServer: (args) =>
      Object.fromEntries(Object.entries(args).map(([name, value]) => [original.get(name) ?? name, value])),
  };
}

/** `filter[author]` becomes `filter_author`. A hash keeps names apart that would be changed into the same one. */
function newNames(names: string[]): Map<string, string> {
  const plain = (name: string): string =>
    ARGUMENT_NAME.test(name) ? name : (name.match(/[\w.-]+/g) ?? []).join('_');
  const namesakes = Map.groupBy(names, plain);
  return new Map(
    names
      .filter((name) => !ARGUMENT_NAME.test(name))
      .map((name) => {
        const simple = plain(name);
        const fits = ARGUMENT_NAME.test(simple) && namesakes.get(simple)!.length === 1;
        return [name, fits ? simple : `${simple.slice(0, 57)}_${hash('sha256', name).slice(0, 6)}`];
      }),
  );
}

/** Gathers what references lead to under `$defs`, since the place that they name may have moved. The unused are left behind. */
function references(root: JsonObject): { relink: Relink; definitions: () => { $defs?: JsonObject } } {
  const names = new Map<unknown, string>();
  const taken = new Set<string>();
  const relink: Relink = (reference) => {
    const target = resolve(root, reference);
    if (!isObject(target)) return undefined;
    if (!names.has(target)) {
      let name =
        String(reference)
          .split('/')
          .at(-1)!
          .replaceAll(/[^\w.-]/g, '') || 'root';
      while (taken.has(name)) name += `_${names.size}`;
      taken.add(name);
      names.set(target, name);
    }
    return `#/$defs/${names.get(target)}`;
  };
  return {
    relink,
    definitions() {
      const entries: [string, JsonObject][] = [];
      // The loop also meets the names that it adds.
      for (const [target, name] of names) entries.push([name, validSchema(target, relink)]);
      return entries.length > 0 ? { $defs: Object.fromEntries(entries) } : {};
    },
  };
}
