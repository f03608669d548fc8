import { Aws } from 'aws-cdk-lib';
import { DEFAULT_PROJECT } from './model-access.ts';

interface ToolStatement {
  readonly actions: string[];
  readonly resources: string[];
}

/** What the stack must provide for one built-in tool. */
export interface ToolNeeds {
  /** The name that the model and the docs use. */
  readonly name: string;
  readonly workspace: boolean;
  /** Whether the workspace function must ship the interpreters. */
  readonly sandbox: boolean;
  /** Whether the stack must hold a MicroVM image, which comes with its own statements. */
  readonly microvms?: boolean;
  /** Allowed to the agent's role. */
  readonly statements: ToolStatement[];
}

// A tool's `region` option cannot be seen at synth, so each ARN names one AWS-owned resource in any region.
const agentCore = (resource: string): string => `arn:${Aws.PARTITION}:bedrock-agentcore:*:aws:${resource}`;

const codeInterpreterStatements: ToolStatement[] = [
  {
    actions: [
      'bedrock-agentcore:StartCodeInterpreterSession',
      'bedrock-agentcore:GetCodeInterpreterSession',
      'bedrock-agentcore:InvokeCodeInterpreter',
      'bedrock-agentcore:StopCodeInterpreterSession',
    ],
    resources: [agentCore('code-interpreter/aws.codeinterpreter.v1')],
  },
];

const browserStatements: ToolStatement[] = [
  {
    actions: [
      'bedrock-agentcore:StartBrowserSession',
      'bedrock-agentcore:GetBrowserSession',
      'bedrock-agentcore:StopBrowserSession',
    ],
    resources: [agentCore('browser/aws.browser.v1')],
  },
  // The Service Authorization Reference gives this action no resource type.
  { actions: ['bedrock-agentcore:ConnectBrowserAutomationStream'], resources: ['*'] },
];

const embeddingStatements: ToolStatement[] = [
  {
    actions: ['bedrock:InvokeModel'],
    resources: [
      `arn:${Aws.PARTITION}:bedrock:*::foundation-model/amazon.titan-embed-text-v2:0`,
      DEFAULT_PROJECT,
    ],
  },
];

/** Keyed by the tool's entry module in lambda/tools, without its extension. */
export const TOOL_NEEDS: Readonly<Record<string, ToolNeeds>> = {
  'python-repl': { name: 'python_repl', workspace: true, sandbox: true, statements: [] },
  shell: { name: 'shell', workspace: true, sandbox: true, statements: [] },
  'linux-sandbox': {
    name: 'linuxSandbox()',
    workspace: true,
    sandbox: false,
    microvms: true,
    statements: [],
  },
  'code-interpreter': {
    name: 'code_interpreter',
    workspace: false,
    sandbox: false,
    statements: codeInterpreterStatements,
  },
  browser: { name: 'browser', workspace: true, sandbox: false, statements: browserStatements },
  'use-computer': { name: 'use_computer', workspace: true, sandbox: false, statements: browserStatements },
  'mcp-client': { name: 'mcp_client', workspace: false, sandbox: false, statements: [] },
  graph: { name: 'graph', workspace: true, sandbox: false, statements: [] },
  workflow: { name: 'workflow', workspace: true, sandbox: false, statements: [] },
  'mem0-memory': { name: 'mem0_memory', workspace: true, sandbox: false, statements: embeddingStatements },
};
