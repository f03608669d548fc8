import type { Loader } from 'esbuild';
import { parseJson } from '../../lambda/client/loose-json.ts';
import type { Metadata } from '../../lambda/core/content.ts';
import type { Model } from '../../lambda/core/contracts/model.ts';
import { isObject } from '../../lambda/core/json-shape.ts';
import { CALLER_NAME, CALLER_NAME_RULE } from '../../lambda/http/auth/caller-id.ts';
import { type JwtOptions, jwtProblems } from '../../lambda/http/auth/jwt-options.ts';
import type { AgentBundlingOptions } from '../../lib/bundling/inputs/options.ts';
import { usageError } from '../exit.ts';
import { httpUrl, namesHost } from '../http-url.ts';
import type { AgentFlags } from './agent-options.ts';

export interface DevFlags extends AgentFlags {
  port: number;
  host: string;
  dataDir: string;
  publicUrl?: string;
  apiKey?: string[];
  claims?: string[];
  cors?: string[];
  awsEndpoint?: string;
  jwtIssuer?: string;
  jwtAudience?: string[];
  jwtClientId?: string[];
  jwtScope?: string[];
  jwksUrl?: string;
  watch: boolean;
  json?: boolean;
}

const JWT_FLAGS: Record<string, string> = {
  issuer: '--jwt-issuer',
  audience: '--jwt-audience',
  clientIds: '--jwt-client-id',
  scopes: '--jwt-scope',
  jwksUrl: '--jwks-url',
};

/** Splits at the first `=`, since keys and URLs may hold more. Errors never repeat the value, which may be secret. */
function pairsOf(flag: string, valueName: string, texts: string[] = []): [string, string][] {
  return texts.map((text) => {
    const [, name, value] = /^\s*([^\s=]+)\s*=\s*([^\s=].*?)\s*$/.exec(text) ?? [];
    if (!name || !value || !CALLER_NAME.test(name)) {
      throw usageError(`${flag} takes NAME=${valueName}, where NAME is ${CALLER_NAME_RULE}.`);
    }
    if (valueName === 'KEY' && !/^[!-~]+$/.test(value)) {
      throw usageError(`${flag} ${name}: a key travels in a header, so it must be ASCII with no spaces.`);
    }
    return [name, value];
  });
}

export function apiKeysOf({ apiKey }: Pick<DevFlags, 'apiKey'>): Map<string, string[]> {
  const keys = new Map<string, string[]>();
  for (const [name, key] of pairsOf('--api-key', 'KEY', apiKey)) {
    const other = [...keys].find(([owner, owned]) => owner !== name && owned.includes(key));
    if (other) throw usageError(`--api-key: ${other[0]} and ${name} have the same key. Give each its own.`);
    keys.set(name, [...(keys.get(name) ?? []), key]);
  }
  return keys;
}

/** By caller. They stand in for those of a token, which an API key lacks. */
export function claimsOf(flags: Pick<DevFlags, 'apiKey' | 'claims'>): Map<string, Metadata> {
  const callers = apiKeysOf(flags);
  const claims = new Map<string, Metadata>();
  for (const [name, json] of pairsOf('--claims', 'JSON', flags.claims)) {
    if (!callers.has(name)) throw usageError(`--claims ${name} needs --api-key ${name}=KEY.`);
    const given = parseJson(json);
    if (!isObject(given))
      throw usageError(`--claims takes a JSON object, in quotes: --claims '${name}={"role":"manager"}'`);
    claims.set(name, { ...claims.get(name), ...(given as Metadata) });
  }
  return claims;
}

export function jwtOf(flags: DevFlags): JwtOptions | undefined {
  const {
    jwtIssuer: issuer,
    jwtAudience: audience,
    jwtClientId: clientIds,
    jwtScope: scopes,
    jwksUrl,
  } = flags;
  if (issuer === undefined) {
    if (audience || clientIds || scopes || jwksUrl)
      throw usageError('The flags for tokens need --jwt-issuer.');
    return undefined;
  }
  // An issuer is compared exactly, so it is not tidied as other URLs are.
  const options = { issuer: issuer.trim(), audience, clientIds, scopes, jwksUrl: jwksUrl?.trim() };
  const problems = jwtProblems(options).join(' ');
  if (problems)
    throw usageError(problems.replace(/'(\w+)'/g, (quoted, name: string) => JWT_FLAGS[name] ?? quoted));
  return options;
}

interface Connections {
  /** In the form of A2A_CONNECTIONS. */
  byUrl: Record<string, object>;
  /** The name of the served agent that each connection stands for. */
  aliases: Map<string, string>;
}

export function connectionsOf(flags: AgentFlags, entries: string[]): Connections {
  const [byUrl, aliases] = [new Map<string, object>(), new Map<string, string>()];
  for (const [name, target] of pairsOf('--connect', 'URL', flags.connect)) {
    if (byUrl.has(name) || aliases.has(name)) throw usageError(`--connect ${name} is given twice.`);
    if (entries.length > 1 && !namesHost(target)) aliases.set(name, target);
    else byUrl.set(name, { url: httpUrl(`--connect ${name}`, target) });
  }
  for (const [name, value] of pairsOf('--connect-key', 'KEY', flags.connectKey)) {
    const connection = byUrl.get(name);
    if (!connection) throw usageError(`--connect-key ${name} needs --connect ${name}=URL.`);
    byUrl.set(name, { ...connection, auth: { type: 'apiKey', value } });
  }
  return { byUrl: Object.fromEntries(byUrl), aliases };
}

export function bundlingOf({ external, inline, loader }: AgentFlags): AgentBundlingOptions {
  const loaders = pairsOf('--loader', 'LOADER', loader).map(([extension, name]): [string, Loader] => [
    extension.replace(/^\.?/, '.'),
    name as Loader,
  ]);
  return { externalModules: external, inlineModules: inline, loader: Object.fromEntries(loaders) };
}

/** The model that answers in Bedrock's place. Call this once `.env` has been read. */
export async function standInOf({ modelUrl, model }: AgentFlags): Promise<Model | undefined> {
  if (modelUrl === undefined && model === undefined) return undefined;
  if (modelUrl === undefined || !model?.trim()) {
    throw usageError(
      '--model-url and --model go together, as in --model-url http://localhost:11434/v1 --model qwen3.',
    );
  }
  const url = httpUrl('--model-url', modelUrl);
  const { standInModel } = await import('./stand-in-model.ts');
  return standInModel({ url, name: model.trim(), apiKey: process.env.A2A_MODEL_API_KEY || undefined });
}
