/** A proxy event for `POST /prod/`, but for the fields given. API Gateway sends null for whatever is absent. */
export function gatewayEvent(fields: object = {}, context: object = {}): any {
  return {
    resource: '/',
    httpMethod: 'POST',
    pathParameters: null,
    multiValueHeaders: null,
    multiValueQueryStringParameters: null,
    body: null,
    isBase64Encoded: false,
    requestContext: { domainName: 'agent.test', path: '/prod/', identity: { userArn: null }, ...context },
    ...fields,
  };
}
