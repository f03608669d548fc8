import { Stack } from 'aws-cdk-lib';
import type { A2AServerProps, LinuxSandboxOptions } from '../../../lib/index.ts';
import { addServer, newApp, newStack, read } from '../stacks.ts';

export const managed = (name: string) =>
  `arn:aws:lambda:us-west-2:aws:network-connector:aws-network-connector:${name}`;

export const stackIn = (region?: string) => new Stack(newApp(), 'Test', { env: { region } });

/** A stack that is not bundled has a sandbox whenever it has the prop. */
export function addSandbox(
  stack: Stack,
  linuxSandbox: LinuxSandboxOptions = {},
  more: Partial<A2AServerProps> = {},
) {
  return addServer(stack, { workspace: true, linuxSandbox, ...more });
}

export function readSandbox(stack: Stack) {
  const template = read(stack);
  const resources: Record<string, any> = template.json.Resources;
  const idOf = (name: string) =>
    Object.keys(resources).find((id) => id.replace(/[0-9A-F]{8}$/, '') === name)!;
  /** What CloudFormation makes before a resource, and deletes after it. */
  const needs = (name: string, found = new Set<string>()): Set<string> => {
    const { DependsOn = [], Properties = {} } = resources[idOf(name)];
    const referred = [...JSON.stringify(Properties).matchAll(/<(\w+)[.>]/g)].map(([, each]) => each);
    for (const each of [...DependsOn.map((id: string) => id.replace(/[0-9A-F]{8}$/, '')), ...referred])
      if (idOf(each) && !found.has(each)) needs(each, found.add(each));
    return found;
  };
  return {
    ...template,
    needs: (name: string) => [...needs(name)],
    settings: () => JSON.parse(template.variables().A2A_LINUX_SANDBOX),
    custom: (type: string) =>
      Object.values(resources).find(({ Type }) => Type === `Custom::${type}`).Properties,
  };
}

export function synthesized(options: (stack: Stack) => LinuxSandboxOptions = () => ({}), stack = newStack()) {
  addSandbox(stack, options(stack));
  return readSandbox(stack);
}
