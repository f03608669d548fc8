export const CONNECTOR_POLICY = 'AWSLambdaNetworkConnectorOperatorPolicy';
export const CONNECTOR_POLICY_RULE = `IAM4[Policy::arn:<AWS::Partition>:iam::aws:policy/${CONNECTOR_POLICY}]`;

/** Why a resource of ours may break a rule of cdk-nag's AwsSolutions pack. */
export const RULE_REASONS = {
  APIG1: "Access logs need API Gateway's account-wide CloudWatch role. Once it exists, set accessLogs.",
  APIG2: "The function validates each request, and answers with A2A's own error codes.",
  APIG3: 'A web ACL has a monthly price. The stage is throttled; set webAclArn to add one.',
  APIG4:
    "The card and CORS preflights are public by design, and a callback's address holds its own secret. The function authenticates every other request.",
  APIG6:
    "Execution logs need API Gateway's account-wide CloudWatch role. The function logs its own failures.",
  COG4: "Callers are authenticated by the scheme on the agent's card, which needs no Cognito authorizer.",
  [CONNECTOR_POLICY_RULE]:
    "AWS keeps this policy in step with what Lambda needs to make a connector's network interfaces.",
  L1: 'Node.js 24 is the runtime that the package is built and tested for.',
  S1: "Only the agent's role and the links that it signs reach the bucket. CloudTrail data events can audit it.",
  SMG4: 'A new key must reach its caller, so rotation is left to the operator. It needs no deployment.',
  VPC7: 'The VPC has no route out, and its security groups allow at most NFS from the workspace function.',
};

/** Why a grant of ours has a wildcard in a resource, which breaks IAM5. None has one in an action. */
export const WILDCARD_REASONS = {
  guardrails:
    "A cross-region guardrail is checked against its owner's profile in each region that it routes to.",
  microvms: "Listing MicroVMs has no resource type, and the versions of a base image are AWS's own.",
  models:
    "A profile or router needs its models in each region that it routes to, and Bedrock checks each call against the region's default project.",
  mount: 'A condition ties the mount to one access point.',
  network: 'Lambda needs these actions on every resource to attach a function to a VPC.',
  objects: 'Object keys are made at run time, all under the prefix a2a/.',
  rollout:
    "CodeDeploy moves an alias between versions of the server's own two functions, and can read a composite alarm only with a grant on every alarm.",
  routes: "The paths of an agent's routes hold task ids, and all lie under its own path in one stage.",
  tools:
    "A built-in tool's region is chosen at run time, so its one AWS-owned resource is allowed in any. The browser's stream has no resource type.",
  tracing: "X-Ray's write actions have no resource type.",
};
