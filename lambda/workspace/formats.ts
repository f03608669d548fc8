// The formats of a request to the workspace, and of the records that are kept beside a context's files.
import { asStored, type RecordFormat, recordFormat, type Versions } from '../core/record-format.ts';
import { WorkspaceError } from './limits.ts';
import type { WorkspaceRequest } from './protocol.ts';

/** A newer record is refused with an error that a model may read. */
export function workspaceFormat<Shape extends object>(
  subject: string,
  versions: Omit<Versions<Shape>, 'refuse'>,
): RecordFormat<Shape> {
  const refuse = (version: unknown, latest: number): Error =>
    new WorkspaceError(
      `${subject} has format ${String(version)}, and this a2a-cdk reads ${latest}. Upgrade it.`,
    );
  return recordFormat(subject, { ...versions, refuse });
}

/** Of a file that says something by being there. */
export const MARKER_FORMAT = workspaceFormat<object>('A marker in the workspace', {
  readers: { 1: asStored },
});
export const REQUEST_FORMAT = workspaceFormat<Omit<WorkspaceRequest, 'format'>>(
  'The request to the workspace',
  { readers: { 1: asStored } },
);
