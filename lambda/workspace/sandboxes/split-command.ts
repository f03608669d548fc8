import type { SimpleCommandNode, TransformPlugin, WordNode } from 'just-bash';

/**
 * just-bash expands a command's first word as one string, where bash splits it like the others: `$cmd`, `"$@"`.
 * But it takes the first argument for the command when that word is empty, so the word is moved among the arguments.
 */
export const splitCommandWord: TransformPlugin = {
  name: 'split-command-word',
  transform({ ast }) {
    const unvisited: unknown[] = [ast];
    while (unvisited.length > 0) {
      const node = unvisited.pop();
      if (typeof node !== 'object' || node === null) continue;
      const command = node as SimpleCommandNode;
      if (command.type === 'SimpleCommand' && command.name?.parts.some(maySplit)) {
        command.args.unshift(command.name);
        command.name = { type: 'Word', parts: [] };
      }
      for (const child of Object.values(node)) unvisited.push(child);
    }
    return { ast };
  },
};

function maySplit(part: WordNode['parts'][number]): boolean {
  if (part.type === 'DoubleQuoted')
    return part.parts.some((inner) => inner.type === 'ParameterExpansion' && inner.parameter.includes('@'));
  return ['ParameterExpansion', 'CommandSubstitution', 'BraceExpansion', 'Glob'].includes(part.type);
}
