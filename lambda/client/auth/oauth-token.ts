import { startOf } from '../../core/text.ts';
import { A2AClientError, USER_TOKEN_REQUIRED } from '../errors.ts';
import { type Fields, fieldsOf, textOf } from '../loose-json.ts';
import type { ClientAuth } from '../options.ts';

interface Answer {
  status: number;
  fields: Fields;
  /** Why there is no token, if there is none. */
  refusal?: string;
}

/** These say nothing against the secret, or the way in which it was sent. */
const NOT_ABOUT_THE_CLIENT = /^(invalid_(scope|resource|target)|unsupported_grant_type)$/;

/** Asks for an access token with these form fields. `seconds` ends shortly before the token does. */
export type Grant = (fields: Record<string, string>) => Promise<{ value: string; seconds: number }>;

/** RFC 8693, 2.2.2 has `invalid_request` for a bad subject token and for much else, so its description decides. */
function refusesSubject({ status, fields }: Answer): boolean {
  const [error, description] = [textOf(fields.error), textOf(fields.errorDescription)];
  if (status >= 500 || status === 429) return false;
  if (error !== 'invalid_request') return error === 'invalid_grant' || error === 'invalid_token';
  return !description || /expired|(subject|invalid).token(?!.type)|token is (invalid|not)/i.test(description);
}

/** An issuer's token endpoint, as one client uses it (RFC 6749, 2.3.1 and 5). */
export function tokenEndpoint(
  { tokenUrl, clientId, scopes = [], audience, resource }: Extract<ClientAuth, { tokenUrl: string }>,
  clientSecret: (refresh: boolean) => Promise<string>,
  send: typeof fetch,
): Grant {
  if (!URL.canParse(tokenUrl)) throw new A2AClientError('misconfigured', 'auth.tokenUrl is not a URL.');
  const issuer = new URL(tokenUrl).origin;
  const wanted = { scope: [scopes].flat().join(' '), audience, resource };
  let secretInBody = false;

  async function request(grant: Record<string, string>, secret: string, inBody: boolean): Promise<Answer> {
    const form = { ...grant, ...wanted, ...(inBody && { client_id: clientId, client_secret: secret }) };
    const body = new URLSearchParams(
      Object.entries(form).filter((field): field is [string, string] => Boolean(field[1])),
    );
    const pair = btoa(`${encodeURIComponent(clientId)}:${encodeURIComponent(secret)}`);
    const headers = { accept: 'application/json', ...(!inBody && { authorization: `Basic ${pair}` }) };
    const signal = AbortSignal.timeout(10_000);
    const response = await send(tokenUrl, {
      method: 'POST',
      headers,
      body,
      redirect: 'manual',
      signal,
    }).catch((cause) => {
      throw new A2AClientError('unavailable', `Could not reach ${issuer} for a token.`, { cause });
    });
    const { status, ok } = response;
    const fields = fieldsOf(await response.json().catch(() => null));
    if (ok && typeof fields.accessToken === 'string') {
      secretInBody = inBody;
      return { status, fields };
    }
    const said = [textOf(fields.error) || `HTTP ${status}`, textOf(fields.errorDescription)]
      .filter(Boolean)
      .join(': ');
    // Entra ID follows its reason with ids that differ on every try.
    const reason = said.split(/\r|\n| Trace ID:/, 1)[0]!;
    const hidden = [grant.subject_token ?? [], secret, pair]
      .flat()
      .flatMap((each) => [each, encodeURIComponent(each)])
      .reduce((text, each) => text.replaceAll(each, '…'), reason);
    return { status, fields, refusal: startOf(hidden, 500) };
  }

  const refusesClient = ({ status, fields }: Answer): boolean =>
    (status === 400 || status === 401) && !NOT_ABOUT_THE_CLIENT.test(textOf(fields.error));

  return async (grant) => {
    const secret = await clientSecret(false);
    const answers = [await request(grant, secret, secretInBody)];
    const lacksUser = (): boolean => 'subject_token' in grant && refusesSubject(answers.at(-1)!);
    const refused = (): boolean => refusesClient(answers.at(-1)!) && !lacksUser();
    // The secret may have been rotated. Or the issuer takes it only in the other place, which no error says.
    const newest = refused() ? await clientSecret(true) : secret;
    if (newest !== secret) answers.push(await request(grant, newest, secretInBody));
    if (refused()) answers.push(await request(grant, newest, !secretInBody));

    const { status, fields, refusal } = answers.at(-1)!;
    if (refusal !== undefined) {
      const reasons = refused() ? [...new Set(answers.map((answer) => answer.refusal))] : [refusal];
      const code = status >= 500 || status === 429 ? 'unavailable' : 'unauthorized';
      throw new A2AClientError(code, `${issuer} gave no access token (${reasons.join('; then ')}).`, {
        status,
        reason: lacksUser() ? USER_TOKEN_REQUIRED : undefined,
      });
    }
    const lifetime = Number(fields.expiresIn) || 300;
    return { value: fields.accessToken as string, seconds: lifetime - Math.min(60, lifetime / 2) };
  };
}
