// What the construct tells the runtime about a stack's Linux sandbox.

export const SETTINGS_VARIABLE = 'A2A_LINUX_SANDBOX';
/** What the code in one sandbox may use, on AWS and locally. */
export const MEMORY_VARIABLE = 'A2A_SANDBOX_MEMORY_MIB';
export const DEFAULT_MEMORY_MIB = 2048;

/** The guest program answers us on the first, and Lambda's hooks on the second. */
export const GUEST_PORT = 8080;
export const HOOKS_PORT = 9000;

/** The part of a RunMicrovm request that is the same for every context. */
export interface StartParameters {
  imageIdentifier: string;
  imageVersion: string;
  ingressNetworkConnectors: string[];
  /** Never empty, which would mean the image's connector, and so the internet. */
  egressNetworkConnectors: string[];
  executionRoleArn?: string;
  idlePolicy: { maxIdleDurationSeconds: number; suspendedDurationSeconds: number; autoResumeEnabled: true };
}

export interface MicrovmSettings {
  start: StartParameters;
  /** What the code can reach. The model is told. */
  network: 'none' | 'internet' | 'vpc';
  /** The names of the Python packages that the user added, or as many as fit in 300 characters. */
  packages: string[];
}

export function microvmSettings(): MicrovmSettings | undefined {
  const setting = process.env[SETTINGS_VARIABLE];
  return setting ? (JSON.parse(setting) as MicrovmSettings) : undefined;
}
