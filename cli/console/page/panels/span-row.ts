import type { ShownSpan, SpanDetails } from '../../replies.ts';
import { explain } from '../client.ts';
import { type Block, type Child, facts, h, setText, show } from '../dom.ts';
import { renderFault } from '../content/fault.ts';
import { formatDuration } from '../format.ts';

const MAX_INDENT = 8;
const KINDS: Record<string, string> = {
  chat: 'model',
  execute_tool: 'tool',
  invoke_agent: 'turn',
  step: 'step',
};

/** The span's depth in its trace, and when that began and how long it took. */
interface Place {
  depth: number;
  start: number;
  total: number;
}

const kindOf = ({ name }: ShownSpan): string => KINDS[name.split(' ', 1).join()] ?? '';

/** A row that stays open while its span runs and ends. Its details are fetched only then, as they can be large. */
export function spanRow(span: ShownSpan, place: Place, load: () => Promise<SpanDetails>): Block {
  const version = JSON.stringify([span.name, span.isRunning, span.preview]);
  const update = (row: HTMLElement): void => {
    const [summary, body] = row.children as unknown as [HTMLElement, HTMLElement];
    show(summary, summaryBlocks(span, place, version));
    const showBody = (): void => {
      if ((row as HTMLDetailsElement).open) show(body, [[version, () => renderDetails(span, place, load)]]);
    };
    row.ontoggle = showBody;
    showBody();
  };
  return [span.spanId, () => h('details', 'span', h('summary', {}), h('div', {})), update];
}

function summaryBlocks(span: ShownSpan, { depth, start, total }: Place, version: string): Block[] {
  const { name, startMs, durationMs, failed, isRunning, attributes, preview } = span;
  const [input, output] = ['input', 'output'].map(
    (side) => attributes[`gen_ai.usage.${side}_tokens`] as number | undefined,
  );
  const tokens = input === undefined ? '' : `${input} in, ${output} out · `;
  // Every model call's input begins alike.
  const glance = [kindOf(span) !== 'model' && preview.input, preview.fault ?? preview.result]
    .filter(Boolean)
    .join(' → ');
  const indent = (node: HTMLElement): void =>
    node.style.setProperty('--depth', String(Math.min(depth, MAX_INDENT)));
  const placeBar = ({ style }: HTMLElement): void => {
    style.setProperty('--start', String((startMs - start) / total));
    style.setProperty('--length', String(durationMs / total));
  };
  return [
    [
      `name ${version}`,
      () => h('span', { className: 'name', title: name }, failed && h('b', 'danger', 'failed '), name),
      indent,
    ],
    [
      'time',
      () => h('span', 'quiet'),
      (node) => setText(node, isRunning ? 'running' : tokens + formatDuration(durationMs)),
    ],
    ...(glance ? [[`glance ${glance}`, () => h('bdi', 'glance quiet', glance), indent] as Block] : []),
    [
      `bar ${failed}`,
      () => h('span', 'track', h('span', `bar ${failed ? 'failed' : kindOf(span)}`)),
      placeBar,
    ],
  ];
}

function renderValue(title: string, value: unknown): Child[] {
  if (value === undefined) return [];
  return [
    h('h4', {}, title),
    h('pre', { tabIndex: 0 }, typeof value === 'string' ? value : JSON.stringify(value, null, 2)),
  ];
}

function renderDetails(span: ShownSpan, { start }: Place, load: () => Promise<SpanDetails>): HTMLElement {
  const content = h('div', 'content');
  load().then(
    ({ input, result, fault }) =>
      content.append(
        h(
          'div',
          {},
          ...renderValue('Input', input),
          ...renderValue('Result', result),
          fault && renderFault(fault),
        ),
      ),
    (error: unknown) => content.append(h('p', 'quiet', explain(error))),
  );
  return h(
    'div',
    {},
    content,
    facts([
      ['starts at', formatDuration(span.startMs - start)],
      ...Object.entries(span.attributes).map(([key, value]): [string, string] => [key, String(value)]),
      ['trace', span.traceId],
    ]),
  );
}
