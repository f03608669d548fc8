import type { ShownSpan, SpanDetails, Trace } from '../../replies.ts';
import { type Block, h, setText, show } from '../dom.ts';
import { formatDuration, formatTime } from '../format.ts';
import { spanRow } from './span-row.ts';

type LoadDetails = (spanId: string) => Promise<SpanDetails>;

const startOf = ({ spans }: Trace): number => Math.min(...spans.map((span) => span.startMs));

export function waterfallsOf(traces: Trace[], loadDetails: LoadDetails): Block[] {
  return traces
    .toSorted((a, b) => startOf(a) - startOf(b))
    .map((trace) => [
      trace.id,
      () => h('section', 'waterfall'),
      (node) => show(node, blocksOf(trace, loadDetails)),
    ]);
}

function blocksOf(trace: Trace, loadDetails: LoadDetails): Block[] {
  const spans = trace.spans
    .map((span): ShownSpan =>
      span.isRunning ? { ...span, durationMs: Math.max(0, Date.now() - span.startMs) } : span,
    )
    .sort((a, b) => a.startMs - b.startMs);
  const start = startOf(trace);
  const total = Math.max(...spans.map((span) => span.startMs + span.durationMs)) - start || 1;
  const ids = new Set<string | undefined>(spans.map((span) => span.spanId));
  const children = Map.groupBy(spans, (span) => (ids.has(span.parentSpanId) ? span.parentSpanId : undefined));
  const rows = (parent: string | undefined, depth: number): Block[] =>
    (children.get(parent) ?? []).flatMap((span) => [
      spanRow(span, { depth, start, total }, () => loadDetails(span.spanId)),
      ...rows(span.spanId, depth + 1),
    ]);

  const heading: Block = [
    'heading',
    () => h('h3', 'row', `Turn at ${formatTime(start)}`, h('span', 'quiet')),
    (node) => setText(node.lastElementChild as HTMLElement, formatDuration(total)),
  ];
  const note = `The earliest ${trace.dropped} spans are left out.`;
  return [
    heading,
    ...(trace.dropped > 0 ? [[note, () => h('p', 'quiet', note)] as Block] : []),
    ...rows(undefined, 0),
  ];
}
