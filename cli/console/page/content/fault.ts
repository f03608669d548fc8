import type { Fault } from '../../replies.ts';
import { h } from '../dom.ts';

export const summaryOf = ({ name, message }: Fault): string => (message ? `${name}: ${message}` : name);

export function renderFault(fault: Fault): HTMLElement {
  const { causes, frames, fix } = fault;
  const lines = [
    summaryOf(fault),
    ...causes.map((cause) => `caused by ${cause}`),
    ...frames.map((at) => `  ${at}`),
  ];
  return h(
    'div',
    'fault',
    h('pre', { tabIndex: 0 }, lines.join('\n')),
    fix !== undefined && h('p', {}, h('b', {}, 'Fix: '), fix),
  );
}
