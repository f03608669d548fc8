import { Annotations, Aspects, CfnResource, Names, Stack, Token } from 'aws-cdk-lib';
import * as apigateway from 'aws-cdk-lib/aws-apigateway';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Construct, type IConstruct, RootConstruct } from 'constructs';
import { sharedState } from '../core/shared-state.ts';

/** For each construct that has moved, the ids that led to it from its stack. */
const formerIds = sharedState('formerIds', new WeakMap<IConstruct, string[]>());
const stacksWithMoves = sharedState('stacksWithMoves', new WeakSet<Stack>());

/** Gives a renamed or moved construct's resources the logical IDs that they were deployed with. */
export function keepFormerPath(construct: Construct, formerPath: string | undefined): void {
  if (formerPath === undefined) return;
  formerIds.set(construct, formerPath.split('/'));
  const stack = Stack.of(construct);
  if (formerPath.startsWith(`${stack.node.path}/`)) {
    Annotations.of(construct).addWarningV2(
      'a2a-cdk:formerPathNamesStack',
      `'migration.formerPath' starts with the stack's id. Give only the ids below the stack, or every resource is replaced.`,
    );
  }
  if (stacksWithMoves.has(stack)) return;
  stacksWithMoves.add(stack);
  // Only at synth does every resource exist. Some lie elsewhere in the stack, such as a database's ingress rule.
  Aspects.of(stack).add({ visit: (node) => node === stack && restoreIdentities(stack) });
}

/** `Names.uniqueResourceName`, as it was where the construct was first deployed. */
export function lastingName(construct: Construct, maxLength: number): string {
  const options = { maxLength, separator: '-' };
  if (!hasMoved(construct)) return Names.uniqueResourceName(construct, options);
  const { scopes } = Stack.of(construct).node;
  // The name starts with the nearest stack whose own name is known, which a nested stack's is not.
  const isNamed = (scope: IConstruct): scope is Stack =>
    Stack.isStack(scope) && !Token.isUnresolved(scope.stackName);
  const [top, ...below] = scopes
    .slice(Math.max(0, scopes.findLastIndex(isNamed)))
    .map((scope) => (isNamed(scope) ? scope.stackName : scope.node.id));
  return Names.uniqueResourceName(standIn([...below, ...formerIdsOf(construct)], top), options);
}

function restoreIdentities(stack: Stack): void {
  const constructs = stack.node.findAll().filter((each) => Stack.of(each) === stack);
  const stackIds = stack.node.scopes.slice(1).map(({ node }) => node.id);
  // CDK puts one construct's unique id into the id of another, such as the API's into its domain mapping's.
  const uniqueIds = constructs
    .filter(hasMoved)
    .map((each) => [Names.uniqueId(each), uniqueIdOf([...stackIds, ...formerIdsOf(each)])] as const)
    // A construct named 'Default' has its stack's unique id, which has no hash and could match anything.
    .filter(([now]) => /[0-9A-F]{8}$/.test(now));
  const restored = (id: string): string =>
    uniqueIds.reduce((text, [now, former]) => text.replaceAll(now, former), id);

  const holders = new Map<string, CfnResource>();
  for (const resource of constructs.filter((each) => CfnResource.isCfnResource(each))) {
    // Any change to an API makes a new deployment, which fixes its own ID when it is constructed.
    if (apigateway.CfnDeployment.isCfnDeployment(resource)) continue;
    const ids = resource.node.scopes.slice(stack.node.scopes.length).map(({ node }) => node.id);
    const [now, former] = [uniqueIdOf(ids), uniqueIdOf(formerIdsOf(resource).map(restored))];
    const holder = holders.get(former);
    if (holder) {
      throw new Error(
        `'migration.formerPath' gives ${resource.node.path} and ${holder.node.path} the same logical ID; a former path cannot be used again, so rename the newer construct.`,
      );
    }
    holders.set(former, resource);
    // An ID that the user has renamed is theirs.
    if (now === former || stack.getLogicalId(resource) !== now) continue;
    // Not `overrideLogicalId`, which would undo an override of the user's.
    stack.renameLogicalId(now, former);
    // CDK refuses a rename that nothing has asked for, as when the user overrides this ID.
    stack.getLogicalId(resource);
  }

  // A group's description defaults to its path, and a new description replaces the group.
  for (const group of constructs.filter((each) => ec2.CfnSecurityGroup.isCfnSecurityGroup(each))) {
    const owner = group.node.scope!;
    if (hasMoved(owner) && group.groupDescription === owner.node.path)
      group.groupDescription = [...stackIds, ...formerIdsOf(owner)].join('/');
  }
}

function hasMoved(construct: IConstruct): boolean {
  return construct.node.scopes.some((scope) => formerIds.has(scope));
}

function formerIdsOf(construct: IConstruct): string[] {
  if (Stack.isStack(construct)) return [];
  return formerIds.get(construct) ?? [...formerIdsOf(construct.node.scope!), construct.node.id];
}

/** CDK derives names only from constructs, so this makes one at a path, outside the app. */
function standIn(ids: string[], rootId = ''): Construct {
  return ids.reduce<Construct>((scope, id) => new Construct(scope, id), new RootConstruct(rootId));
}

/** Of the ids below a stack, this is the logical ID. */
function uniqueIdOf(ids: string[]): string {
  return Names.uniqueId(standIn(ids));
}
