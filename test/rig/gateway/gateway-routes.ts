import type { Resource, Template } from '../template.ts';

export interface Route {
  /** Such as `/{proxy+}`. */
  resource: string;
  pathParameters: Record<string, string> | null;
  /** The properties of the AWS::ApiGateway::Method. */
  method: any;
}

/** Finds a REST API's method for a request. A literal segment beats a parameter, which beats a greedy one. */
export function router(
  template: Template,
  api: Resource,
): (method: string, path: string) => Route | undefined {
  function segmentsOf(id: string): string[] {
    const properties = template.find('AWS::ApiGateway::Resource', id)?.properties;
    return properties ? [...segmentsOf(properties.ParentId), properties.PathPart] : [];
  }
  const rank = (segment: string) => (segment.endsWith('+}') ? 2 : segment.startsWith('{') ? 1 : 0);
  const routes = template
    .all('AWS::ApiGateway::Method')
    .filter(({ properties }) => properties.RestApiId === api.name)
    .map(({ properties: method }) => {
      const segments = segmentsOf(method.ResourceId);
      const pattern = segments.map((segment) => {
        const name = segment.replace(/[{+}]/g, '');
        return [`/${segment.replaceAll('.', '\\.')}`, `/(?<${name}>[^/]+)`, `/(?<${name}>.+?)`][
          rank(segment)
        ];
      });
      return {
        method,
        resource: `/${segments.join('/')}`,
        pattern: new RegExp(`^${pattern.join('')}/?$`),
        order: segments.map(rank).join('') + (method.HttpMethod === 'ANY' ? '!' : ''),
      };
    })
    .toSorted((a, b) => (a.order < b.order ? -1 : 1));

  return (httpMethod, path) => {
    const route = routes.find(
      ({ method, pattern }) => [httpMethod, 'ANY'].includes(method.HttpMethod) && pattern.test(path),
    );
    if (!route) return undefined;
    const { groups } = route.pattern.exec(path)!;
    return { resource: route.resource, method: route.method, pathParameters: groups ? { ...groups } : null };
  };
}

const GATEWAY_RESPONSES = {
  MISSING_AUTHENTICATION_TOKEN: [403, 'Missing Authentication Token'],
  INVALID_SIGNATURE: [403, 'The request signature we calculated does not match the signature you provided.'],
  ACCESS_DENIED: [403, 'User is not authorized to access this resource'],
  UNAUTHORIZED: [401, 'Unauthorized'],
  REQUEST_TOO_LARGE: [413, 'Request Too Long'],
  AUTHORIZER_FAILURE: [500, 'Internal server error'],
  API_CONFIGURATION_ERROR: [500, 'Internal server error'],
  INTEGRATION_TIMEOUT: [504, 'Endpoint request timed out'],
  // What a function that fails before its prelude gives.
  DEFAULT_5XX: [502, 'Internal server error'],
} as const;

/** A request that the gateway answers by itself. */
export class GatewayRefusal extends Error {
  readonly type: keyof typeof GATEWAY_RESPONSES;

  constructor(type: keyof typeof GATEWAY_RESPONSES) {
    super(GATEWAY_RESPONSES[type][1]);
    this.type = type;
  }

  /** The default response, or the template's own. */
  render(template: Template, api: Resource) {
    const [status] = GATEWAY_RESPONSES[this.type];
    const customized = (type: string) =>
      template
        .all('AWS::ApiGateway::GatewayResponse')
        .find(({ properties }) => properties.RestApiId === api.name && properties.ResponseType === type)
        ?.properties;
    const custom =
      status === 413 ? {} : (customized(this.type) ?? customized(`DEFAULT_${String(status)[0]}XX`) ?? {});
    const body: string =
      custom.ResponseTemplates?.['application/json'] ?? '{"message":$context.error.messageString}';
    return {
      status: Number(custom.StatusCode ?? status),
      headers: { 'content-type': 'application/json', ...literalHeaders(custom.ResponseParameters) },
      body: body
        .replaceAll('$context.error.messageString', JSON.stringify(this.message))
        .replaceAll('$context.error.responseType', this.type),
    };
  }
}

/** The headers of a response mapping whose values are quoted text. */
export function literalHeaders(parameters: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(
    Object.entries(parameters)
      .filter(([, value]) => value.startsWith("'"))
      .map(([name, value]) => [name.replace(/^.*\.header\./, ''), value.slice(1, -1)]),
  );
}
