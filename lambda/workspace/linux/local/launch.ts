import type { InstalledPython } from './installed-python.ts';

/** What a confined guest program is given. */
export interface Confinement {
  python: InstalledPython;
  /** The folder that holds `GUEST_FOLDERS`. */
  kit: string;
  /** Out of sight even where they lie inside a folder that Python needs. */
  hidden: string[];
  diskBytes: number;
}

/** How to start it. There is no way to start it unconfined. */
export interface Launch {
  command: string[];
  environment: Record<string, string>;
  /** Said when it does not start. */
  advice: string;
  cwd?: string;
  /** Removed when it ends. */
  folder?: string;
}
