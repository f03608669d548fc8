export interface Place {
  url: URL;
  /** The agent's URL, if its card is here. */
  base: URL;
  /** The host's own card is here, so it counts only if it names the endpoint. */
  shared?: boolean;
}

const WELL_KNOWN = '/.well-known/agent-card.json';
const BELOW_BASE = [
  WELL_KNOWN,
  // A2A before v0.3, and so older ADK, Strands and fasta2a.
  '/.well-known/agent.json',
  '',
  // Microsoft Foundry.
  '/agentCard/v1.0',
  // Microsoft Agent Framework, and Vertex AI Agent Engine.
  '/v1/card',
];
const CARD_ENDING = /\/(\.well-known\/[^/]+|[^/]+\.json|agentCard\/v[\d.]+|v1\/card)$/;

/** Where to look for an endpoint's card, in order. All are on the endpoint's origin, and keep its query. */
export function cardPlaces(endpoint: URL): Place[] {
  const at = (pathname: string): URL =>
    Object.assign(new URL(endpoint.origin + endpoint.search), { pathname });
  const path = endpoint.pathname.replace(/\/+$/, '');
  const own = { url: at(path), base: at(path.replace(CARD_ENDING, '')) };
  if (path.endsWith('.json')) return [own];

  const base = at(path);
  const below = BELOW_BASE.map((ending) => ({ url: at(ending ? path + ending : endpoint.pathname), base }));
  if (CARD_ENDING.test(path)) return [{ ...own, url: at(endpoint.pathname) }, below[0]!];
  if (!path) return below;

  const root = { url: at(WELL_KNOWN), base: at('/'), shared: true };
  const [, prefix, id] = /^(.*)\/a2a\/([^/]+)$/.exec(path) ?? [];
  if (id === undefined) return [...below, root];
  // Mastra and LangGraph serve each agent at /a2a/<id>, and its card elsewhere.
  const mastra = at(`${prefix}/.well-known/${id}/agent-card.json`);
  const langGraph = at(prefix + WELL_KNOWN);
  langGraph.search += `${langGraph.search && '&'}assistant_id=${id}`;
  return [...below, { url: mastra, base }, { url: langGraph, base, shared: true }];
}
