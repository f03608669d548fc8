/** Where the public card is, below an agent's URL. */
export const CARD_PATH = '.well-known/agent-card.json';

/** The execute-api ARNs of every route under an agent's path. `arnOf` is given a path that starts with a slash. */
export function routeArns(basePath: string, arnOf: (method: string, path: string) => string): string[] {
  const mount = basePath && `/${basePath}`;
  // A wildcard method would also match slashes, and so any path that merely contains the mount.
  return ['GET', 'POST', 'DELETE']
    .map((method) => arnOf(method, `${mount}/*`))
    .concat(mount ? [arnOf('POST', mount)] : []);
}
