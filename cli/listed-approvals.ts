import type { WirePart } from '../lambda/core/wire.ts';

/** The agent asks with `tool` and `input`, and the caller answers with `approved`. */
export interface Approval {
  id: string;
  tool?: string;
  input?: unknown;
  approved?: boolean;
  /** A framework's own question, which stands for the input. */
  wording?: string;
}

/** The approvals that these parts ask for, or decide. */
export function approvalsIn(...parts: Pick<WirePart, 'text' | 'data' | 'metadata'>[]): Approval[] {
  return parts.flatMap(({ text, data, metadata }) => {
    const confirms = metadata?.['a2a-cdk/confirms'];
    const approvals = confirms
      ? [{ ...Object(confirms), wording: text }]
      : (data as { approvals?: unknown } | null | undefined)?.approvals;
    const isList =
      Array.isArray(approvals) && approvals.every((each?: Approval) => typeof each?.id === 'string');
    return isList ? (approvals as Approval[]) : [];
  });
}
