export async function handler({ authorizationToken, methodArn }) {
  if (authorizationToken !== 'Bearer let-me-in') throw new Error('Unauthorized');
  const Statement = [{ Effect: 'Allow', Action: 'execute-api:Invoke', Resource: methodArn }];
  return { principalId: 'alice', policyDocument: { Version: '2012-10-17', Statement } };
}
