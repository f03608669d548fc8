/** A geography is two letters, as no provider's name is, or one of three longer names. */
const PROFILE_ID = /^(?:global|apac|us-gov|[a-z]{2})\.(.+\..+)$/;

/** The id of the foundation model that a cross-region inference profile, given by id or ARN, routes to. */
export function modelBehindProfile(profile: string): string | undefined {
  return PROFILE_ID.exec(profile.split(':inference-profile/').at(-1)!)?.[1];
}
