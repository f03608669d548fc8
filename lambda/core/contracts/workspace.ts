/** A file in a workspace. */
export interface WorkspaceEntry {
  /** Relative to the workspace, with forward slashes. */
  path: string;
  /** Its length in bytes. */
  size: number;
}

/** A folder private to one context. Paths are relative, and cannot leave it. */
export interface Workspace {
  /** Resolves to undefined when there is no such file. */
  read(path: string): Promise<Uint8Array | undefined>;
  /** Replaces the file atomically, and creates its folders. */
  write(path: string, content: Uint8Array | string): Promise<void>;
  /** Every file beneath the folder, sorted by path. */
  list(folder?: string): Promise<WorkspaceEntry[]>;
  /** Removes a file or a whole folder. A missing one is no error. */
  remove(path: string): Promise<void>;
}

/** Opens a context's workspace. It does no I/O until the workspace is used. */
export type Workspaces = (contextKey: string) => Workspace;
