// The formats of a request to the workspace, and of the records that are kept beside a context's files.
import { asStored, type RecordFormat, recordFormat } from '../core/record-format.ts';
import { WorkspaceError } from './limits.ts';
import type { WorkspaceRequest } from './protocol.ts';

/** A newer record is refused with an error that a model may read. */
export function workspaceFormat<Shape extends object>(
  subject: string,
  readers: Record<number, (stored: object) => Shape>,
): RecordFormat<Shape> {
  const refuse = (version: unknown, latest: number): Error =>
    new WorkspaceError(
      `${subject} has format ${String(version)}, and this a2a-cdk reads ${latest}. Upgrade it.`,
    );
  return recordFormat(subject, { readers, refuse });
}

/** Of a file that says something by being there. */
export const MARKER_FORMAT = workspaceFormat<object>('A marker in the workspace', { 1: asStored });
export const REQUEST_FORMAT = workspaceFormat<Omit<WorkspaceRequest, 'format'>>(
  'The request to the workspace',
  { 1: asStored },
);
