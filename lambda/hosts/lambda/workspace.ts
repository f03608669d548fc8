import type { Context } from 'aws-lambda';
import { log } from '../../telemetry/log.ts';
import { sweep, type SweepReport } from '../../workspace/files/sweep.ts';
import { quotaFromEnvironment } from '../../workspace/limits.ts';
import { serveRequest } from '../../workspace/operations.ts';
import { SWEEP_EVENT, type WorkspaceReply, type WorkspaceRequest } from '../../workspace/protocol.ts';

const SWEEP_RESERVE_MS = 20_000;

export async function handler(
  event: WorkspaceRequest | typeof SWEEP_EVENT,
  context: Pick<Context, 'getRemainingTimeInMillis'>,
): Promise<WorkspaceReply | SweepReport> {
  const root = process.env.A2A_SESSION_DIR;
  if (!root) throw new Error('A2A_SESSION_DIR is not set.');
  if (event.operation !== SWEEP_EVENT.operation) {
    return serveRequest({ root, quotaBytes: quotaFromEnvironment() }, event);
  }
  const deadline = Date.now() + context.getRemainingTimeInMillis() - SWEEP_RESERVE_MS;
  const report = await sweep(root, Number(process.env.A2A_RETENTION_DAYS), deadline);
  log.info('Swept the workspaces.', { ...report });
  if (report.failed > 0) throw new Error(`${report.failed} workspaces could not be swept.`);
  return report;
}
