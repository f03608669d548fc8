import { EnvFile } from '../env-file.ts';
import { CliError } from '../exit.ts';

export const ENV_FILE = '.env';

/** Returns a function that sets the agents' environment: the shell's, over `.env`, over dev's defaults. */
export function environmentWith(connections: Record<string, object>): () => void {
  const envFile = new EnvFile(ENV_FILE);
  const { A2A_CONNECTIONS, A2A_LOG_ERROR_DETAIL, AWS_EC2_METADATA_DISABLED } = process.env;
  const fromShell = { A2A_CONNECTIONS, A2A_LOG_ERROR_DETAIL, AWS_EC2_METADATA_DISABLED };
  return () => {
    for (const [name, value] of Object.entries(fromShell)) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
    try {
      envFile.apply();
    } finally {
      // Off an EC2 instance, asking the metadata service only makes a missing credential slow to report.
      process.env.AWS_EC2_METADATA_DISABLED ||= 'true';
      process.env.A2A_LOG_ERROR_DETAIL ||= 'true';
    }
    if (Object.keys(connections).length === 0) return;
    try {
      const others = JSON.parse(process.env.A2A_CONNECTIONS || '{}') as object;
      process.env.A2A_CONNECTIONS = JSON.stringify({ ...others, ...connections });
    } catch (cause) {
      throw new CliError('A2A_CONNECTIONS is not JSON. Mend it or unset it.', { cause });
    }
  };
}
