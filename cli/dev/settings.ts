import { resolve } from 'node:path';
import type { Metadata } from '../../lambda/core/content.ts';
import type { Model } from '../../lambda/core/contracts/model.ts';
import { mountOf } from '../../lambda/hosts/node/mount.ts';
import { isLoopback } from '../../lambda/hosts/node/origin-guard.ts';
import type { JwtOptions } from '../../lambda/http/auth/jwt-options.ts';
import { messageOf, usageError } from '../exit.ts';
import { httpUrl } from '../http-url.ts';
import { apiKeysOf, claimsOf, type DevFlags, jwtOf } from './flags.ts';

export interface DevSettings {
  host: string;
  port: number;
  dataDir: string;
  publicUrl?: string;
  /** Whose pages may call the agents, though not the console. */
  origins?: string[];
  awsEndpoint?: string;
  /** By caller. With none and no `jwt`, the server is open. */
  apiKeys: Map<string, string[]>;
  /** By caller. */
  claims?: Map<string, Metadata>;
  jwt?: JwtOptions;
  /** Other names by which the agents find each other, each with its agent's own. */
  aliases?: Map<string, string>;
  /** Answers in Bedrock's place. */
  model?: Model;
}

function originOf(typed: string): string {
  if (/[*,]/.test(typed))
    throw usageError(
      '--cors takes one origin with no wildcard, such as http://localhost:5173. Repeat it for more.',
    );
  return new URL(httpUrl('--cors', typed)).origin;
}

export function settingsOf(flags: DevFlags): DevSettings {
  const host = flags.host.trim().replace(/^\[(.*)]$/, '$1');
  const [apiKeys, jwt] = [apiKeysOf(flags), jwtOf(flags)];
  if (!host) throw usageError('--host takes an address of this machine, such as 127.0.0.1.');
  if (apiKeys.size === 0 && !jwt && !isLoopback(host)) {
    throw usageError(
      `With no key, dev listens only on loopback. To listen on ${host}, add --api-key NAME=KEY or --jwt-issuer.`,
    );
  }
  const publicUrl = flags.publicUrl === undefined ? undefined : httpUrl('--public-url', flags.publicUrl);
  try {
    mountOf({ publicUrl });
  } catch (error) {
    throw usageError(messageOf(error));
  }
  if (!flags.dataDir.trim()) throw usageError('--data-dir takes a folder, such as .a2a.');
  return {
    host,
    port: flags.port,
    dataDir: resolve(flags.dataDir),
    publicUrl,
    origins: flags.cors?.map(originOf),
    awsEndpoint: flags.awsEndpoint === undefined ? undefined : httpUrl('--aws-endpoint', flags.awsEndpoint),
    apiKeys,
    claims: claimsOf(flags),
    jwt,
  };
}
