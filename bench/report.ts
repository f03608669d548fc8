import type { Rig } from '../test/rig/rig.ts';
import { median, percentile } from './measure.ts';

export interface Row {
  /** Whether it needs the peers, which are then installed and deployed too. */
  peers?: boolean;
  /** The agent to deploy. @default the one that `cdk deploy` ships */
  entry?: string;
  sourceMap?: boolean;
  /** Added to every function's environment. */
  environment?: Record<string, string>;
  /** Gets a deployment of its own, with the wake-up queue paused. Resolves to Markdown. */
  run(rig: Rig): Promise<string>;
}

export const KB = 1024;
export const MB = 1024 * KB;

export function figure(value: number, decimals = 0): string {
  return value.toLocaleString('en-US', { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

export const ms = (value: number): string => `${figure(value, value < 100 ? 1 : 0)} ms`;
export const dollars = (amount: number, decimals = 4): string => `$${figure(amount, decimals)}`;
export const times = (ratio: number): string => `${figure(ratio, ratio < 10 ? 2 : 0)} ×`;

/** The median and, in brackets, the range of the middle half. */
export function spread(values: number[], format: (value: number) => string): string {
  const [low, high] = [25, 75].map((percent) => format(percentile(values, percent)).split(' ')[0]);
  return low === high ? format(median(values)) : `${format(median(values))} (${low} to ${high})`;
}

export function size(bytes: number): string {
  if (bytes >= 10 * MB) return `${figure(bytes / MB, bytes < 100 * MB ? 1 : 0)} MB`;
  return `${figure(bytes / KB, bytes < 100 * KB ? 1 : 0)} KB`;
}

export function verdict(target: string, met: boolean): string {
  return `${target}: ${met ? 'met' : '**missed**'}`;
}

export function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]) => `| ${head.map((_, index) => cells[index] ?? '').join(' | ')} |`;
  return [line(head), `|${'---|'.repeat(head.length)}`, ...rows.map(line)].join('\n');
}
